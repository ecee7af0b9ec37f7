"""Rows of text as aligned columns. Nothing is wrapped or cut, so a value can be copied or found with grep."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice


def plain_table(
    titles: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    right_aligned: Collection[int] = (),
    measured_rows: int | None = None,
) -> Iterator[str]:
    """The first `measured_rows`, or else all, set the widths, so that the rest can stream."""
    return ("  ".join(cells).rstrip() for cells in _padded(titles, rows, right_aligned, measured_rows))


def markdown_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Names in the first column, and figures in the others."""
    head, *body = _padded(titles, rows, range(1, len(titles)), None)
    rule = ["-" * len(head[0]), *(":".rjust(len(title), "-") for title in head[1:])]
    return [f"| {' | '.join(cells)} |" for cells in (head, rule, *body)]


def _padded(
    titles: Sequence[str],
    rows: Iterable[Sequence[str]],
    right_aligned: Collection[int],
    measured_rows: int | None,
) -> Iterator[list[str]]:
    remaining = iter(rows)
    first = [titles, *islice(remaining, measured_rows)]
    widths = [max(map(len, column)) for column in zip(*first, strict=True)]
    pads = [str.rjust if column in right_aligned else str.ljust for column in range(len(titles))]
    for row in chain(first, remaining):
        yield [pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)]
