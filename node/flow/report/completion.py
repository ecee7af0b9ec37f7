"""When a study counts as complete."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, func, select

from node.records import STUDY_KINDS
from node.state.database.dossier import rows_sharing_uid
from node.state.database.states import OPEN
from node.state.database.tables import images, jobs, results, studies, transfers
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic

STANDARD_VIEWS = {(side, view) for side in "LR" for view in ("CC", "MLO")}

_CONTENTS = (
    select(
        *images.c["id", "sop_instance_uid", "side", "view", "is_standard_view", "is_current", "received_at"]
    )
    .add_columns(*images.c["rejection", "set_aside_at"], jobs.c.status)
    .join_from(images, jobs)
    .where(images.c.study_id.in_(bindparam("study_ids", expanding=True)))
)
_LAST_REPORT = select(func.max(results.c.created_at)).where(
    results.c.study_id.in_(bindparam("study_ids", expanding=True)), results.c.kind.in_(STUDY_KINDS)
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
    """Called as each job ends. The last open job under the study's UID sets the time, whichever patient it names."""
    ours = {"study_ids": [study.id for study in rows_sharing_uid(transaction.connection, study_id)]}
    contents = transaction.execute(_CONTENTS, ours).all()
    due_at = None
    if not any(image.status in OPEN for image in contents):
        quiet_at = max(image.received_at for image in contents) + timedelta(seconds=quiet_seconds)
        is_whole = _views(contents, transaction.connection.scalar(_LAST_REPORT, ours)) >= STANDARD_VIEWS
        due_at = transaction.now if is_whole else max(quiet_at, transaction.now)
        transaction.wake(Topic.REPORTS)
    for number in ours["study_ids"]:
        transaction.update(studies, number, report_due_at=due_at)


def _views(contents: Sequence[Row[Any]], reported_at: datetime | None) -> set[tuple[str, str]]:
    """Those that need no waiting for. Once one image comes corrected, the others may be about to."""
    firsts = {image.sop_instance_uid: image.id for image in sorted(contents, key=lambda image: -image.id)}
    standing = [
        image for image in contents if image.is_current and not (image.rejection or image.set_aside_at)
    ]
    corrected = [
        image
        for image in standing
        if firsts[image.sop_instance_uid] != image.id and (not reported_at or image.received_at > reported_at)
    ]
    return {(image.side, image.view) for image in corrected or standing if image.is_standard_view}


def complete_studies(connection: Connection, now: datetime, count: int) -> list[int]:
    return list(connection.scalars(_COMPLETE, {"now": now, "count": count}))
