"""Rows as typed records, which is how they pass between the parts."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar

from pydantic.dataclasses import dataclass  # takes a row whole, and turns its text into enumerations
from sqlalchemy import Connection, Select, Table, literal, select

from node.errors import NotOnRecordError
from node.records import Commitment, DeliveryStatus, NoteKind, Priority, RecallKind, ResultKind, Status
from node.state.database.tables import deliveries, images, jobs, results, studies

_Record = TypeVar("_Record")


@dataclass(frozen=True, kw_only=True)
class Study:
    id: int
    study_uid: str  # empty where no header could be read
    patient_id: str
    patient_name: str
    accession_number: str
    study_date: str
    last_received_at: datetime
    report_due_at: datetime | None
    report_error: str | None
    held_since: datetime | None
    withdrawn_at: datetime | None
    erased_at: datetime | None
    score: float | None


@dataclass(frozen=True, kw_only=True)
class Job:
    """With its image."""

    image_id: int
    study_id: int
    status: Status
    priority: Priority
    method: str | None
    destinations: tuple[str, ...]
    attempt: int
    crashes: int
    analysis_id: int | None
    sender: str
    unit: str
    side: str
    view: str
    sop_instance_uid: str
    is_mammogram: bool
    for_processing: bool
    is_current: bool
    file_key: str
    sha256: str
    size: int
    purged_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Result:
    id: int
    study_id: int
    image_id: int | None  # null for a study's report
    analysis_ids: list[int]
    withheld_ids: list[int] | None
    kind: ResultKind | NoteKind
    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str
    file_key: str
    sha256: str
    purged_at: datetime | None
    recalled_at: datetime | None
    recall_kind: RecallKind | None


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """With its result."""

    id: int
    result_id: int
    study_id: int
    image_id: int | None
    destination: str
    status: DeliveryStatus
    attempts: int
    commitment: Commitment | None
    commitment_uid: str | None
    offered_at: datetime | None
    is_file_lost: bool | None
    recalled_at: datetime | None
    kind: ResultKind | NoteKind
    sop_class_uid: str
    sop_instance_uid: str
    file_key: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class KeptFile:
    """An image's or a result's file that retention has not deleted."""

    id: int  # in its own table
    is_image: bool
    study_id: int
    image_id: int | None
    sop_instance_uid: str
    file_key: str
    sha256: str
    size: int

    @property
    def table(self) -> Table:
        return images if self.is_image else results


# The queries that these records are loaded from: add a `where`.
JOB_ROWS = select(jobs, *(column for column in images.c if column.name != "id")).join_from(jobs, images)
DELIVERY_ROWS = select(
    deliveries, *(column for column in results.c if column.name not in {"id", "created_at"})
).join_from(deliveries, results)


def kept_file_rows(table: Table) -> Select[Any]:
    """Of `images` or `results`, oldest first."""
    is_image = table is images
    return (
        select(*table.c["id", "study_id", "sop_instance_uid", "file_key", "sha256", "size"])
        .add_columns(
            literal(is_image).label("is_image"), table.c["id" if is_image else "image_id"].label("image_id")
        )
        .where(table.c.purged_at.is_(None))
        .order_by(table.c.id)
    )


def load(
    connection: Connection,
    kind: type[_Record],
    query: Select[Any],
    parameters: Mapping[str, Any] | None = None,
) -> list[_Record]:
    return [kind(**row._asdict()) for row in connection.execute(query, parameters)]


def load_study(connection: Connection, study_id: int) -> Study:
    if found := load(connection, Study, select(studies).where(studies.c.id == study_id)):
        return found[0]
    raise NotOnRecordError(f"There is no study number {study_id}")


def load_result(connection: Connection, result_id: int) -> Result:
    if found := load(connection, Result, select(results).where(results.c.id == result_id)):
        return found[0]
    raise NotOnRecordError(f"There is no result number {result_id}")


def results_of(connection: Connection, study_id: int) -> list[Result]:
    """Oldest first."""
    return load(
        connection, Result, select(results).where(results.c.study_id == study_id).order_by(results.c.id)
    )
