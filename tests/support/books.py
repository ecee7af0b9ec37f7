"""A node's records, for tests that need no running node."""

from dataclasses import dataclass
from datetime import timedelta
from io import BytesIO

from pydicom import dcmwrite
from pydicom.uid import generate_uid
from sqlalchemy import select, text, update

from node.analysis.outcome import Outcome
from node.analysis.results.classes import SOP_CLASSES
from node.dicom.encoding import encode_file
from node.flow.dispatch.settle import settle
from node.flow.receive.intake import Intake, Origin
from node.records import ResultKind, ResultObject, Status, Via
from node.settings.model import Settings
from node.state.database.console_tables import decisions
from node.state.database.opening import open_database
from node.state.database.rows import (
    JOB_ROWS,
    Job,
    load,
)
from node.state.database.states import move_job
from node.state.database.tables import deliveries, images, results, studies
from node.state.database.transaction import utc_now
from node.state.store.opening import open_store, pair_store
from node.workers.task import Finished, store_result
from tests.support.studies import one_view


@dataclass
class Case:
    study_id: int
    image_id: int
    image: str  # keys in the store
    result: str


class Books:
    """A node's database and store, filled by its own intake, with no process running."""

    def __init__(self, folder, url, pacs=None):
        pacs = pacs or {
            "name": "pacs",
            "ae_title": "PACS",
            "host": "127.0.0.1",
            "port": 1,
            "results": list(ResultKind),
        }
        self.settings = Settings(data_dir=folder, database=url, destinations=[pacs])
        self.database, self.store = open_database(self.settings, migrate=True), open_store(self.settings)
        pair_store(self.store, self.database)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.database.engine.dispose()

    def add(self, days_old=0, *, sent=True, kind=ResultKind.SEG, header=None, content=None, **delivery):
        """A study of one image that was analyzed, reported and delivered."""
        dcmwrite(
            file := BytesIO(), one_view(PixelData=bytes(100_000), **header or {}), enforce_file_format=True
        )
        intake = Intake(self.settings, self.database, self.store)
        (spool := intake.spool()).write(file.getvalue())
        receipt = intake.accept(spool, Origin(sender="UNIT", address="127.0.0.1", via=Via.C_STORE))
        uids = {"sop_class_uid": SOP_CLASSES[kind], "sop_instance_uid": generate_uid()}
        data = encode_file(
            {"SOPClassUID": SOP_CLASSES[kind], "SOPInstanceUID": uids["sop_instance_uid"], **(content or {})}
        )
        result = store_result(
            self.store, ResultObject(kind=kind, data=data, series_uid=generate_uid(), **uids)
        )
        settings = self.settings if sent else self.settings.model_copy(update={"destinations": ()})
        then, the_job = utc_now() - timedelta(days=days_old), JOB_ROWS.where(images.c.id == receipt.image_id)
        with self.database.write() as transaction:
            move_job(transaction, load(transaction.connection, Job, the_job)[0], Status.RUNNING)
            job = load(transaction.connection, Job, the_job)[0]
            finished = Finished(outcome=Outcome(status=Status.ANALYZED), results=(result,))
            settle(transaction, settings, job, finished)
            result_id = transaction.connection.scalar(
                select(results.c.id).where(results.c.image_id == job.image_id)
            )
            transaction.update(studies, job.study_id, report_due_at=None)
            transaction.update(images, job.image_id, received_at=then)
            transaction.update(results, result_id, created_at=then)
            change = update(deliveries).where(deliveries.c.result_id == result_id)
            transaction.execute(change, {"status": "delivered"} | delivery)
        return Case(job.study_id, job.image_id, job.file_key, result.file_key)

    def review(self, case):
        with self.database.write() as transaction:
            decision = {"verdict": "accepted", "outline": [], "reader": "r", "decided_at": utc_now()}
            transaction.insert(decisions, image_id=case.image_id, **decision)

    def has(self, *keys):
        return [(self.store.root / key).exists() for key in keys]

    def rows(self, query):
        with self.database.read() as connection:
            return connection.execute(text(query)).all()
