"""Takes times, and prints measurements as the rows of a Markdown table."""

import time
from collections.abc import Callable, Sequence
from statistics import median


def seconds_of(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def spread(values: Sequence[float], unit: str, scale: float = 1) -> str:
    """The median, then the least and the greatest."""
    middle, low, high = (scale * pick(values) for pick in (median, min, max))
    digits = 0 if middle >= 100 else 1 if middle >= 10 else 2
    return f"{middle:.{digits}f} {unit} ({low:.{digits}f} to {high:.{digits}f})"


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
