"""Marks per image, by unit and day. A unit that parts from the others, or from its past, needs a look."""

from dataclasses import dataclass
from datetime import time

from sqlalchemy import Connection, select

from node.audit.period import Period
from node.state.database.console_tables import daily_marks


@dataclass(frozen=True, kw_only=True)
class UnitDay:
    day: str
    unit: str
    images: int
    marks: int
    marks_per_image: float


def marks_per_day(connection: Connection, period: Period) -> list[UnitDay]:
    """Every day that the period touches, oldest first."""
    query = select(*daily_marks.c["day", "unit", "images", "marks"]).order_by("day", "unit")
    if period.start:
        query = query.where(daily_marks.c.day >= period.start.date().isoformat())
    if period.end:
        day, last = daily_marks.c.day, period.end.date().isoformat()
        query = query.where(day < last if period.end.time() == time() else day <= last)
    return [
        UnitDay(day=day, unit=unit, images=images, marks=marks, marks_per_image=round(marks / images, 4))
        for day, unit, images, marks in connection.execute(query)
    ]
