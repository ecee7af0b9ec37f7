"""What counts against an image, and what does not."""

from concurrent.futures import Future

import pytest

from node.analysis.outcome import Outcome
from node.audit.listing import job_rows
from node.errors import NodeError
from node.flow.dispatch.dispatcher import MAX_CRASHES, Dispatcher
from node.flow.receive.intake import Intake, Origin
from node.operate.actions import act
from node.records import Action, ReasonKind, Status, Via
from node.settings.model import Settings
from node.state.database.opening import open_database
from node.state.store.opening import open_store, pair_store
from node.workers.base import OtherBuildError, TaskCrashedError, Workers
from node.workers.task import Finished
from tests.support.dicom_files import to_bytes
from tests.support.needs import wait_for
from tests.support.studies import one_view

DONE = Finished(outcome=Outcome(status=Status.SKIPPED, reason="done", reason_kind=ReasonKind.INELIGIBLE))


class HeldWorkers(Workers):
    """One slot, whose task ends when and how the test says."""

    slots = 1

    def submit(self, *_):
        self.task = Future()
        return self.task


class Queue:
    def __init__(self, settings):
        self.settings, self.workers = settings, HeldWorkers()
        self.database, self.store = open_database(settings, migrate=True), open_store(settings)
        pair_store(self.store, self.database)
        intake = Intake(settings, self.database, self.store)
        for _ in range(2):
            spool = intake.spool()
            spool.write(to_bytes(one_view()))
            intake.accept(spool, Origin(sender="UNIT", address="127.0.0.1", via=Via.C_STORE))
        self.restart()

    def restart(self):
        self.dispatcher = Dispatcher(self.settings, self.database, self.store, self.workers)
        self.dispatcher.work()

    def step(self):
        self.dispatcher.work()
        with self.database.read() as connection:
            self.jobs = list(job_rows(connection))
        return [job.status for job in self.jobs]


@pytest.fixture
def queue(tmp_path, database_url):
    queue = Queue(Settings(data_dir=tmp_path, database=database_url))
    yield queue
    queue.database.engine.dispose()


def test_an_images_own_crashes_quarantine_it_and_restarts_do_not_count(queue):
    for _ in range(MAX_CRASHES):
        queue.restart()
        assert queue.step() == ["running", "queued"]
        queue.workers.task.set_exception(TaskCrashedError("it took over 120 s"))
        states = queue.step()
    assert states == ["failed", "running"]
    assert "Quarantined" in queue.jobs[0].reason and "120 s" in queue.jobs[0].reason


def test_a_file_that_the_store_cannot_give_lets_the_others_pass(queue):
    queue.workers.task.set_exception(OSError("503"))
    wait_for(lambda: queue.step() == ["queued", "running"])
    queue.workers.task.set_result(DONE)
    wait_for(lambda: queue.step() == ["running", "skipped"])


def test_a_late_answer_does_not_undo_a_cancellation(queue):
    act(queue.settings, queue.database, Action.CANCEL, actor="test", study_id=1)
    queue.workers.task.set_result(DONE)
    assert queue.step() == ["skipped", "running"]
    assert queue.jobs[0].reason == "Cancelled by an operator"


def test_models_that_change_under_a_running_node_stop_it_and_lose_no_job(queue):
    queue.workers.task.set_exception(OtherBuildError())
    with pytest.raises(NodeError, match="changed on disk"):
        queue.step()
    queue.restart()
    assert queue.step() == ["running", "queued"]


def test_a_cancelled_second_analysis_leaves_the_first_outcome(queue):
    queue.workers.task.set_result(DONE)
    queue.step()
    for action in (Action.REANALYZE, Action.CANCEL):
        act(queue.settings, queue.database, action, actor="test", study_id=1)
    assert queue.step() == ["skipped", "running"]
    assert queue.jobs[0].reason == "done"
