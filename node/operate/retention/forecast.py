"""How long the disk lasts. Free space alone does not tell, as retention frees most of it again."""

import math
from datetime import timedelta

from sqlalchemy import Connection, func, select

from node.flow.receive.spool import spare_bytes
from node.operate.retention.rules import Rule, rules_for_space
from node.settings.retention import Retention
from node.state.database.tables import images, results
from node.state.database.transaction import utc_now
from node.state.store.base import Store

_DAY, _WEEK = timedelta(days=1), timedelta(days=7)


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

    room = spare_bytes(store.disk) + sum(bytes_of(rule, None, allowed=True) for rule in rules)
    came = sum(bytes_of(Rule(table, 0), _WEEK, allowed=False) for table in (images, results))
    stays = came - sum(bytes_of(rule, _WEEK, allowed=True) for rule in rules)
    if room <= 0 or stays <= 0:
        return 0 if room <= 0 else math.inf
    first = connection.scalar(select(func.min(images.c.received_at))) or now
    return room / stays * (min(max(now - first, _DAY), _WEEK) / _DAY)
