"""The queue as an administrator lists it."""

from collections.abc import Iterator
from datetime import datetime

from pydantic.dataclasses import dataclass
from sqlalchemy import Connection, and_, case, func, select

from node.audit.criteria import as_meant, has_label
from node.audit.outcomes import IS_REPLACED, UNSEARCHED_SHARE
from node.records import DeliveryStatus, Status
from node.state.database.states import OPEN, OUTSTANDING
from node.state.database.tables import analyses, deliveries, destination_states, images, jobs, studies


@dataclass(frozen=True, kw_only=True)
class ListedJob:
    image_id: int
    status: Status
    reason: str | None
    sop_instance_uid: str
    study_id: int
    received_at: datetime
    sender: str
    side: str
    view: str
    study_uid: str
    accession_number: str
    marks: int | None
    held: bool  # its study
    unsearched_share: float | None  # of the breast, if it was searched only in part
    is_replaced: bool  # by a later copy
    is_mammogram: bool
    study_score: float | None


@dataclass(frozen=True)
class WaitingDeliveries:
    """The results that one destination has not taken."""

    destination: str
    status: DeliveryStatus
    count: int
    cause: str | None
    is_file_lost: bool | None


def job_rows(
    connection: Connection,
    *,
    status: Status | None = None,
    accession: str | None = None,
    last: int | None = None,
) -> Iterator[ListedJob]:
    """Oldest first, streamed."""
    query = (
        select(
            *jobs.c["image_id", "status", "reason"], *images.c["sop_instance_uid", "study_id", "received_at"]
        )
        .add_columns(
            *images.c["sender", "side", "view"], *studies.c["study_uid", "accession_number"], analyses.c.marks
        )
        .add_columns(studies.c.held_since.is_not(None).label("held"), UNSEARCHED_SHARE)
        .add_columns(
            IS_REPLACED.label("is_replaced"), images.c.is_mammogram, studies.c.score.label("study_score")
        )
        .join_from(jobs, images)
        .join(studies)
        .outerjoin(analyses, and_(analyses.c.id == jobs.c.analysis_id, jobs.c.status.not_in(OPEN)))
    )
    if status:
        query = query.where(jobs.c.status == status)
    if accession:
        query = query.where(has_label(studies.c.accession_number, as_meant(accession)))
    if last:
        newest = query.order_by(jobs.c.image_id.desc()).limit(last).subquery()
        query = select(newest)
    rows = connection.execute(
        query.order_by(query.selected_columns.image_id).execution_options(yield_per=1000)
    )
    return (ListedJob(**row._asdict()) for row in rows)


def waiting_deliveries(connection: Connection) -> list[WaitingDeliveries]:
    is_lost, answer = deliveries.c.is_file_lost, func.max(deliveries.c.answer)
    cause = case((is_lost, answer), else_=func.coalesce(func.max(destination_states.c.error), answer))
    rows = connection.execute(
        select(deliveries.c.destination, deliveries.c.status, func.count(), cause, is_lost)
        .outerjoin(destination_states, destination_states.c.name == deliveries.c.destination)
        .where(deliveries.c.status.in_(OUTSTANDING))
        .group_by(deliveries.c.destination, deliveries.c.status, is_lost)
    )
    return [WaitingDeliveries(*row) for row in rows]
