"""Keeps a clock that was briefly wrong from deleting files early, or from putting work off for a year."""

import logging
import time
from datetime import datetime, timedelta

from sqlalchemy import Connection, exists, select, update

from node.flow.steps import IDLE_SECONDS, Step
from node.records import Commitment
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.tables import deliveries, facts, pulls, studies, transfers
from node.state.database.transaction import utc_now
from node.state.database.wakeups import Topic

log = logging.getLogger("mammonode")

DOUBT_SECONDS = 3600  # a leap is believed once it has lasted this long
_LAST_BELIEVED = "clock"
_LEAP = timedelta(days=1)
_NOTED_EVERY = timedelta(hours=1)
_SKEW = timedelta(minutes=5)  # between machines


def believed_now(connection: Connection) -> datetime:
    """The time to judge ages by. It stands still while the clock's leap ahead is in doubt."""
    now, last = utc_now(), _last_believed(connection)
    return last if last and now - last > _LEAP else now


def _last_believed(connection: Connection) -> datetime | None:
    noted = connection.scalar(select(facts.c.value).where(facts.c.name == _LAST_BELIEVED))
    return datetime.fromisoformat(noted) if noted else None


class ClockWatch(Step):
    name = "clock watch"

    def __init__(self, settings: Settings, database: Database) -> None:
        super().__init__()
        self._settings, self._database = settings, database
        self._doubts_until: float | None = None

    def work(self) -> float:
        self._note_the_time()
        self._bring_back_what_lies_too_far_ahead()
        return IDLE_SECONDS

    def _note_the_time(self) -> None:
        with self._database.read() as connection:
            now, last = utc_now(), _last_believed(connection)
        if last and now - last > _LEAP:
            if self._doubts_until is None:
                log.info(
                    "The clock is over a day past the last run, so nothing is deleted by age for an hour"
                )
                self._doubts_until = time.monotonic() + DOUBT_SECONDS
            if time.monotonic() < self._doubts_until:
                return
        self._doubts_until = None
        if last is None or abs(now - last) > _NOTED_EVERY:
            with self._database.write("retention") as transaction:
                transaction.put(facts, _LAST_BELIEVED, value=now.isoformat())

    def _bring_back_what_lies_too_far_ahead(self) -> None:
        now, names = utc_now(), [each.name for each in self._settings.destinations]
        awaited = (deliveries.c.commitment == Commitment.AWAITED) & deliveries.c.destination.in_(names)
        for column, longest, *more in (
            (studies.c.report_due_at, timedelta(seconds=self._settings.study.quiet_seconds)),
            (deliveries.c.commitment_asked_at, timedelta(), awaited),
            (transfers.c.expires_at, timedelta()),
            (pulls.c.expires_at, timedelta(days=1)),
        ):
            too_far = (column > now + longest + _SKEW, *more)
            with self._database.read() as connection:
                if not connection.scalar(select(exists().where(*too_far))):
                    continue
            with self._database.write() as transaction:
                transaction.execute(update(column.table).where(*too_far).values({column: now}))
                transaction.wake(Topic.REPORTS)
