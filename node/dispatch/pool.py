"""Worker processes on this machine. A crash or a hang ends one task and replaces one process."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from functools import partial
from typing import Any

from pebble import ProcessExpired, ProcessPool

from node.dispatch.workers import TaskCrashedError, Workers, WorkersUnavailableError


class LocalWorkers(Workers):
    def __init__(
        self, count: int, deadline_seconds: float, warm_up: Callable[[], object] | None = None
    ) -> None:
        self._count, self._deadline = count, deadline_seconds
        self._new_pool = partial(
            ProcessPool,
            count,
            initializer=_start_worker,
            initargs=(warm_up,),
            context=multiprocessing.get_context("spawn"),  # a fork would inherit sockets and held locks
        )
        self._lock = threading.Lock()
        self._pool = self._new_pool()
        self._pool.schedule(int)  # pebble starts its processes with the first task

    @property
    def slots(self) -> int:
        return self._count

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        with self._lock:
            if not self._pool.active:  # a worker was killed while it held the pool's pipe
                self.shutdown()
                self._pool = self._new_pool()
            task = self._pool.schedule(function, list(args), kwargs, timeout=self._deadline)
        future: Future[Any] = Future()
        task.add_done_callback(partial(self._pass_on, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ends running tasks too; whoever wants their results waits for them first."""
        self._pool.stop()
        if wait:
            self._pool.join()

    def _pass_on(self, future: Future[Any], task: Future[Any]) -> None:
        match BrokenExecutor() if task.cancelled() else task.exception():
            case None:
                future.set_result(task.result())
            case TimeoutError() as error if not hasattr(error, "traceback"):  # pebble's own, not the task's
                future.set_exception(TaskCrashedError(f"it took over {self._deadline:g} s"))
            case ProcessExpired() as error:
                future.set_exception(TaskCrashedError(f"its process died with status {error.exitcode}"))
            case BrokenExecutor():
                future.set_exception(WorkersUnavailableError("the worker pool broke"))
            case error:
                future.set_exception(error)


def _start_worker(warm_up: Callable[[], object] | None) -> None:
    os.nice(10)  # receiving comes first
    # Images run side by side in processes; more threads would only contend.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    threading.Thread(target=exit_with_parent, daemon=True).start()
    if warm_up:
        warm_up()


def exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
