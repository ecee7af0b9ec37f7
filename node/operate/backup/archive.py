"""The folder that a backup is: an SQLite database, the files under their keys, and a manifest."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy import Connection, func, select

from node.settings.model import Settings
from node.state.database.rows import (
    KeptFile,
    kept_file_rows,
)
from node.state.database.tables import images, results

MANIFEST = "manifest.json"


class Manifest(BaseModel):
    """Written last: without it a folder is no backup."""

    version: str
    made_at: datetime
    database_sha256: str  # which in turn holds the hash of every file
    audit_head: tuple[int, str]
    files: int
    purged: list[str]  # keys of files that retention deleted while the backup ran
    damaged: list[str]  # keys of files that were missing or damaged in the store already


def sqlite_in(folder: Path) -> Settings:
    return Settings(data_dir=folder)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stored_bytes(connection: Connection) -> int:
    sizes = (select(func.sum(table.c.size)).where(table.c.purged_at.is_(None)) for table in (images, results))
    return sum(int(connection.scalar(size) or 0) for size in sizes)


def for_each_file(connection: Connection, handle: Callable[[KeptFile], None]) -> int:
    """Oldest first, which is the order in which retention takes them. Returns how many there were."""
    count = 0
    with ThreadPoolExecutor(4) as threads:
        for table in (images, results):
            kept = kept_file_rows(table).execution_options(yield_per=64)
            for rows in connection.execute(kept).partitions():
                count += len(list(threads.map(handle, [KeptFile(**row._asdict()) for row in rows])))
    return count
