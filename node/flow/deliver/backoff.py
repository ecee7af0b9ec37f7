"""A pause that doubles."""

import time

MAX_PAUSE_SECONDS = 30  # with a time-out on top, delivery resumes within a minute of a destination's return


class Backoff:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seconds, self._ends = 0.5, 0.0

    def lengthen(self, at_least_seconds: float = 0) -> None:
        self._seconds = min(self._seconds * 2, MAX_PAUSE_SECONDS)
        self._ends = time.monotonic() + max(self._seconds, at_least_seconds)

    def start_over(self) -> None:
        """The same pause from now on, unless it was reset."""
        if self._ends:
            self._ends = time.monotonic() + self._seconds

    @property
    def left(self) -> float:
        return max(self._ends - time.monotonic(), 0)
