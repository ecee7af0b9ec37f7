"""Whether an image could be received now and its results kept, found out by doing what those steps do."""

from uuid import uuid4

from sqlalchemy.exc import SQLAlchemyError

from node.flow.receive.spool import OutOfResourcesError, Spool, has_room
from node.state.database.base import Database, FileLostError
from node.state.database.tables import facts
from node.state.store.base import Store, new_key
from node.state.store.opening import require_own_store

DATABASE_FAULT = "The database is out of reach, full or read-only"
_TRIAL = "health check"


def receiving_faults(database: Database, store: Store) -> list[str]:
    """In fixed words, as anybody may ask: a driver's own would name hosts and folders."""
    return [fault for fault in (_database_fault(database), _store_fault(store, database)) if fault]


def _database_fault(database: Database) -> str | None:
    try:
        with database.write() as transaction:
            transaction.put(facts, _TRIAL, value=uuid4().hex)
    except FileLostError as error:
        return str(error.orig)
    except SQLAlchemyError:
        return DATABASE_FAULT
    return None


def _store_fault(store: Store, database: Database) -> str | None:
    try:
        require_own_store(store, database)
        if not has_room(store.incoming):
            return "The disk is nearly full"
        _try_a_file(store, "images")
    except (OSError, OutOfResourcesError, SQLAlchemyError):
        return "The store is out of reach, full or read-only"
    try:
        _try_a_file(store, "results")
    except (OSError, OutOfResourcesError):
        return "The store takes images, and no results"
    return None


def _try_a_file(store: Store, shelf: str) -> None:
    key = new_key(shelf).replace(".dcm", ".trial")  # beside today's files, and never taken for one
    spool = Spool(store, 1024)
    try:
        spool.write(_TRIAL.encode())
        spool.sync()
        store.adopt(key, spool.path)
    finally:
        spool.discard()
    store.delete(key)
