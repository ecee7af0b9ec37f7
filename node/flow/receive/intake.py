"""Takes in one object, however it came: when `accept` returns, the object is safe and has a job."""

import logging
from dataclasses import asdict, dataclass, replace

from pydicom import Dataset
from sqlalchemy import bindparam, select, update

from node.analysis.identity import identify
from node.dicom.header import salvage_header
from node.dicom.rejection import RejectionNote, rejection_note_in
from node.errors import NodeError
from node.flow.correct.succession import reopen_conflicts
from node.flow.receive.pulled import route_if_pulled
from node.flow.receive.rejections import apply_note, reject_if_named
from node.flow.receive.routing import Route, route
from node.flow.receive.spool import OutOfResourcesError, Spool
from node.records import Identity, Status, Via
from node.settings.model import Settings
from node.state.database.base import OUTAGES, Database, outage_cause
from node.state.database.tables import headers, images, jobs, studies
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic
from node.state.store.base import Store, StoredFile
from node.state.store.opening import require_own_store

log = logging.getLogger("mammonode")

_STUDY = select(studies).where(
    studies.c.study_uid == bindparam("study_uid"), studies.c.patient_id == bindparam("patient_id")
)


@dataclass(frozen=True, kw_only=True)
class Origin:
    sender: str  # an AE title, a token's name or a user's
    address: str
    via: Via


@dataclass(frozen=True, kw_only=True)
class Receipt:
    image_id: int
    study_id: int
    identity: Identity


class Intake:
    def __init__(self, settings: Settings, database: Database, store: Store) -> None:
        self._settings, self._database, self._store = settings, database, store

    def spool(self) -> Spool:
        return Spool(self._store, self._settings.dicom.max_object_mb << 20)

    def accept(self, spool: Spool, origin: Origin, *, announced: Identity | None = None) -> Receipt:
        """Raises OutOfResourcesError or TooLargeError, and then nothing was acknowledged.

        An unreadable object is kept under its `announced` UIDs, and its job fails with the cause.
        Without those it cannot be answered for, and the reader's NodeError is raised.
        """
        try:
            spool.sync()
            require_own_store(self._store, self._database)
            header, identity = _read(spool, announced)
            chosen = route(self._settings, origin.sender, header)
            return self._commit(identity, spool.keep(), origin, chosen, rejection_note_in(header))
        except (*OUTAGES, OSError) as error:
            log.warning("Cannot store an object: %s", outage_cause(error))
            raise OutOfResourcesError("The disk or the database is full or out of reach") from error
        finally:
            spool.discard()

    def _commit(
        self,
        identity: Identity,
        stored: StoredFile,
        origin: Origin,
        chosen: Route,
        note: RejectionNote | None,
    ) -> Receipt:
        receipt = None
        try:
            with self._database.write(f"sender:{origin.sender}") as transaction:
                recorded = _record(transaction, identity, stored, origin, chosen)
                if note:  # with its receipt, so that nothing it rejects goes out after it was acknowledged
                    apply_note(transaction, self._settings, recorded.image_id, note)
                    reopen_conflicts(transaction, {uid for _, uid in note.named})
                receipt = recorded
        finally:
            # If it is the commit that fails, the rows may have been written all the same, so the file stays.
            if receipt is None:
                self._store.delete(stored.file_key)
        return receipt


def _read(spool: Spool, announced: Identity | None) -> tuple[Dataset, Identity]:
    with spool.path.open("rb") as file:
        try:
            header = salvage_header(file)
        except NodeError:
            if announced is None:
                raise
            return Dataset(), announced
    identity = identify(header)
    if announced and not identity.sop_instance_uid:
        identity = replace(identity, sop_instance_uid=announced.sop_instance_uid)
    return header, identity


def _record(
    transaction: Transaction, identity: Identity, stored: StoredFile, origin: Origin, chosen: Route
) -> Receipt:
    study_id = _study_of(transaction, identity)
    via, chosen = route_if_pulled(transaction, identity.study_uid, origin.sender, origin.via, chosen)
    image_id = transaction.insert(
        images,
        study_id=study_id,
        received_at=transaction.now,
        sender=origin.sender,
        via=via,
        is_current=False,
        **{name: value for name, value in vars(identity).items() if name in images.c},
        **asdict(stored),
    )
    if identity.header:
        transaction.insert(headers, image_id=image_id, header=identity.header)
    plan = asdict(chosen)
    transaction.insert(
        jobs,
        image_id=image_id,
        status=Status.QUEUED,
        attempt=0,
        crashes=0,
        changed_at=transaction.now,
        **plan,
    )
    named = ("sop_instance_uid", "sop_class_uid", "study_uid", "patient_id", "accession_number")
    detail = {name: getattr(identity, name)[:500] for name in named} | asdict(origin) | asdict(stored) | plan
    transaction.audit("image.received", study_id=study_id, image_id=image_id, **detail)
    reject_if_named(transaction, study_id, image_id, identity.study_uid, identity.sop_instance_uid)
    transaction.wake(Topic.JOBS)
    return Receipt(image_id=image_id, study_id=study_id, identity=identity)


def _study_of(transaction: Transaction, identity: Identity) -> int:
    key = {"study_uid": identity.study_uid, "patient_id": identity.patient_id}
    labels = {name: getattr(identity, name) for name in ("patient_name", "accession_number", "study_date")}
    if identity.study_uid:  # a report under any patient ID waits until this object has been judged
        alike = studies.c.study_uid == identity.study_uid
        transaction.execute(
            update(studies).where(alike, studies.c.report_due_at.is_not(None)), {"report_due_at": None}
        )
    study = transaction.execute(_STUDY, key).first()
    if study is None:
        return int(transaction.insert(studies, last_received_at=transaction.now, **key, **labels))
    missing = {name: value for name, value in labels.items() if not getattr(study, name)}
    transaction.update(studies, study.id, last_received_at=transaction.now, report_due_at=None, **missing)
    return int(study.id)
