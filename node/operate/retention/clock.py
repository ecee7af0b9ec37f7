"""Keeps a clock that was briefly wrong from deleting files early, or from putting work off for a year."""

import json
import logging
from dataclasses import dataclass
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

_LAST_SEEN, _LEAPS = "clock", "clock leaps"
_LEAP = timedelta(days=1)
_NOTED_EVERY = timedelta(hours=1)
_SKEW = timedelta(minutes=5)  # between machines
_MOST_LEAPS = 200


@dataclass(frozen=True)
class Calendar:
    """Tells ages without the days that the node did not see pass.

    From inside, a clock that leaps ahead, one that is put right after it was behind, and a node that was
    switched off all look the same.
    """

    now: datetime
    last_seen: datetime | None
    leaps: list[tuple[datetime, datetime]]  # from and to, oldest first

    @classmethod
    def read(cls, connection: Connection) -> "Calendar":
        ours = select(*facts.c["name", "value"]).where(facts.c.name.in_((_LAST_SEEN, _LEAPS)))
        now, noted = utc_now(), {row.name: row.value for row in connection.execute(ours)}
        last = datetime.fromisoformat(noted[_LAST_SEEN]) if _LAST_SEEN in noted else None
        pairs = json.loads(noted.get(_LEAPS, "[]"))
        leaps = [(datetime.fromisoformat(start), datetime.fromisoformat(end)) for start, end in pairs]
        leaps += [(last, now)] if last and now - last > _LEAP else []
        return cls(now, last, leaps)

    def age_of(self, moment: datetime) -> timedelta:
        for start, end in self.leaps:
            if moment <= start + _NOTED_EVERY + _SKEW and end <= self.now:  # else the leap was taken back
                moment = min(moment + (end - start), end)
        return self.now - moment


class ClockWatch(Step):
    name = "clock watch"

    def __init__(self, settings: Settings, database: Database) -> None:
        super().__init__()
        self._settings, self._database = settings, database

    def work(self) -> float:
        self._note_the_time()
        self._bring_back_what_lies_too_far_ahead()
        return IDLE_SECONDS

    def _note_the_time(self) -> None:
        with self._database.read() as connection:
            calendar = Calendar.read(connection)
        now, last = calendar.now, calendar.last_seen
        if last and abs(now - last) <= _NOTED_EVERY:
            return
        with self._database.write("retention") as transaction:
            transaction.put(facts, _LAST_SEEN, value=now.isoformat())
            if calendar.leaps:
                leaps = json.dumps(calendar.leaps[-_MOST_LEAPS:], default=datetime.isoformat)
                transaction.put(facts, _LEAPS, value=leaps)
        if last and now - last > _LEAP:
            log.info("The clock is %d days past the last run; they add to no file's age", (now - last).days)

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
