"""When a study counts as complete."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, func, select

from node.analysis.exam import Wholeness, part_in, wholeness
from node.records import STUDY_KINDS
from node.state.database.dossier import rows_sharing_uid
from node.state.database.states import OPEN
from node.state.database.tables import headers, images, jobs, results, studies, transfers
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic

MAX_GRACE_SECONDS = 10  # for the other form of the views; a unit sends it straight after the first

_CONTENTS = (
    select(*images.c["id", "sop_instance_uid", "is_current", "received_at", "rejection", "set_aside_at"])
    .add_columns(jobs.c.status)
    .join_from(images, jobs)
    .where(images.c.study_id.in_(bindparam("study_ids", expanding=True)))
)
_HEADERS = select(headers).join(images).where(images.c.study_id.in_(bindparam("study_ids", expanding=True)))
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
        waits = {
            Wholeness.WHOLE: 0,
            Wholeness.LIKELY: min(quiet_seconds / 4, MAX_GRACE_SECONDS),
            Wholeness.OPEN: quiet_seconds,
        }
        wait = timedelta(seconds=waits[_wholeness(transaction.connection, ours, contents)])
        last_at = max(image.received_at for image in contents)
        due_at = max(last_at + wait, transaction.now) if wait else transaction.now
        transaction.wake(Topic.REPORTS)
    for number in ours["study_ids"]:
        transaction.update(studies, number, report_due_at=due_at)


def _wholeness(connection: Connection, ours: dict[str, list[int]], contents: Sequence[Row[Any]]) -> Wholeness:
    """Once one image comes corrected, the others may be about to."""
    reported_at = connection.scalar(_LAST_REPORT, ours)
    parts = {row.image_id: part_in(row.header) for row in connection.execute(_HEADERS, ours)}
    firsts = {image.sop_instance_uid: image.id for image in sorted(contents, key=lambda image: -image.id)}
    standing = [
        image for image in contents if image.is_current and not (image.rejection or image.set_aside_at)
    ]
    corrected = [
        image
        for image in standing
        if firsts[image.sop_instance_uid] != image.id and (not reported_at or image.received_at > reported_at)
    ]
    exam, anew = ({parts[image.id] for image in each if image.id in parts} for each in (standing, corrected))
    if anew and {part.place for part in exam if part.place} - {part.place for part in anew}:
        return Wholeness.OPEN
    return wholeness(exam)


def complete_studies(connection: Connection, now: datetime, count: int) -> list[int]:
    return list(connection.scalars(_COMPLETE, {"now": now, "count": count}))
