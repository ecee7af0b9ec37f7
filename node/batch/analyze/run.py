"""Analyzes the inputs side by side, and hands back what became of each, in their order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from node.analysis.outcome import Outcome
from node.batch.analyze.inputs import Input, header_of
from node.batch.analyze.records import FileResult, Task
from node.records import Status


def run_here(file: Input, task: Task) -> FileResult:
    from node.batch.analyze.one_file import (
        analyze_file,  # only a process that analyzes loads the image libraries
    )

    try:
        return analyze_file(file, task)
    except MemoryError:
        return _unfinished(file, "there was not enough memory")


def run_in_workers(
    inputs: Sequence[Input],
    task: Task,
    workers: int,
    deadline_seconds: float,
    run: Callable[[Input, Task], FileResult] = run_here,
) -> Iterator[FileResult]:
    """A file that crashes its process, or hangs, fails alone."""
    from node.workers.base import TaskCrashedError, WorkersUnavailableError
    from node.workers.pool import LocalWorkers

    with LocalWorkers(min(workers, len(inputs)), deadline_seconds) as pool:
        waiting = deque((file, pool.submit(run, file, task)) for file in inputs)
        while waiting:
            file, future = waiting.popleft()
            if isinstance(future.exception(), WorkersUnavailableError):  # through no fault of this file
                future = pool.submit(run, file, task)
            try:
                yield future.result()
            except (TaskCrashedError, WorkersUnavailableError) as error:
                yield _unfinished(file, str(error))


def _unfinished(file: Input, why: str) -> FileResult:
    """With its identity if that can be had, so that its study's reports still account for it."""
    from node.analysis.identity import identify

    identity = identify(header) if (header := header_of(file.path)) else None
    outcome = Outcome(status=Status.FAILED, reason=f"The analysis did not finish: {why}")
    return FileResult(file=file, outcome=outcome, identity=identity)
