"""Opens the database that the settings name, and brings its schema up to date."""

from pathlib import Path

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DatabaseError

from node.errors import NodeError
from node.settings.model import Settings
from node.state.database.base import Database, outage_cause
from node.state.database.sqlite import SqliteDatabase

MIGRATIONS = Path(__file__).with_name("migrations")
SQLITE_FILE = "mammonode.sqlite3"


class DatabaseUnusableError(NodeError):
    """The database cannot be reached, or has a schema that this release does not work with."""


def open_database(settings: Settings, *, migrate: bool = False) -> Database:
    """Only a node migrates. Other commands insist on a database that a node of this release has opened."""
    database = connect(settings, create=migrate)
    known = sorted(file.name.partition("_")[0] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
    try:
        with database.read() as connection:
            revision = _revision(connection)
        if revision is not None and revision not in known:
            raise DatabaseUnusableError("The database was written by a newer mammonode; install that release")
        if revision != known[-1]:
            if not migrate:
                raise DatabaseUnusableError(
                    "The database is not set up for this release; start `mammonode serve`"
                )
            _upgrade(database)
        elif migrate:
            with (
                database.write() as transaction
            ):  # a read-only database shows here, and not at the first image
                transaction.connection.exec_driver_sql("UPDATE alembic_version SET version_num = version_num")
    except DatabaseError as error:
        raise DatabaseUnusableError(f"Cannot use the database: {outage_cause(error)}") from None
    return database


def connect(settings: Settings, *, create: bool = False) -> Database:
    if settings.database:
        from node.state.database.postgres import PostgresDatabase  # its driver is slow to import

        return PostgresDatabase(settings.database.get_secret_value())
    file = settings.data_dir / SQLITE_FILE
    if create:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not file.exists():
            file.touch(mode=0o600)  # SQLite gives its journal the same mode
    elif not file.exists():
        raise DatabaseUnusableError(f"No node has run on {settings.data_dir} yet; is --config missing?")
    return SqliteDatabase(file)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _upgrade(database: Database) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    with database.write() as transaction:
        before = _revision(transaction.connection)
        setup = config.Config(attributes={"connection": transaction.connection})
        setup.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(setup, "head")
        if before:  # a new database keeps an empty log, which a restore or a move can then fill
            transaction.audit("database.migrated", before=before, after=_revision(transaction.connection))
