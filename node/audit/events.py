"""The events of the log that meet some criteria."""

import json
import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from operator import attrgetter
from typing import Any

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    Select,
    or_,
    select,
    true,
    tuple_,
    union,
)

from node.audit.criteria import Criteria, studies_meant
from node.audit.queries import Query
from node.audit.wording import describe
from node.state.database.event_studies import events_across
from node.state.database.indexes import distinct_values, unindexed
from node.state.database.tables import audit_events

_MAX_ACTORS = 5000


@dataclass(frozen=True, kw_only=True)
class Event:
    id: int
    at: datetime
    actor: str
    action: str
    study_id: int | None
    image_id: int | None
    summary: str
    detail: dict[str, Any]
    hash: str


def load_events(connection: Connection, query: Select[Any]) -> list[Event]:
    found = []
    for row in connection.execute(query):
        try:
            detail = dict(json.loads(row.detail))
        except (ValueError, TypeError):  # tampered with, and so the very row that an auditor wants to see
            detail = {"unreadable": str(row.detail)}
        values: dict[str, Any] = row._asdict() | {"detail": detail}
        found.append(Event(summary=describe(row.action, detail), **values))
    return found


class EventQuery(Query[Event]):
    """A study's events are its own, and the searches and exports that showed it."""

    subject = "events"

    def __init__(self, connection: Connection, criteria: Criteria) -> None:
        sets = studies_meant(connection, criteria)
        self._period = criteria.period
        self._conditions: list[ColumnElement[bool]] = [
            audit_events.c.id.in_(_events_of(each)) for each in sets
        ]
        self._at = unindexed(connection, audit_events.c.at) if sets else audit_events.c.at
        actors = _actors_meant(connection, criteria.actor)
        # Most events are the node's own or a sender's; any other actor narrows more than an action does.
        is_busy = any(each == "node" or each.startswith("sender:") for each in actors)
        leader = None if sets else "actor" if actors and not (criteria.action and is_busy) else "action"
        action, actor = (
            audit_events.c[name] if name == leader else unindexed(connection, audit_events.c[name])
            for name in ("action", "actor")
        )
        if criteria.action:
            self._conditions.append(action == criteria.action)
        self._by_actor = [actor == each for each in actors] or [true()]

    def page(self, connection: Connection, before: int | None, limit: int) -> list[Event]:
        query, period = select(audit_events).where(*self._conditions), self._period
        if before:
            last = audit_events.alias()
            at = select(last.c.at).where(last.c.id == before).scalar_subquery()
            query = query.where(self._at <= at, tuple_(self._at, audit_events.c.id) < tuple_(at, before))
            period = replace(period, end=None)  # of two upper bounds, the index might be given the looser
        query = query.where(*period.holds(self._at)).order_by(self._at.desc(), audit_events.c.id.desc())
        # One actor at a time, as the index is in order only within each.
        pages = (load_events(connection, query.where(each).limit(limit)) for each in self._by_actor)
        return sorted(chain(*pages), key=attrgetter("at", "id"), reverse=True)[:limit]

    def rows(self) -> Select[Any]:
        conditions = [*self._conditions, or_(*self._by_actor), *self._period.holds(self._at)]
        return (
            select(audit_events.c.study_id)
            .where(*conditions)
            .order_by(self._at.desc(), audit_events.c.id.desc())
        )


def _events_of(study_ids: Any) -> CompoundSelect[Any]:
    own = audit_events.alias()
    return union(select(own.c.id).where(own.c.study_id.in_(study_ids)), events_across(study_ids))


def _actors_meant(connection: Connection, typed: str) -> list[str]:
    """`bea` means user:bea, shell:Bea and sender:upload:bea."""
    if not typed:
        return []
    ending = ":" + re.sub(r"\s*:\s*", ":", unicodedata.normalize("NFKC", typed).casefold())
    known = distinct_values(connection, audit_events.c.actor, _MAX_ACTORS)
    return [each for each in known if f":{each.casefold()}".endswith(ending)] or [typed]
