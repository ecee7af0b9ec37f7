"""Worker processes on this machine. A crash or a hang ends one task and replaces one process.

Each process has an executor to itself. Where processes share a queue, one that is killed at the wrong
moment takes the queue's lock with it, and its neighbours' tasks stall or fail.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from node.workers.base import TaskCrashedError, Workers, WorkersUnavailableError

WarmUp = Callable[[], object] | None


class _Process:
    def __init__(self, warm_up: WarmUp) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would inherit sockets and held locks
        self._executor = futures.ProcessPoolExecutor(1, context, _start_worker)
        self._pid = self._executor.submit(os.getpid)
        self._warm = self._executor.submit(warm_up or int)

    def start(self, task: Callable[[], Any]) -> futures.Future[Any] | None:
        """None if the process died before it was given the task."""
        self._warm.exception()  # waits; whatever went wrong there, the task meets again and reports
        try:
            return self._executor.submit(task)
        except RuntimeError:
            return None

    def finishes(self, task: futures.Future[Any], seconds: float) -> bool:
        """Time spent waiting for a busy processor does not count: that is no fault of the task."""
        starved = self._seconds_starved()
        while not futures.wait([task], seconds).done:
            seconds, starved = (now := self._seconds_starved()) - starved, now
            if seconds < 0.1:
                return task.done()
        return True

    def _seconds_starved(self) -> float:
        try:
            return int(Path(f"/proc/{self._pid.result()}/schedstat").read_text().split()[1]) / 1e9
        except (OSError, futures.BrokenExecutor):  # it is gone, or this is not Linux
            return 0

    def kill(self) -> None:
        with suppress(RuntimeError, ProcessLookupError):
            self._executor.submit(int)  # raises if the process is gone, and its number may be another's
            os.kill(self._pid.result(), signal.SIGKILL)
        self._executor.shutdown()


class LocalWorkers(Workers):
    def __init__(self, count: int, deadline_seconds: float, warm_up: WarmUp = None) -> None:
        self._deadline, self._warm_up = deadline_seconds, warm_up
        self._processes = [_Process(warm_up) for _ in range(count)]
        self._free: SimpleQueue[int] = SimpleQueue()
        for slot in range(count):
            self._free.put(slot)
        self._threads = futures.ThreadPoolExecutor(count, "worker slot")
        self._lock, self._is_shut = threading.Lock(), False

    @property
    def slots(self) -> int:
        return len(self._processes)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> futures.Future[Any]:
        return self._threads.submit(self._run, partial(function, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ends running tasks too; whoever wants their results waits for them first."""
        with self._lock:
            self._is_shut = True
            for process in self._processes:
                process.kill()
        self._threads.shutdown(wait)

    def _run(self, task: Callable[[], Any]) -> Any:
        slot = self._free.get()
        try:
            running = self._processes[slot].start(task) or self._replace(slot).start(task)
            if running is None:
                raise WorkersUnavailableError("a worker process died as it started")
            if not self._processes[slot].finishes(running, self._deadline):
                self._replace(slot)
                raise TaskCrashedError(f"it took over {self._deadline:g} s")
            if isinstance(running.exception(), futures.BrokenExecutor):
                self._replace(slot)
                raise TaskCrashedError("its process died")
            return running.result()
        finally:
            self._free.put(slot)

    def _replace(self, slot: int) -> _Process:
        with self._lock:
            if self._is_shut:
                raise WorkersUnavailableError("the workers were stopped")
            self._processes[slot].kill()
            self._processes[slot] = _Process(self._warm_up)
            return self._processes[slot]


def _start_worker() -> None:
    settle_as_child(niceness=10)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def settle_as_child(niceness: int) -> None:
    """The first thing that a worker or the console does: step back, and end when the node does."""
    os.nice(niceness)  # receiving comes first
    # Work runs side by side in processes; more threads would only contend.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
