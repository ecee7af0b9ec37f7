"""The queue as an administrator lists it."""

from collections.abc import Iterator
from datetime import datetime

from pydantic.dataclasses import dataclass
from sqlalchemy import Connection, and_, func, select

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


@dataclass(frozen=True)
class WaitingDeliveries:
    """The results that one destination has not taken."""

    destination: str
    status: DeliveryStatus
    count: int
    cause: str | None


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
        .add_columns(studies.c.held_since.is_not(None).label("held"))
        .join_from(jobs, images)
        .join(studies)
        .outerjoin(analyses, and_(analyses.c.id == jobs.c.analysis_id, jobs.c.status.not_in(OPEN)))
    )
    if status:
        query = query.where(jobs.c.status == status)
    if accession:
        query = query.where(studies.c.accession_number == accession.strip())
    if last:
        newest = query.order_by(jobs.c.image_id.desc()).limit(last).subquery()
        query = select(newest)
    rows = connection.execute(
        query.order_by(query.selected_columns.image_id).execution_options(yield_per=1000)
    )
    return (ListedJob(**row._asdict()) for row in rows)


def waiting_deliveries(connection: Connection) -> list[WaitingDeliveries]:
    cause = func.coalesce(func.max(destination_states.c.error), func.max(deliveries.c.answer))
    rows = connection.execute(
        select(deliveries.c.destination, deliveries.c.status, func.count(), cause)
        .outerjoin(destination_states, destination_states.c.name == deliveries.c.destination)
        .where(deliveries.c.status.in_(OUTSTANDING))
        .group_by(deliveries.c.destination, deliveries.c.status)
    )
    return [WaitingDeliveries(*row) for row in rows]
