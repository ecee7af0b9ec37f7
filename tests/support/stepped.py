"""A node's real steps in this process, each run when a test says so, with a real PACS behind them."""

from concurrent.futures import Future
from contextlib import contextmanager

from pydicom.uid import generate_uid
from sqlalchemy import text

from node.audit.trace import trace_study
from node.cli.demo.phantom import generate_view
from node.flow.deliver.courier import Courier
from node.flow.dispatch.dispatcher import Dispatcher
from node.flow.receive.intake import Intake, Origin
from node.flow.report.reporter import Reporter
from node.operate.actions import act
from node.operate.backup.copying import disposing
from node.records import Via
from node.settings.model import Settings
from node.state.database.opening import open_database
from node.state.store.opening import open_store, pair_store
from node.workers.base import Workers
from tests.support.dicom_files import changed, to_bytes
from tests.support.peers import Pacs

_OUTSTANDING = (
    "SELECT 1 FROM jobs WHERE status IN ('queued', 'running') UNION SELECT 1 FROM recalls WHERE note_id IS NULL"
    " UNION SELECT 1 FROM studies WHERE report_due_at IS NOT NULL"
    " UNION SELECT 1 FROM deliveries WHERE status = 'pending'"
)


class _AtOnce(Workers):
    slots = 2

    def submit(self, task, /, *arguments):
        (future := Future()).set_result(task(*arguments))
        return future


class SteppedNode:
    def __init__(self, settings, database):
        self.settings, self.database, self.store = settings, database, open_store(settings)
        pair_store(self.store, database)
        self.restart()

    def restart(self, **changes):
        """Drops all that the steps have in hand, as a kill would."""
        self.settings = Settings(**dict(self.settings) | changes)
        shared = (self.settings, self.database, self.store)
        self.intake = Intake(*shared)
        self.dispatcher, self.reporter = Dispatcher(*shared, _AtOnce()), Reporter(*shared, _AtOnce())
        self.couriers = [
            Courier(*shared, each) for each in self.settings.destinations if not self.settings.silent
        ]

    def receive(self, *datasets, sender="MODALITY", via=Via.C_STORE):
        """Returns the study number of the last."""
        for dataset in datasets:
            (spool := self.intake.spool()).write(to_bytes(dataset))
            receipt = self.intake.accept(spool, Origin(sender=sender, address="127.0.0.1", via=via))
        return receipt.study_id

    def analyze(self):
        while self.rows("SELECT 1 FROM jobs WHERE status IN ('queued', 'running')"):
            self.dispatcher.work()

    def round(self):
        for step in (self.reporter, self.reporter, *self.couriers):
            step.work()

    def finish(self):
        for _ in range(10):
            self.analyze()
            self.round()
            if not self.rows(_OUTSTANDING):
                return
        raise AssertionError("The node does not come to rest")

    def process(self, *datasets, **options):
        study_id = self.receive(*datasets, **options)
        self.finish()
        return study_id

    def act(self, action, study_id, *, wait=True, **options):
        done = act(self.settings, self.database, action, actor="test", study_id=study_id, **options)
        if wait:
            self.finish()
        return done

    def rows(self, query, **parameters):
        with self.database.read() as connection:
            return connection.execute(text(query), parameters).all()

    def trace(self, study_id):
        with self.database.read() as connection:
            return trace_study(connection, self.settings, study_id)

    def standing(self, study_id):
        return " ".join(note.text for note in self.trace(study_id).standing)


def small_view(**header):
    """A left view with one cluster, in few pixels."""
    view = generate_view("L", "CC", shape=(200, 160), spacing_mm=0.2)
    return changed(view, **{"SOPInstanceUID": generate_uid()} | header)


@contextmanager
def stepped_node(folder, database_url=None, **sections):
    """Gives the node and its PACS."""
    with Pacs() as pacs:
        defaults = {"destinations": [pacs.destination()], "study": {"quiet_seconds": 0}}
        settings = Settings(data_dir=folder, database=database_url, **defaults | sections)
        with disposing(open_database(settings, migrate=True)) as database:
            yield SteppedNode(settings, database), pacs
