"""Shows what an erasure will remove, and carries it out. One that is interrupted is finished by the next."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection, delete, select

from node.analysis.labels import labels_in
from node.audit.access_log import record_view
from node.audit.attention import removals
from node.errors import NodeError
from node.flow.correct.review import review_study
from node.flow.report.completion import schedule_report
from node.operate.erase.rows import empty_rows
from node.operate.erase.scope import Scope, events_of, scope_of, searches_for, stray_files
from node.settings.model import Settings
from node.state.audit_chain import ERASURE, erase_details
from node.state.database.base import OUTAGES, Database, outage_cause
from node.state.database.console_tables import decisions
from node.state.database.indexes import count
from node.state.database.states import OUTSTANDING
from node.state.database.tables import deliveries, facts, pending_deletions, studies
from node.state.database.transaction import Transaction
from node.state.store.base import Store

_UNFINISHED = "erasure unfinished"
_WAIT_FOR_READERS_SECONDS = 120


class UnfinishedErasureError(NodeError):
    """The rows are erased, and files or the database's free space may not be yet."""


@dataclass(frozen=True, kw_only=True)
class ErasedStudy:
    id: int
    patient_id: str
    names: list[str]
    accession_number: str
    objects: int


@dataclass(frozen=True, kw_only=True)
class Erasure:
    """What goes, or went."""

    studies: list[ErasedStudy]
    objects: int
    results: int
    files: int
    decisions: int
    events: int
    unsent: int  # results and rejection notes that will now never be sent
    to_remove: int  # recalled results, which leave the list of those to remove by hand
    out_of_reach: list[str]


def preview_erasure(
    settings: Settings, database: Database, store: Store, patient_id: str, issuer: str | None, *, actor: str
) -> Erasure:
    with database.read() as connection:
        scope = scope_of(connection, patient_id, issuer)
    for study_id in scope.study_ids:
        record_view(database, actor, study_id)
    with database.read() as connection:
        events = events_of(connection, scope, searches_for(connection, scope))
        return _summary(connection, settings, scope, len(events), stray_files(connection, store, scope))


def erase_patient(
    settings: Settings, database: Database, store: Store, patient_id: str, issuer: str | None, *, actor: str
) -> Erasure:
    store.require_present()
    finish_erasure(database, store)
    with database.read() as connection:
        scope = scope_of(connection, patient_id, issuer)
        searches, strays = searches_for(connection, scope), stray_files(connection, store, scope)
    with database.write(actor) as transaction:
        scope = scope_of(transaction.connection, patient_id, issuer)  # more may have arrived
        events = events_of(transaction.connection, scope, searches)
        summary = _summary(transaction.connection, settings, scope, len(events), strays)
        for key in {*_kept_files(scope), *strays}:
            transaction.execute(delete(pending_deletions).where(pending_deletions.c.file_key == key))
            transaction.insert(pending_deletions, file_key=key)
        empty_rows(transaction, scope)
        transaction.events.clear()  # they would name what is being erased, and the one below stands for them
        _review_the_rest(transaction, settings, scope)
        seals = erase_details(transaction.connection, events)
        transaction.audit(ERASURE, objects=summary.objects, results=summary.results, seals=seals)
        transaction.put(facts, _UNFINISHED, value="")
    finish_erasure(database, store)
    return summary


def finish_erasure(database: Database, store: Store) -> bool:
    """Deletes the files, and what the database's own files keep of the rows. Returns whether there was any to do."""
    with database.read() as connection:
        if not count(connection, facts.c.name == _UNFINISHED):
            return False
        keys = connection.scalars(select(pending_deletions.c.file_key)).all()
    try:
        store.require_present()
        for key in keys:
            store.delete(key)
        with database.write() as transaction:
            transaction.execute(delete(pending_deletions).where(pending_deletions.c.file_key.in_(keys)))
        if database.engine.dialect.name == "sqlite":
            _scrub(database)
    except (OSError, *OUTAGES) as error:
        raise UnfinishedErasureError(
            f"The rows are erased, and the files are not yet: {outage_cause(error)}. Erase again to finish"
        ) from None
    with database.write() as transaction:
        transaction.execute(delete(facts).where(facts.c.name == _UNFINISHED))
    return True


def _scrub(database: Database) -> None:
    """Only a rebuild reaches the old copies of a row, in free pages and in the unused parts of live ones."""
    deadline = time.monotonic() + _WAIT_FOR_READERS_SECONDS
    with database.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM")
        patience = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
        connection.exec_driver_sql("PRAGMA busy_timeout = 200")  # writers wait as long as a checkpoint does
        try:
            while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                if time.monotonic() > deadline:
                    raise OSError("a backup or another reader keeps the database's journal in use")
                time.sleep(0.2)
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {patience}")


def _review_the_rest(transaction: Transaction, settings: Settings, scope: Scope) -> None:
    """Somebody else's images under one of her study UIDs may now stand alone.

    A view that was set aside holds nothing up, and a new report without it could read as clear.
    """
    uids = {each.study_uid for each in scope.objects if not each.set_aside_at} - {""}
    for study_id in transaction.connection.scalars(
        select(studies.c.id).where(studies.c.study_uid.in_(uids))
    ).all():
        review_study(transaction, settings, study_id)
        schedule_report(transaction, study_id, settings.study.quiet_seconds)


def _kept_files(scope: Scope) -> list[str]:
    kept = [each.file_key for each in scope.objects if not each.purged_at]
    return kept + [each.file_key for each in scope.results if not each.purged_at]


def _summary(
    connection: Connection, settings: Settings, scope: Scope, events: int, strays: list[str]
) -> Erasure:
    hers = deliveries.c.result_id.in_([each.id for each in scope.results])
    destinations = sorted(connection.scalars(select(deliveries.c.destination).where(hers).distinct()))
    elsewhere = [
        "Backups made before now; a restore brings her back, and she must then be erased again",
        "The PACS and every other system that has her images"
        + "".join(f", and her results at {name}" for name in destinations),
        "Exports and downloads, snapshots and versions of the store, and blocks that the disk has not yet reused",
    ]
    if settings.database:
        elsewhere.append("Postgres's dead rows until they are vacuumed, its write-ahead log and its replicas")
    return Erasure(
        studies=[_study(scope, study_id) for study_id in scope.study_ids],
        objects=len(scope.objects),
        results=len(scope.results),
        files=len(_kept_files(scope)) + len(strays),
        decisions=count(connection, decisions.c.image_id.in_(scope.image_ids)),
        events=events,
        unsent=count(connection, hers, deliveries.c.status.concat("").in_(OUTSTANDING)),
        to_remove=len(removals(connection, settings, study_ids=scope.study_ids)),
        out_of_reach=elsewhere,
    )


def _study(scope: Scope, study_id: int) -> ErasedStudy:
    objects = [each for each in scope.objects if each.study_id == study_id]
    return ErasedStudy(
        id=study_id,
        patient_id=objects[0].patient_id,
        names=sorted({labels_in(each.header).name for each in objects} - {""}),
        accession_number=objects[0].accession_number,
        objects=len(objects),
    )
