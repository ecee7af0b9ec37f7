"""Copies every row from one database into an unused one, of either kind."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Table, delete, func, insert, inspect, select
from sqlalchemy.exc import DBAPIError

from node.errors import NodeError
from node.settings.model import Settings
from node.state.database import console_tables  # noqa: F401 (adds its tables to `metadata`)
from node.state.database.base import Database, outage_cause
from node.state.database.opening import connect, open_database
from node.state.database.tables import audit_events, facts, metadata
from node.state.database.transaction import Transaction


class BackupError(NodeError):
    """A backup, restore or move was refused or failed. What was there before is unchanged."""


@contextmanager
def explained(what: str) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, OSError) as error:
        raise BackupError(f"{what} failed: {outage_cause(error)}") from None


@contextmanager
def disposing(database: Database) -> Iterator[Database]:
    """Closing the last connection also folds SQLite's journal into its file."""
    try:
        yield database
    finally:
        database.engine.dispose()


def require_unused(connection: Connection) -> None:
    """A node that was pointed here too early, and refused its store, has left the audit log empty."""
    tables = set(inspect(connection).get_table_names())
    use = select(audit_events.c.id).limit(1)
    if tables and ("audit_events" not in tables or connection.scalar(use)):
        raise BackupError("The database is already in use, and is never overwritten. Name a new, empty one")


@contextmanager
def filled_from(source: Connection, settings: Settings, actor: str) -> Iterator[Transaction]:
    """Fills the database of `settings` in one transaction, to which the block can add."""
    if unknown := set(inspect(source).get_table_names()) - {*metadata.tables, "alembic_version"}:
        raise BackupError(f"The database has tables that mammonode cannot copy: {', '.join(sorted(unknown))}")
    with disposing(connect(settings, create=True)) as target, target.read() as connection:
        require_unused(connection)
    with disposing(open_database(settings, migrate=True)) as target, target.write(actor) as transaction:
        require_unused(transaction.connection)
        transaction.execute(delete(facts))
        for table in metadata.sorted_tables:
            _copy_table(table, source, transaction.connection)
        yield transaction


def _copy_table(table: Table, source: Connection, target: Connection) -> None:
    written = 0
    for rows in _batches(source, table):
        target.execute(insert(table), rows)
        written += _fingerprint(rows)
    if written != sum(map(_fingerprint, _batches(target, table))):
        raise BackupError(f"The copy of the table {table.name} does not read back as it was written")
    if target.dialect.name != "postgresql":
        return
    if (id := table.autoincrement_column) is not None:
        counter = func.pg_get_serial_sequence(table.name, id.name)
        target.execute(select(func.setval(counter, func.coalesce(func.max(id), 0) + 1, False)))
    # Without statistics, the next table's foreign keys may be checked by a bad plan.
    target.exec_driver_sql(f'ANALYZE "{table.name}"')


def _batches(connection: Connection, table: Table) -> Iterator[Sequence[Any]]:
    return connection.execute(select(table).execution_options(yield_per=1000)).mappings().partitions()


def _fingerprint(rows: Sequence[Any]) -> int:
    """The same in any order of the rows."""
    return sum(int.from_bytes(hashlib.sha256(repr(tuple(row.values())).encode()).digest()) for row in rows)
