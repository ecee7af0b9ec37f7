"""A study's events, with the outages that it waited through."""

import json
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from sqlalchemy import Connection, select

from node.audit.events import Event, load_events
from node.state.database.tables import audit_events
from node.state.database.transaction import utc_now

_FAILING = "destination.failing"
_OF_DESTINATION, _OF_NODE = (_FAILING, "destination.recovered"), ("node.stopped", "node.started")
_BEGINS = {"image.received", "job.queued", "delivery.pending"}
_ENDS = {"job.analyzed", "job.skipped", "job.failed", "delivery.delivered", "delivery.cancelled"}
_MOST_OUTAGES = 100  # of each kind in one wait


def timeline_of(
    connection: Connection, study_id: int, without: Collection[str], most: int | None
) -> list[Event]:
    """Oldest first. It leaves out the actions in `without`, and all but the newest `most`."""
    own = load_events(connection, select(audit_events).where(audit_events.c.study_id == study_id))
    found = {event.id: event for event in own if event.action not in without}
    for destination, start, end in _waits(sorted(own, key=lambda event: event.id)):
        found |= {event.id: event for event in _outages(connection, destination, start, end)}
    return [found[number] for number in sorted(found)][-(most or 0) :]


def _waits(events: Sequence[Event]) -> Iterator[tuple[str, datetime, datetime]]:
    """Each stretch in which something of the study waited for a destination, or with no name for its analysis."""
    waiting: dict[str, set[object]] = {}
    since: dict[str, datetime] = {}
    for event in events:
        name = str(event.detail.get("destination") or "")
        what = str(event.detail.get("result_uid", event.image_id))
        if event.action in _BEGINS:
            since.setdefault(name, event.at)
            waiting.setdefault(name, set()).add(what)
        elif event.action in _ENDS and name in since:
            waiting[name].discard(what)
            if not waiting[name]:
                yield name, since.pop(name), event.at
    yield from ((name, start, utc_now()) for name, start in since.items())


def _outages(connection: Connection, destination: str, start: datetime, end: datetime) -> list[Event]:
    at, action = audit_events.c.at, audit_events.c.action
    newest = select(audit_events).order_by(at.desc(), audit_events.c.id.desc())
    during = newest.where(at.between(start, end)).limit(_MOST_OUTAGES)
    found = [event for each in _OF_NODE for event in load_events(connection, during.where(action == each))]
    if destination:
        named = audit_events.c.detail.contains(f'"destination": {json.dumps(destination)}', autoescape=True)
        before = []
        for each in _OF_DESTINATION:
            found += load_events(connection, during.where(action == each, named))
            before += load_events(connection, newest.where(action == each, named, at < start).limit(1))
        last = max(before, key=lambda event: event.id, default=None)
        found += [last] if last and last.action == _FAILING else []
    return found
