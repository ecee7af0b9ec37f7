"""Moves a stopped node from SQLite to Postgres. The files stay where they are."""

from pathlib import Path

from node.operate.backup.copying import BackupError, disposing, explained, filled_from
from node.settings.model import Settings
from node.state.database.opening import SQLITE_FILE, open_database
from node.state.lock import lock_data_folder
from node.state.store.folder import sync
from node.state.store.opening import open_store, paired_identity


def move_to_postgres(settings: Settings, actor: str) -> Path:
    """Returns where the SQLite file now lies."""
    file = settings.data_dir / SQLITE_FILE
    if not settings.database:
        raise BackupError(
            "Name the new, empty Postgres database first: in `database`, or in MAMMONODE_DATABASE"
        )
    if not file.exists():
        raise BackupError(f"There is no SQLite database in {settings.data_dir} to move")
    before = settings.model_copy(update={"database": None})
    with lock_data_folder(settings.data_dir), explained("The move"):
        with disposing(open_database(before, migrate=True)) as source:
            with source.write(actor) as held:  # no other command writes meanwhile
                if paired_identity(held.connection) != open_store(settings).require_present():
                    raise BackupError(f"{file} is not the database of this store; has it been moved already?")
                with filled_from(held.connection, settings, actor) as transaction:
                    transaction.audit("database.moved", before="SQLite", after="Postgres")
            with source.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        # A node that still ran on it would deliver everything a second time.
        kept = file.rename(file.with_name(f"{file.name}.moved"))
        sync(settings.data_dir)
    return kept
