"""The geometry of the overview's chart of marks per image, in percent of its box."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from node.audit.drift import UnitDay

MAX_LINES = 8
RECENT_DAYS = 7
MIN_IMAGES = 20  # for a dot: one busy breast on a quiet day would flatten every line
_TOPS = (0.2, 0.4, 0.6, 1, 2, 4, 10, 20, 40, 100, 1000)


@dataclass(frozen=True, kw_only=True)
class Dot:
    x: float
    y: float
    first_day: date
    images: int
    rate: float


@dataclass(frozen=True, kw_only=True)
class UnitLine:
    unit: str
    images: int
    recent_rate: float | None
    earlier_rate: float | None
    dots: list[Dot]


@dataclass(frozen=True, kw_only=True)
class DriftChart:
    lines: list[UnitLine]  # of the busiest units
    units: int
    top: float
    min_images: int
    dates: dict[float, date]  # by x


def drift_chart(rows: Sequence[UnitDay], today: date, days: int) -> DriftChart:
    """A dot a day for a month; over longer spans a dot a week, which is less noisy."""
    step = 1 if days <= 31 else 7
    last = (days - 1) // step
    busy: Counter[str] = Counter()
    by_unit: dict[str, dict[int, list[UnitDay]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        busy[row.unit] += row.images
        by_unit[row.unit][max((today - date.fromisoformat(row.day)).days, 0) // step].append(row)
    shown = {unit: by_unit[unit] for unit in sorted(unit for unit, _ in busy.most_common(MAX_LINES))}
    every = [group for groups in shown.values() for group in groups.values()]
    enough = MIN_IMAGES if any(_images(group) >= MIN_IMAGES for group in every) else 1
    highest = max((_rate(group) or 0 for group in every if _images(group) >= enough), default=0)
    top = next((each for each in _TOPS if each >= highest), highest)

    def dot(back: int, group: list[UnitDay]) -> Dot:
        rate, first_day = _rate(group) or 0, today - timedelta(days=back * step + step - 1)
        x, y = round(100 - 100 * back / last, 2), round(100 - 100 * rate / top, 2)
        return Dot(x=x, y=y, first_day=first_day, images=_images(group), rate=rate)

    def line(unit: str, groups: dict[int, list[UnitDay]]) -> UnitLine:
        recent = [row for back, group in groups.items() if back * step < RECENT_DAYS for row in group]
        earlier = [row for back, group in groups.items() if back * step >= RECENT_DAYS for row in group]
        dots = [dot(back, group) for back, group in groups.items() if _images(group) >= enough]
        return UnitLine(
            unit=unit, images=busy[unit], recent_rate=_rate(recent), earlier_rate=_rate(earlier), dots=dots
        )

    backs = [round(last * quarter / 4) for quarter in range(5)]
    dates = {round(100 - 100 * back / last, 2): today - timedelta(days=back * step) for back in backs}
    return DriftChart(
        lines=[line(*entry) for entry in shown.items()],
        units=len(busy),
        top=top,
        min_images=enough,
        dates=dates,
    )


def _images(rows: Sequence[UnitDay]) -> int:
    return sum(row.images for row in rows)


def _rate(rows: Sequence[UnitDay]) -> float | None:
    return sum(row.marks for row in rows) / _images(rows) if rows else None
