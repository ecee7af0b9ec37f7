"""When a study counts as complete."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, exists, select

from node.state.database.states import OPEN
from node.state.database.tables import images, jobs, studies, transfers
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic

STANDARD_VIEWS = {(side, view) for side in "LR" for view in ("CC", "MLO")}

_CONTENTS = (
    select(*images.c["side", "view", "is_standard_view", "is_current", "received_at"], jobs.c.status)
    .join_from(images, jobs)
    .where(images.c.study_id == bindparam("study_id"))
)
_STILL_ARRIVING = exists().where(
    transfers.c.expires_at > bindparam("now"),
    (transfers.c.study_uid == studies.c.study_uid)
    | transfers.c.study_uid.is_(None)
    & exists()
    .where(images.c.study_id == studies.c.id, images.c.sender.concat("") == transfers.c.sender)
    .correlate_except(images),
)
_COMPLETE = (
    select(studies.c.id)
    .where(studies.c.report_due_at <= bindparam("now"), ~_STILL_ARRIVING)
    .order_by(studies.c.report_due_at)
    .limit(bindparam("count"))
)


def schedule_report(transaction: Transaction, study_id: int, quiet_seconds: float) -> None:
    """Called as each job ends; the study's last open job sets the time."""
    contents = transaction.execute(_CONTENTS, {"study_id": study_id}).all()
    if any(image.status in OPEN for image in contents):
        return
    views = {(image.side, image.view) for image in contents if image.is_standard_view and image.is_current}
    quiet_at = max(image.received_at for image in contents) + timedelta(seconds=quiet_seconds)
    transaction.update(
        studies, study_id, report_due_at=transaction.now if views >= STANDARD_VIEWS else quiet_at
    )
    transaction.wake(Topic.REPORTS)


def complete_studies(connection: Connection, now: datetime, count: int) -> list[int]:
    return list(connection.scalars(_COMPLETE, {"now": now, "count": count}))
