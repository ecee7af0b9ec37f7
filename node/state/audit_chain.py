"""Appends events to the log, each hashed together with the one before it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, insert, select, update

from node.state.database.tables import audit_events, event_studies

GENESIS = "0" * 64
ERASURE = "patient.erased"
ERASED_DETAIL = '{"erased": true'  # how a detail must begin for the table's trigger to let it replace another
_IMPERSONAL = ("sender", "via", "destination", "kind", "method", "software_version", "attempt", "what")
_HEAD = select(audit_events.c.id, audit_events.c.hash).order_by(audit_events.c.id.desc()).limit(1)


def link_hash(previous: str, event: Mapping[Any, Any]) -> str:
    at = event["at"].isoformat(timespec="microseconds")
    fields = [event[name] for name in ("actor", "action", "study_id", "image_id", "detail")]
    return hashlib.sha256(json.dumps([previous, event["id"], at, *fields]).encode()).hexdigest()


def seal_of(previous: str, event: Mapping[Any, Any]) -> str:
    """Binds an event whose detail was erased to the hash that it keeps, and to the one before it."""
    return link_hash(f"{previous} {event['hash']}", event)


def erase_details(connection: Connection, numbers: Sequence[int]) -> dict[str, str]:
    """Each event keeps its hash, so the chain and every kept head still hold. Returns a seal for each, by its number.

    One that was tampered with gets no seal, or erasing it would hide that.
    """
    events = connection.execute(select(audit_events).where(audit_events.c.id.in_(numbers))).all()
    before = select(audit_events).where(audit_events.c.id.in_([number - 1 for number in numbers]))
    hashes = {row.id: row.hash for row in connection.execute(before)}
    seals = {}
    earlier = seals_on_record(connection)
    for event in (row._asdict() for row in events):
        previous, detail = hashes.get(event["id"] - 1, GENESIS), {}
        is_sound = matches_hash(previous, event, earlier)
        with suppress(ValueError, TypeError):
            detail = {
                name: value
                for name, value in dict(json.loads(event["detail"])).items()
                if name in _IMPERSONAL
            }
        event["detail"] = json.dumps({"erased": True, **detail})
        connection.execute(
            update(audit_events).where(audit_events.c.id == event["id"]), {"detail": event["detail"]}
        )
        if is_sound:
            seals[str(event["id"])] = seal_of(previous, event)
    return seals


def seals_on_record(connection: Connection) -> dict[str, str]:
    """An erasure vouches only for events before it. Its own event is checked like any other."""
    seals: dict[str, str] = {}
    erasures = select(*audit_events.c["id", "detail"]).where(audit_events.c.action == ERASURE)
    for number, detail in connection.execute(erasures.order_by(audit_events.c.id + 0)):
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            seals |= {key: seal for key, seal in json.loads(detail)["seals"].items() if int(key) < number}
    return seals


def matches_hash(previous: str, event: Mapping[Any, Any], seals: Mapping[str, str]) -> bool:
    if event["detail"].startswith(ERASED_DETAIL):
        return seals.get(str(event["id"])) == seal_of(previous, event)
    return bool(link_hash(previous, event) == event["hash"])


def chain_head(connection: Connection) -> tuple[int, str]:
    head = connection.execute(_HEAD).first()
    return (head.id, head.hash) if head else (0, GENESIS)


def append_events(connection: Connection, events: Sequence[dict[str, Any]]) -> None:
    """The caller holds the write lock, so the chain cannot fork."""
    number, previous = chain_head(connection)
    blocks = []
    for event in events:
        event["id"] = number = number + 1
        event["hash"] = previous = link_hash(previous, event)
        blocks += [block | {"event_id": number} for block in event.pop("blocks", ())]
    connection.execute(insert(audit_events), events)
    if blocks:
        connection.execute(insert(event_studies), blocks)
