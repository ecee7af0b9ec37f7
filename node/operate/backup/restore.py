"""Restores a backup into an unused database of either kind. Until its last step it can simply be repeated."""

import hashlib
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import Connection

from node.operate.backup.archive import MANIFEST, Manifest, file_sha256, for_each_file, sqlite_in
from node.operate.backup.copying import BackupError, disposing, explained, filled_from, require_unused
from node.operate.retention.purger import purge
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.opening import SQLITE_FILE, connect, open_database
from node.state.database.rows import (
    KeptFile,
    kept_file_rows,
)
from node.state.database.tables import images, results
from node.state.lock import lock_data_folder
from node.state.store.base import KEY, STORE_ID, DamagedFileError, Store
from node.state.store.folder import FolderStore, sync
from node.state.store.opening import open_store, paired_identity, prepare_store


def restore(settings: Settings, folder: Path, actor: str, *, keep_store: bool = False) -> Manifest:
    manifest, store = _read_manifest(folder), open_store(settings)
    file = settings.data_dir / SQLITE_FILE
    with (
        lock_data_folder(settings.data_dir),
        explained("The restore"),
        tempfile.TemporaryDirectory(prefix="restoring-", dir=settings.data_dir) as scratch,
    ):
        _require_no_database(settings)
        staged = Path(scratch) / SQLITE_FILE  # the backup itself is only read, even if it needs migrating
        staged.touch(mode=0o600)
        shutil.copyfile(folder / SQLITE_FILE, staged)
        if file_sha256(staged) != manifest.database_sha256:
            raise BackupError(f"The backup's database is damaged: its hash is not the one in {MANIFEST}")
        with disposing(open_database(sqlite_in(Path(scratch)), migrate=True)) as database:
            _record(database, manifest, folder, actor)
            with database.read() as connection:
                _restore_files(connection, manifest, FolderStore(folder), store, keep_store)
                if settings.database:
                    with filled_from(connection, settings, actor):
                        return manifest
        sync(staged)
        for journal in (f"{file}-wal", f"{file}-shm"):  # a lost database's journal would wreck this one
            Path(journal).unlink(missing_ok=True)
        staged.rename(file)
        sync(settings.data_dir)
    return manifest


def _read_manifest(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except OSError as error:
        raise BackupError(f"{folder} is not a finished backup: {MANIFEST}: {error.strerror}") from None
    except ValidationError:
        raise BackupError(f"{folder / MANIFEST} is damaged, or is not that of a mammonode backup") from None


def _require_no_database(settings: Settings) -> None:
    if settings.database:
        with disposing(connect(settings)) as database, database.read() as connection:
            require_unused(connection)
    elif (file := settings.data_dir / SQLITE_FILE).exists():
        raise BackupError(f"{file} exists, and is never overwritten. Move it away, or name a new data_dir")


def _record(database: Database, manifest: Manifest, folder: Path, actor: str) -> None:
    with database.write(actor) as transaction:
        transaction.audit("backup.restored", folder=folder, **manifest.model_dump(mode="json"))
        purged = set(manifest.purged)
        for table in (images, results) if purged else ():
            rows = transaction.execute(kept_file_rows(table))
            for file in [KeptFile(**row._asdict()) for row in rows if row.file_key in purged]:
                purge(transaction, file, "deleted while the backup ran")


def _restore_files(
    connection: Connection, manifest: Manifest, archive: Store, store: Store, keep_store: bool
) -> None:
    identity, found = paired_identity(connection) or "", store.identity()
    if found not in (None, identity):
        raise BackupError(f"{store.locate('')} holds the images of another database. Name an empty store")
    if found and not keep_store:
        raise BackupError(
            f"{store.locate('')} is the store that was backed up. If its database is lost and all its nodes are "
            "stopped, add --keep-store. To try a restore, name an empty store: two databases must never share one"
        )
    never_copied = set(manifest.damaged)

    def copy(file: KeptFile) -> None:
        if not KEY.fullmatch(key := file.file_key):
            raise BackupError(f"The backup's database names a file that no node wrote: {key!r}")
        if key in never_copied or (found and _is_intact(store, file)):
            return
        try:
            data = archive.read_unchecked(key)
        except FileNotFoundError:
            raise BackupError(f"The backup lacks the file {key}") from None
        if hashlib.sha256(data).hexdigest() != file.sha256:
            raise BackupError(f"The backup's file {key} is damaged: its hash is not the one on record")
        store.write(key, data)

    prepare_store(store)
    for_each_file(connection, copy)
    store.write(STORE_ID, identity.encode())


def _is_intact(store: Store, file: KeptFile) -> bool:
    with suppress(DamagedFileError):
        store.read(file.file_key, file.sha256)
        return True
    return False
