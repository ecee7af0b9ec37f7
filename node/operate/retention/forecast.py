"""How long the disk lasts. Free space alone does not tell, as retention frees most of it again."""

import logging
import math
import threading
import time
from datetime import timedelta

from sqlalchemy import Connection, func, select

from node.flow.receive.spool import spare_bytes
from node.operate.retention.rules import Rule, rules_for_space
from node.settings.retention import Retention
from node.state.database.base import OUTAGES, Database, outage_cause
from node.state.database.tables import images, results
from node.state.database.transaction import utc_now
from node.state.store.base import Store

log = logging.getLogger("mammonode")

_DAY, _WEEK = timedelta(days=1), timedelta(days=7)
_RENEW_SECONDS, _PATIENCE_SECONDS = 900, 2


class Forecast:
    """Renews the figure in the background, as that reads the row of every stored file."""

    def __init__(self, policy: Retention, database: Database, store: Store) -> None:
        self._policy, self._database, self._store = policy, database, store
        self._days, self._due_at = math.nan, 0.0

    def days_left(self) -> float:
        """NaN until it is first known."""
        if time.monotonic() >= self._due_at:
            self._due_at = time.monotonic() + _RENEW_SECONDS
            (thread := threading.Thread(target=self._renew, name="forecast", daemon=True)).start()
            thread.join(_PATIENCE_SECONDS)
        return self._days

    def _renew(self) -> None:
        try:
            with self._database.read() as connection:
                self._days = days_of_disk_left(connection, self._policy, self._store)
        except (*OUTAGES, OSError) as error:
            log.warning("Cannot tell how long the disk will last: %s", outage_cause(error))


def days_of_disk_left(connection: Connection, policy: Retention, store: Store) -> float:
    """Until images are refused, if the files that retention may not delete keep coming as in the last week."""
    if store.disk is None:
        return math.inf
    now, rules = utc_now(), rules_for_space(policy)

    def bytes_of(rule: Rule, oldest: timedelta | None, *, allowed: bool) -> int:
        rows = rule.table.c
        age = rule.stored_at.between(now - oldest, now) if oldest else rule.stored_at < now - rule.days * _DAY
        query = select(func.sum(rows.size)).where(
            rows.purged_at.is_(None), age, *(rule.allows if allowed else ())
        )
        return int(connection.scalar(query) or 0)

    came = sum(bytes_of(Rule(table, 0), _WEEK, allowed=False) for table in (images, results))
    stays = came - sum(bytes_of(rule, _WEEK, allowed=True) for rule in rules)
    if (spare := spare_bytes(store.disk)) > 0 and not stays:
        return math.inf
    room = spare + sum(bytes_of(rule, None, allowed=True) for rule in rules)
    if room <= 0 or not stays:
        return 0 if room <= 0 else math.inf
    first = connection.scalar(select(func.min(images.c.received_at))) or now
    return room / stays * (min(max(now - first, _DAY), _WEEK) / _DAY)
