"""Keeps a new link or token in memory for a while, so that it passes through no cookie and no address."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

SHOWN_MINUTES = 10


@dataclass(frozen=True)
class Handout:
    kind: Literal["link", "token"]
    name: str
    value: str


class Handouts:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[tuple[str, str], tuple[float, Handout]] = {}

    def make_once(self, session: str, key: str, make: Callable[[], Handout]) -> None:
        """A form that is sent twice, even side by side, makes one."""
        with self._lock:
            if (session, key) not in self._fresh():
                self._kept[session, key] = time.monotonic() + 60 * SHOWN_MINUTES, make()

    def find(self, session: str, key: str) -> Handout | None:
        with self._lock:
            _, handout = self._fresh().get((session, key), (0, None))
        return handout

    def _fresh(self) -> dict[tuple[str, str], tuple[float, Handout]]:
        self._kept = {key: entry for key, entry in self._kept.items() if entry[0] > time.monotonic()}
        return self._kept
