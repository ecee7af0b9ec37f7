"""Runs a step of the service in a thread: again when woken, and again after an outage."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from node.errors import NodeError
from node.state.database.base import OUTAGES, outage_cause

log = logging.getLogger("mammonode")

IDLE_SECONDS = 10.0  # a safety net; new work wakes its step


def cause_of(error: BaseException) -> str:
    """Fit for the log: the text of an error that is not our own may quote a header."""
    return str(error) if isinstance(error, NodeError) else f"An unexpected {type(error).__name__}"


class Shutdown:
    """Asked for by a signal, or by a thread that failed: a node that half works must not look well."""

    def __init__(self) -> None:
        self.requested = threading.Event()
        self.failed = False

    def thread(self, name: str, run: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                run()
            except Exception:
                log.exception("The %s failed, so the node stops; its work is kept for the next start", name)
                self.failed = True
                self.requested.set()

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread


class Step(ABC):
    name: str

    def __init__(self) -> None:
        self.wake = threading.Event()
        self.stopping = self._abandoned = False

    @abstractmethod
    def work(self) -> float:
        """Does one round, and returns the seconds after which to do the next even if nothing wakes it."""

    @property
    def busy(self) -> bool:
        """Whether work is in hand that a stop should wait for."""
        return False

    def abandon(self) -> None:
        """Stops after the current round, without waiting for the work in hand."""
        self.stopping = self._abandoned = True

    def run(self) -> None:
        outage = None
        while not self.stopping or (self.busy and not outage and not self._abandoned):
            self.wake.clear()
            try:
                pause, outage = self.work(), None
            except (*OUTAGES, OSError) as error:
                if outage != (outage := outage_cause(error)):
                    log.warning("The %s waits for the database or the store: %s", self.name, outage)
                pause = 1
            self.wake.wait(min(pause, 0.1) if self.stopping else pause)


@contextmanager
def running(steps: Iterable[Step], shutdown: Shutdown, *, grace_seconds: float = 20) -> Iterator[None]:
    """On leaving, steps finish what they have in hand. What outlasts the grace is redone at the next start."""
    threads = {step: shutdown.thread(step.name, step.run) for step in steps}
    try:
        yield
    finally:
        deadline = time.monotonic() + grace_seconds
        for step, thread in threads.items():
            step.stopping = True
            step.wake.set()
            thread.join(max(deadline - time.monotonic(), 0.2))
