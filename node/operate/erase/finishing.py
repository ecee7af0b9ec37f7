"""The second half of an erasure: her files, and what the database's own files keep of her rows."""

import json
import time
from collections.abc import Collection

from sqlalchemy import Connection, delete, select

from node.errors import NodeError
from node.state.database.base import OUTAGES, Database, outage_cause
from node.state.database.tables import facts, pending_deletions
from node.state.database.transaction import Transaction
from node.state.store.base import Store

_UNFINISHED = "erasure unfinished"  # the keys of the files that are yet to go
_WAIT_FOR_READERS_SECONDS = 120


class UnfinishedErasureError(NodeError):
    """The rows are erased, and files or the database's free space may not be yet."""


def leave_to_finish(transaction: Transaction, keys: Collection[str]) -> None:
    """Retention deletes the files too, should nobody finish."""
    transaction.execute(delete(pending_deletions).where(pending_deletions.c.file_key.in_(keys)))
    for key in keys:
        transaction.insert(pending_deletions, file_key=key)
    earlier = _unfinished(transaction.connection) or ()
    transaction.put(facts, _UNFINISHED, value=json.dumps(sorted({*earlier, *keys})))


def finish_erasure(database: Database, store: Store, answers_for: Collection[str] | None = None) -> bool:
    """Returns whether there was any to finish. Fails if a file stays; with `answers_for`, only one of those."""
    with database.read() as connection:
        if (keys := _unfinished(connection)) is None:
            return False
    try:
        store.require_present()
        refusals = {key: why for key in keys if (why := store.refusal_to_delete(key))}
        gone = set(keys) - refusals.keys()
        with database.write() as transaction:
            transaction.execute(delete(pending_deletions).where(pending_deletions.c.file_key.in_(gone)))
        if database.engine.dialect.name == "sqlite":
            _scrub(database)
    except (OSError, *OUTAGES) as error:
        raise _unfinished_error(outage_cause(error)) from None
    with database.write() as transaction:
        if left := [key for key in _unfinished(transaction.connection) or () if key not in gone]:
            transaction.put(facts, _UNFINISHED, value=json.dumps(left))
        else:
            transaction.execute(delete(facts).where(facts.c.name == _UNFINISHED))
    if stuck := [key for key in refusals if answers_for is None or key in answers_for]:
        first = f"{store.locate(stuck[0])}: {refusals[stuck[0]]}"
        raise _unfinished_error(f"{len(stuck)} cannot be deleted, and the first is {first}")
    return True


def _unfinished(connection: Connection) -> list[str] | None:
    keys = connection.scalar(select(facts.c.value).where(facts.c.name == _UNFINISHED))
    return None if keys is None else list(json.loads(keys))


def _unfinished_error(cause: str) -> UnfinishedErasureError:
    return UnfinishedErasureError(
        f"The rows are erased, and the files are not yet: {cause}. Erase again to finish"
    )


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
