"""All that bears on what may go out under one study UID. Each patient ID that bore it has a study row."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass as plain_dataclass
from datetime import datetime
from typing import NamedTuple

from pydantic.dataclasses import dataclass
from sqlalchemy import Connection, select

from node.records import STUDY_KINDS, Priority, ReasonKind, Rejection
from node.state.database.rows import DELIVERY_ROWS, Delivery, Result, Study, load, load_study
from node.state.database.tables import analyses, headers, images, jobs, results, studies


@dataclass(frozen=True, kw_only=True)
class View:
    """One copy of a mammogram, with its latest outcome."""

    id: int
    study_id: int
    sop_instance_uid: str
    for_processing: bool
    is_current: bool
    rejection: Rejection | None
    set_aside_at: datetime | None
    purged_at: datetime | None
    header: bytes | None
    priority: Priority
    destinations: list[str]
    allowed: list[str] | None
    analysis_id: int
    reason_kind: ReasonKind | None
    marks: int | None
    pixel_sha256: str | None

    @property
    def is_excluded(self) -> bool:
        return bool(self.rejection or self.set_aside_at)

    @property
    def stands(self) -> bool:
        return self.is_current and not self.is_excluded

    def may_go_to(self, destination: str) -> bool:
        return self.allowed is None or destination in self.allowed


class Shown(NamedTuple):
    image_id: int
    marks: int | None


@plain_dataclass(frozen=True, kw_only=True)
class Dossier:
    studies: list[Study]
    views: list[View]  # oldest first, like the results
    analyses: dict[int, Shown]
    results: list[Result]
    deliveries: dict[int, list[Delivery]]  # by result

    @property
    def is_held(self) -> bool:
        return any(study.held_since for study in self.studies)

    @property
    def is_withdrawn(self) -> bool:
        return any(study.withdrawn_at for study in self.studies)

    @property
    def reports(self) -> list[Result]:
        return [result for result in self.results if result.kind in STUDY_KINDS]

    @property
    def audience(self) -> set[str]:
        """Once a study is routed or has gone to a destination, its later results follow."""
        served = {delivery.destination for each in self.deliveries.values() for delivery in each}
        return served.union(*(view.destinations for view in self.views if view.is_current))

    def delivery_of(self, result: Result, destination: str) -> Delivery | None:
        return next((each for each in self.deliveries[result.id] if each.destination == destination), None)

    def images_in(self, result: Result) -> set[int]:
        return {self.analyses[each].image_id for each in result.analysis_ids}.union(result.withheld_ids or ())

    def results_showing(self, image_ids: Collection[int]) -> list[Result]:
        return [result for result in self.results if not self.images_in(result).isdisjoint(image_ids)]

    def newest_results_of(self, view: View) -> list[Result]:
        """Its own, and not the reports."""
        newest = (each for each in self.results if each.analysis_ids == [view.analysis_id])
        return [each for each in newest if each.image_id and not each.recalled_at]


def rows_sharing_uid(connection: Connection, study_id: int) -> list[Study]:
    """Oldest first. Objects without a study UID have nothing to do with each other."""
    study = load_study(connection, study_id)
    alike = select(studies).where(studies.c.study_uid == study.study_uid)
    return sorted(load(connection, Study, alike), key=lambda each: each.id) if study.study_uid else [study]


def load_dossier(connection: Connection, study_id: int) -> Dossier:
    rows = rows_sharing_uid(connection, study_id)
    numbers = [study.id for study in rows]
    ours, our_results = images.c.study_id.in_(numbers), results.c.study_id.in_(numbers)
    views = (
        select(*images.c["id", "study_id", "sop_instance_uid", "for_processing", "is_current", "rejection"])
        .add_columns(*images.c["set_aside_at", "purged_at"], headers.c.header)
        .add_columns(*jobs.c["priority", "destinations", "allowed", "analysis_id"])
        .add_columns(*analyses.c["reason_kind", "marks", "pixel_sha256"])
        .join_from(images, jobs)
        .join(analyses, analyses.c.id == jobs.c.analysis_id)
        .outerjoin(headers, headers.c.image_id == images.c.id)
        .where(ours, images.c.is_mammogram)
    )
    outcomes = select(*analyses.c["id", "image_id", "marks"]).join_from(images, analyses).where(ours)
    sent = defaultdict(list)
    for delivery in load(connection, Delivery, DELIVERY_ROWS.where(our_results)):
        sent[delivery.result_id].append(delivery)
    return Dossier(
        studies=rows,
        views=sorted(load(connection, View, views), key=lambda view: view.id),
        analyses={row.id: Shown(row.image_id, row.marks) for row in connection.execute(outcomes)},
        results=sorted(
            load(connection, Result, select(results).where(our_results)), key=lambda each: each.id
        ),
        deliveries=sent,
    )
