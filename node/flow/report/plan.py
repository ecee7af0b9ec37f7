"""What a complete study's reports should show, and which of them are missing or out of date."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, select

from node.analysis.outcome import Outcome, ReportedImage
from node.analysis.results.classes import ResultReference
from node.analysis.results.study import reported_images
from node.records import STUDY_KINDS, Priority, ReasonKind, ResultKind
from node.settings.model import Settings
from node.state.database.rows import (
    load_study,
    results_of,
)
from node.state.database.tables import analyses, headers, images, jobs


@dataclass(frozen=True, kw_only=True)
class ReportPlan:
    study_id: int
    due_at: datetime | None  # any change to the study changes this, and voids the plan
    images: list[ReportedImage]
    analysis_ids: list[int]
    destinations: set[str]
    priority: Priority
    predecessors: dict[ResultKind, ResultReference | None]  # a key for each report to write
    held_results: list[int]  # of For Processing images whose twin never came


def plan_reports(connection: Connection, settings: Settings, study_id: int) -> ReportPlan:
    study = load_study(connection, study_id)
    rows = _mammograms(connection, study_id)
    candidates = [
        ReportedImage(header=row.header, outcome=Outcome.model_validate_json(row.outcome)) for row in rows
    ]
    shown = reported_images(candidates) if study.study_uid else []
    chosen = set(map(id, shown))
    rows = [row for row, image in zip(rows, candidates, strict=True) if id(image) in chosen]

    analysis_ids = [row.analysis_id for row in rows]
    destinations = {name for row in rows for name in row.destinations}
    earlier = results_of(connection, study_id)
    latest = {result.kind: result for result in earlier}
    predecessors: dict[ResultKind, ResultReference | None] = {}
    for kind in sorted(settings.kinds_for(destinations) & STUDY_KINDS) if shown else ():
        if (last := latest.get(kind)) is None:
            predecessors[kind] = None
        elif last.analysis_ids != analysis_ids:
            predecessors[kind] = ResultReference(
                sop_class_uid=last.sop_class_uid,
                sop_instance_uid=last.sop_instance_uid,
                series_uid=last.series_uid,
            )
    held = [[row.analysis_id] for row in rows if row.for_processing]
    return ReportPlan(
        study_id=study_id,
        due_at=study.report_due_at,
        images=shown,
        analysis_ids=analysis_ids,
        destinations=destinations,
        priority=min((row.priority for row in rows), default=Priority.NORMAL),
        predecessors=predecessors,
        held_results=[result.id for result in earlier if result.image_id and result.analysis_ids in held],
    )


def _mammograms(connection: Connection, study_id: int) -> list[Row[Any]]:
    """The copies that stand, and those in conflict, without which a report could read as all clear."""
    rows = connection.execute(
        select(*images.c["sop_instance_uid", "for_processing", "is_current"], headers.c.header, jobs)
        .add_columns(*analyses.c["outcome", "pixel_sha256"])
        .join_from(images, jobs)
        .join(headers)
        .join(analyses, analyses.c.id == jobs.c.analysis_id)
        .where(images.c.study_id == study_id, images.c.is_mammogram)
        .where(images.c.is_current | (jobs.c.reason_kind == ReasonKind.CONFLICT))
        .order_by(images.c.id)
    ).all()
    distinct: dict[tuple[str, str], Row[Any]] = {}
    for row in sorted(rows, key=lambda row: not row.is_current):
        distinct.setdefault((row.sop_instance_uid, row.pixel_sha256), row)
    # Where all are in conflict, the study's UID or its patient is in doubt, and nothing is sent under them.
    return list(distinct.values()) if any(row.is_current for row in rows) else []
