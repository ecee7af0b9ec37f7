"""Appends events to the log, each hashed together with the one before it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, insert, select

from node.state.database.tables import audit_events

GENESIS = "0" * 64
_HEAD = select(audit_events.c.id, audit_events.c.hash).order_by(audit_events.c.id.desc()).limit(1)


def link_hash(previous: str, event: Mapping[Any, Any]) -> str:
    at = event["at"].isoformat(timespec="microseconds")
    fields = [event[name] for name in ("actor", "action", "study_id", "image_id", "detail")]
    return hashlib.sha256(json.dumps([previous, event["id"], at, *fields]).encode()).hexdigest()


def chain_head(connection: Connection) -> tuple[int, str]:
    head = connection.execute(_HEAD).first()
    return (head.id, head.hash) if head else (0, GENESIS)


def append_events(connection: Connection, events: Sequence[dict[str, Any]]) -> None:
    """The caller holds the write lock, so the chain cannot fork."""
    number, previous = chain_head(connection)
    for event in events:
        event["id"] = number = number + 1
        event["hash"] = previous = link_hash(previous, event)
    connection.execute(insert(audit_events), events)
