"""SQLite: one file in the data folder, and a named pipe beside it through which any process wakes the node."""

import os
import select
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event

from node.state.database.base import Database, FileLostError, Leadership
from node.state.database.wakeups import Topic


class SqliteDatabase(Database):
    def __init__(self, file: Path) -> None:
        # "rw" never creates the file: an empty one in place of a lost one would hide the loss.
        url = URL.create("sqlite", database=file.absolute().as_uri(), query={"mode": "rw", "uri": "true"})
        super().__init__(
            create_engine(url, connect_args={"timeout": 20}, hide_parameters=True, max_overflow=64)
        )
        event.listen(self.engine, "connect", _make_durable)
        self.file, self._inode = file, _inode_of(file)
        self._pipe = file.with_name("wakeups")

    @contextmanager
    def try_to_lead(self) -> Iterator[Leadership | None]:
        # The data folder's lock already keeps a second node away.
        self._pipe.unlink(missing_ok=True)
        os.mkfifo(self._pipe, 0o600)
        descriptor = os.open(self._pipe, os.O_RDWR | os.O_NONBLOCK)  # as a writer too, it never reads EOF
        try:
            yield _PipeLeadership(descriptor)
        finally:
            os.close(descriptor)
            self._pipe.unlink(missing_ok=True)

    def _begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def _begin_writing(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        self._require_own_files(connection)

    def _commit_and_wake(self, connection: Connection, topics: set[Topic]) -> None:
        connection.commit()
        self._require_own_files(connection)
        if topics:
            with suppress(OSError):  # no node is running; it finds the work when it starts
                descriptor = os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK)
                with os.fdopen(descriptor, "wb", buffering=0) as pipe:
                    pipe.write("".join(topics).encode())

    def _require_own_files(self, connection: Connection) -> None:
        """The journal may change only once every connection is closed, so each remembers its own."""
        journal = _inode_of(Path(f"{self.file}-wal"))
        is_own_journal = journal is not None and journal == connection.info.setdefault("journal", journal)
        if _inode_of(self.file) != self._inode or not is_own_journal:
            text = "The database's file or its journal was deleted or replaced. Stop the node, and restore a backup"
            raise FileLostError(None, None, OSError(text))


@dataclass(frozen=True)
class _PipeLeadership:
    descriptor: int

    def wait_for_topics(self, seconds: float) -> str:
        readable, _, _ = select.select([self.descriptor], [], [], seconds)
        return os.read(self.descriptor, 65536).decode("latin-1") if readable else ""


def _inode_of(file: Path) -> int | None:
    try:
        return file.stat().st_ino
    except FileNotFoundError:
        return None


def _make_durable(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
    connection.execute("PRAGMA secure_delete=ON")  # or a removed name would stay in the file's free space
