"""Backs up a node, running or not: one moment of its database, and every file that this moment names."""

import shutil
from pathlib import Path

from sqlalchemy import select

from node import VERSION
from node.operate.backup.archive import (
    MANIFEST,
    Manifest,
    file_sha256,
    for_each_file,
    sqlite_in,
    stored_bytes,
)
from node.operate.backup.copying import BackupError, disposing, explained, filled_from
from node.settings.model import Settings
from node.state.audit_chain import chain_head
from node.state.database.base import Database
from node.state.database.opening import SQLITE_FILE, open_database
from node.state.database.rows import (
    KeptFile,
)
from node.state.database.transaction import utc_now
from node.state.store.base import DamagedFileError, Store
from node.state.store.folder import FolderStore, sync
from node.state.store.opening import open_store, paired_identity

_SPARE_BYTES = 1 << 30  # on the node's own disk, so that a backup never makes it refuse images


def back_up(settings: Settings, database: Database, folder: Path, actor: str) -> Manifest:
    store = open_store(settings)
    with explained("The backup"):
        with database.read() as connection:
            if paired_identity(connection) != store.require_present():
                raise BackupError(f"{store.locate('')} is not the store of this database")
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise BackupError(f"{folder} is not empty, and a backup overwrites nothing. Name a new folder")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        (archive := FolderStore(folder)).incoming.mkdir(mode=0o700)  # fails for a second backup at once
        try:
            manifest = _fill(archive, database, store, actor)
        except BaseException:  # half a backup restores nothing, and may fill the disk
            for each in folder.iterdir():
                shutil.rmtree(each) if each.is_dir() else each.unlink()
            raise
        archive.incoming.rmdir()
        sync(folder.parent)
        with database.write(actor) as transaction:
            transaction.audit("backup.made", folder=folder, **manifest.model_dump(mode="json"))
    return manifest


def _fill(archive: FolderStore, database: Database, store: Store, actor: str) -> Manifest:
    made_at = utc_now()
    purged: list[str] = []
    damaged: list[str] = []

    def copy(file: KeptFile) -> None:
        try:
            archive.write(file.file_key, store.read(file.file_key, file.sha256))
        except DamagedFileError:
            with database.read() as live:
                is_purged = live.scalar(select(file.table.c.purged_at).where(file.table.c.id == file.id))
            (purged if is_purged else damaged).append(file.file_key)

    _snapshot(database, archive.root, actor)
    with disposing(open_database(sqlite_in(archive.root))) as snapshot, snapshot.read() as connection:
        _require_room(archive.root, stored_bytes(connection), store)
        count, head = for_each_file(connection, copy), chain_head(connection)
    sync(archive.root / SQLITE_FILE)
    manifest = Manifest(
        version=VERSION,
        made_at=made_at,
        database_sha256=file_sha256(archive.root / SQLITE_FILE),
        audit_head=head,
        files=count - len(purged) - len(damaged),
        purged=purged,
        damaged=damaged,
    )
    archive.write(MANIFEST, manifest.model_dump_json(indent=2).encode())
    return manifest


def _snapshot(database: Database, folder: Path, actor: str) -> None:
    if database.engine.dialect.name == "sqlite":  # many times faster than row by row
        (folder / SQLITE_FILE).touch(mode=0o600)
        with database.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(folder / SQLITE_FILE),))
    else:
        with database.read() as connection, filled_from(connection, sqlite_in(folder), actor):
            pass


def _require_room(folder: Path, size: int, store: Store) -> None:
    disk = shutil.disk_usage(folder)
    on_same_disk = store.disk and store.disk.stat().st_dev == folder.stat().st_dev
    if disk.free < (size := size + (min(_SPARE_BYTES, disk.total // 20) if on_same_disk else 0)):
        raise BackupError(
            f"The backup needs {size / 1e6:,.0f} MB, and {folder} has {disk.free / 1e6:,.0f} MB free"
        )
