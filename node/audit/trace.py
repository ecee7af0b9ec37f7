"""All that is on record about one study. It comes from rows alone, so it outlives the files."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from pydantic.dataclasses import dataclass  # takes a row whole, and turns its text into enumerations
from sqlalchemy import Connection, select

from node.analysis.outcome import Outcome
from node.audit.contents import StudyImage, images_of
from node.audit.events import Event
from node.audit.standing import Note, standing_of
from node.audit.timeline import timeline_of
from node.flow.report.summary import DictatedLesion, Summary, summary_of
from node.records import DeliveryStatus, NoteKind, RecallKind, ResultKind, Status
from node.settings.model import Settings
from node.state.database.rows import (
    load_study,
)
from node.state.database.tables import analyses, deliveries, images, results


@dataclass(frozen=True, kw_only=True)
class AnalysisTrace:
    id: int
    image_id: int
    finished_at: datetime
    status: Status
    reason: str | None
    marks: int | None
    unsearched_share: float | None
    pixel_sha256: str | None
    software_version: str | None
    method: str | None
    model_hash: str | None
    operating_point: str | None
    threshold: float | None
    spacing_mm: tuple[float, float] | None
    spacing_source: str | None
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class DeliveryTrace:
    destination: str
    status: DeliveryStatus
    answer: str | None
    attempts: int
    is_file_lost: bool | None  # here, so the refusal is not the destination's
    commitment: str | None
    changed_at: datetime


@dataclass(frozen=True, kw_only=True)
class ResultTrace:
    id: int
    image_id: int | None  # null for a report of the whole study
    analysis_ids: list[int]  # what it shows
    kind: ResultKind | NoteKind
    sop_instance_uid: str
    sha256: str
    size: int
    created_at: datetime
    purged_at: datetime | None
    recalled_at: datetime | None
    recall_kind: RecallKind | None
    deliveries: list[DeliveryTrace]


@dataclass(frozen=True, kw_only=True)
class StudyTrace:
    id: int
    study_uid: str
    patient_id: str
    accession_number: str
    study_date: str
    held_since: datetime | None
    withdrawn_at: datetime | None
    erased_at: datetime | None
    score: float | None  # 0 to 1, to sort by; no probability of cancer
    lesions: list[DictatedLesion]
    standing: list[Note]
    images: list[StudyImage]
    analyses: list[AnalysisTrace]
    results: list[ResultTrace]
    timeline: list[Event]


def trace_study(
    connection: Connection,
    settings: Settings,
    study_id: int,
    *,
    without: Collection[str] = (),
    most_events: int | None = None,
) -> StudyTrace:
    """The timeline leaves out the actions in `without`, and all but the newest `most_events`."""
    study = load_study(connection, study_id)
    contents = images_of(connection, [study_id])[study_id]
    summary = Summary() if study.report_error else summary_of(connection, study_id)  # it may fail alike
    return StudyTrace(
        **vars(study) | vars(summary),
        standing=standing_of(connection, settings, study, contents),
        images=contents,
        analyses=_analyses(connection, study_id),
        results=_results(connection, study_id),
        timeline=timeline_of(connection, study_id, without, most_events),
    )


def _analyses(connection: Connection, study_id: int) -> list[AnalysisTrace]:
    query = select(analyses).join(images).where(images.c.study_id == study_id).order_by(analyses.c.id + 0)
    return [
        AnalysisTrace(**row._asdict() | vars(Outcome.model_validate_json(row.outcome)))
        for row in connection.execute(query)
    ]


def _results(connection: Connection, study_id: int) -> list[ResultTrace]:
    ours = results.c.study_id == study_id
    sent = defaultdict(list)
    for row in connection.execute(select(deliveries).join(results).where(ours).order_by("destination")):
        sent[row.result_id].append(DeliveryTrace(**row._asdict()))
    rows = connection.execute(select(results).where(ours).order_by(results.c.id))
    return [ResultTrace(**row._asdict(), deliveries=sent[row.id]) for row in rows]
