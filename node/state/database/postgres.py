"""Postgres: advisory locks give the turn to write and the lead, and NOTIFY wakes other machines."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg
from sqlalchemy import Connection, create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError, OperationalError

from node.settings.base import SettingsError
from node.state.database.base import Database, Leadership
from node.state.database.wakeups import Topic

_WRITE_LOCK, _LEAD_LOCK = 0x6D616D6D01, 0x6D616D6D02
_NOTICE_DEAD_SERVER = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


class PostgresDatabase(Database):
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url).set(drivername="postgresql+psycopg")
        except (ArgumentError, ValueError):
            raise SettingsError("database: write it as postgresql://user@host:port/name") from None
        options = _NOTICE_DEAD_SERVER | {"client_encoding": "utf8"}
        super().__init__(
            create_engine(
                address,
                connect_args=options,
                # Whatever the server's default: a writer must see what was committed while it waited for its turn.
                isolation_level="READ COMMITTED",
                hide_parameters=True,
                pool_pre_ping=True,
                max_overflow=20,
            )
        )

    @contextmanager
    def try_to_lead(self) -> Iterator[Leadership | None]:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            if not connection.scalar(select(func.pg_try_advisory_lock(_LEAD_LOCK))):
                yield None
                return
            try:
                # A frozen or unplugged leader stops asking, and the server then frees the lock for a standby.
                connection.exec_driver_sql("SET idle_session_timeout = '30s'")
                connection.exec_driver_sql("LISTEN mammonode")
                yield _SessionLeadership(connection.connection.driver_connection)  # type: ignore[arg-type]
            finally:
                connection.invalidate()  # the lock ends with the session

    def _begin_reading(self, connection: Connection) -> None:
        connection.execution_options(isolation_level="REPEATABLE READ")

    def _begin_writing(self, connection: Connection) -> None:
        # A frozen writer loses its turn, and a server tuned for speed still syncs before it answers.
        connection.exec_driver_sql(
            "SELECT set_config('idle_in_transaction_session_timeout', '30s', true),"
            " CASE current_setting('synchronous_commit') WHEN 'off'"
            " THEN set_config('synchronous_commit', 'on', true) END,"
            f" pg_advisory_xact_lock({_WRITE_LOCK})"
        )

    def _commit_and_wake(self, connection: Connection, topics: set[Topic]) -> None:
        if topics:
            connection.exec_driver_sql("SELECT pg_notify('mammonode', %s)", ("".join(topics),))
        connection.commit()


@dataclass(frozen=True)
class _SessionLeadership:
    session: psycopg.Connection

    def wait_for_topics(self, seconds: float) -> str:
        try:
            topics = "".join(note.payload for note in self.session.notifies(timeout=seconds, stop_after=1))
            self.session.execute("SELECT 1")
        except psycopg.Error as error:
            raise OperationalError(None, None, error) from error
        return topics
