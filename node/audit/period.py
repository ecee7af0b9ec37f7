"""A stretch of time, as an auditor types it."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from sqlalchemy import ColumnElement

from node.errors import NodeError


class PeriodError(NodeError):
    """A date cannot be read, or the period ends before it starts."""


@dataclass(frozen=True)
class Period:
    start: datetime | None = None
    end: datetime | None = None  # the first moment that is outside

    @classmethod
    def parse(cls, since: str | None, until: str | None) -> "Period":
        """Each is a month, a day or a moment. A month or a day counts whole, at either end."""
        start = _extent(since.strip())[0] if since and since.strip() else None
        end = _extent(until.strip())[1] if until and until.strip() else None
        if start and end and end <= start:
            raise PeriodError("The period ends before it starts")
        return cls(start, end)

    def __bool__(self) -> bool:
        return bool(self.start or self.end)

    def __str__(self) -> str:
        start = f"{self.start:%Y-%m-%d %H:%M:%S}" if self.start else "the start"
        return f"from {start} until " + (f"{self.end:%Y-%m-%d %H:%M:%S} UTC" if self.end else "now")

    def holds(self, column: ColumnElement[Any]) -> list[ColumnElement[bool]]:
        return ([column >= self.start] if self.start else []) + ([column < self.end] if self.end else [])


def _extent(text: str) -> tuple[datetime, datetime]:
    try:
        if re.fullmatch(r"\d{4}-\d\d", text):
            start = datetime.combine(date.fromisoformat(f"{text}-01"), time(), UTC)
            return start, (start + timedelta(days=31)).replace(day=1)
        moment = datetime.fromisoformat(text)
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        return moment, moment + timedelta(days=1 if len(text) <= len("YYYY-MM-DD") else 0)
    except (ValueError, OverflowError):
        raise PeriodError(
            f"{text[:40]!r} is not a date with the year first, like 2025-03, 2025-03-31 or 2025-03-31T14:00"
        ) from None
