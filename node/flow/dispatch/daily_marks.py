"""Keeps the running sum of marks by unit and day, from which drift shows."""

from sqlalchemy import bindparam, exists, select, update

from node.state.database.console_tables import daily_marks
from node.state.database.tables import analyses, images
from node.state.database.transaction import Transaction

_ADD = (
    update(daily_marks)
    .where(daily_marks.c.day == bindparam("today"), daily_marks.c.unit == bindparam("name"))
    .values(
        images=daily_marks.c.images + 1,
        marks=daily_marks.c.marks + bindparam("found"),
        last_at=bindparam("now"),
    )
)
_WAS_COUNTED = select(
    exists().where(
        images.c.sop_instance_uid == bindparam("uid"),
        analyses.c.image_id == images.c.id,
        analyses.c.marks.is_not(None),
    )
)


def count_marks(transaction: Transaction, uid: str, unit: str, marks: int) -> None:
    """Call it before the analysis is recorded. An image counts once, however often it is analyzed or corrected."""
    if transaction.connection.scalar(_WAS_COUNTED, {"uid": uid}):
        return
    now = transaction.now
    today = now.date().isoformat()
    if not transaction.execute(_ADD, {"today": today, "name": unit, "found": marks, "now": now}).rowcount:
        transaction.insert(daily_marks, day=today, unit=unit, images=1, marks=marks, last_at=now)
