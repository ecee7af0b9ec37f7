"""A crash or a hang ends one task, and no neighbour's."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from node.workers.base import TaskCrashedError, WorkersUnavailableError
from node.workers.pool import LocalWorkers
from tests.support.needs import wait_for


def test_a_crash_and_a_hang_spare_the_neighbour():
    with LocalWorkers(3, 2) as workers:
        crash, hang = workers.submit(signal.raise_signal, signal.SIGKILL), workers.submit(time.sleep, 600)
        neighbour, faulty = workers.submit(time.sleep, 0.5), workers.submit(int, "x")
        with pytest.raises(TaskCrashedError, match="died"):
            crash.result()
        with pytest.raises(TaskCrashedError, match="over 2 s"):
            hang.result()
        assert neighbour.result() is None and isinstance(faulty.exception(), ValueError)
        assert list(workers.map(abs, range(-6, 0))) == [6, 5, 4, 3, 2, 1]


def test_a_process_that_dies_while_idle_is_no_tasks_fault():
    with LocalWorkers(1, 60) as workers:
        os.kill(pid := workers.submit(os.getpid).result(), signal.SIGKILL)
        wait_for(lambda: not psutil.pid_exists(pid))
        assert workers.submit(os.getpid).result() != pid


def test_a_stop_ends_the_processes_and_every_future():
    with LocalWorkers(1, 600) as workers:
        pid = workers.submit(os.getpid).result()
        tasks = [workers.submit(time.sleep, 600) for _ in range(2)]
    assert [type(task.exception(0)) for task in tasks] == [WorkersUnavailableError] * 2
    assert not psutil.pid_exists(pid)


def test_a_task_that_was_starved_of_the_processor_is_not_blamed():
    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("only Linux tells how long a process has waited for a processor")
    one_core = {min(os.sched_getaffinity(0))}
    with LocalWorkers(1, 0.5) as workers:
        workers.submit(os.sched_setaffinity, 0, one_core).result()
        hog = subprocess.Popen([sys.executable, "-c", "while True: pass"])
        try:
            os.sched_setaffinity(hog.pid, one_core)
            burn = "import time\nend = time.process_time() + 0.15\nwhile time.process_time() < end: pass"
            started = time.monotonic()
            workers.submit(exec, burn, {}).result()
        finally:
            hog.kill()
            hog.wait()
    assert time.monotonic() - started > 0.5
