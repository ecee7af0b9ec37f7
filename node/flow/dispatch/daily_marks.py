"""Keeps the running sum of marks by unit and day, from which drift shows."""

from sqlalchemy import bindparam, update

from node.state.database.console_tables import daily_marks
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


def count_marks(transaction: Transaction, unit: str, marks: int) -> None:
    """Called with each analysis that found its marks; it counts on the day that it ran."""
    now = transaction.now
    today = now.date().isoformat()
    if not transaction.execute(_ADD, {"today": today, "name": unit, "found": marks, "now": now}).rowcount:
        transaction.insert(daily_marks, day=today, unit=unit, images=1, marks=marks, last_at=now)
