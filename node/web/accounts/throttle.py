"""Limits attempts to sign in."""

import threading
import time
from collections import deque

WINDOW_SECONDS = 600
# One machine cannot lock a user out everywhere, nor try many names, and many machines cannot share the work.
PER_NAME_AND_ADDRESS, PER_ADDRESS, PER_NAME, IN_ALL = 5, 25, 50, 2000


class Throttle:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._attempts: deque[tuple[float, str, str]] = deque()

    def admit(self, name: str, address: str) -> bool:
        """Counts the attempt before its outcome is known, so that attempts side by side gain nothing."""
        with self._lock:
            now = time.monotonic()
            while self._attempts and self._attempts[0][0] < now - WINDOW_SECONDS:
                self._attempts.popleft()
            names_from_here = [tried for _, tried, source in self._attempts if source == address]
            admitted = (
                names_from_here.count(name) < PER_NAME_AND_ADDRESS
                and len(names_from_here) < PER_ADDRESS
                and sum(tried == name for _, tried, _ in self._attempts) < PER_NAME
                and len(self._attempts) < IN_ALL
            )
            if admitted:
                self._attempts.append((now, name, address))
            return admitted

    def forgive(self, name: str, address: str) -> None:
        with self._lock:
            self._attempts = deque(each for each in self._attempts if each[1:] != (name, address))
