"""Progress of a long loop, on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich import progress
from rich.console import Console
from rich.markup import escape

T = TypeVar("T")
LOG_SECONDS = 15


def track(items: Iterable[T], name: str, total: int | None = None, done: int = 0) -> Iterator[T]:
    """Yields the items. `done` of the total were finished before them."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    if sys.stderr.isatty():
        yield from progress.track(items, escape(name), total, done, console=Console(stderr=True))
        return
    shown = -LOG_SECONDS + time.monotonic()
    for count, item in enumerate(items, done + 1):
        yield item
        if count == total or time.monotonic() - shown >= LOG_SECONDS:
            print(f"{name}: {count} of {total or '?'}", file=sys.stderr, flush=True)
            shown = time.monotonic()
