"""Reading and writing, alike for every kind of database."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from node.state.audit_chain import append_events
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic

OUTAGES = (OperationalError, InterfaceError, InternalError, PoolTimeoutError)  # down, full or busy: try again


class FileLostError(OperationalError):
    """SQLite would go on writing to a file that nobody can open again."""


def outage_cause(error: Exception) -> str:
    """The driver's first line; the rest may quote a row."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


class Leadership(Protocol):
    """The right to dispatch, which one node holds at a time."""

    def wait_for_topics(self, seconds: float) -> str:
        """The topics of commits since the last call. Raises one of OUTAGES if the lead is lost."""


class Database(ABC):
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._turn = threading.Lock()  # queues this process's writers without SQLite's sleeping

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One unchanging view, which blocks no writer."""
        with self.engine.connect() as connection:
            self._begin_reading(connection)
            yield connection

    @contextmanager
    def write(self, actor: str = "node") -> Iterator[Transaction]:
        """Writers take turns, across machines too: what one reads stays true until it commits. Keep it short."""
        with self._turn, self.engine.connect() as connection:
            self._begin_writing(connection)
            transaction = Transaction(connection, actor)
            yield transaction
            if transaction.events:
                append_events(connection, transaction.events)
            self._commit_and_wake(connection, transaction.topics)

    @abstractmethod
    def try_to_lead(self) -> AbstractContextManager[Leadership | None]:
        """Gives None while another node leads."""

    @abstractmethod
    def _begin_reading(self, connection: Connection) -> None: ...

    @abstractmethod
    def _begin_writing(self, connection: Connection) -> None: ...

    @abstractmethod
    def _commit_and_wake(self, connection: Connection, topics: set[Topic]) -> None: ...
