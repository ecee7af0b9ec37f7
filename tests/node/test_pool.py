"""A crash or a hang ends one task, and no neighbour's."""

import os
import signal
import time

import psutil
import pytest

from node.dispatch.pool import LocalWorkers
from node.dispatch.workers import TaskCrashedError, WorkersUnavailableError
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
