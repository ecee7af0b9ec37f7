"""Walks the log from its first event, and stops at the first that is not as it was written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select, type_coerce
from sqlalchemy.types import NullType

from node.audit.access_log import record_if_possible
from node.errors import NodeError
from node.state.audit_chain import ERASED_DETAIL, GENESIS, chain_head, matches_hash, seals_on_record
from node.state.database.base import Database
from node.state.database.tables import audit_events

_BATCH = 5000
_NAMES = [column.name for column in audit_events.c]
# Untyped, so that a value which is no longer a time is a fault of its own row and not of the batch.
_EVENTS = select(*(type_coerce(column, NullType()) for column in audit_events.c)).order_by(audit_events.c.id)


class BadHeadError(NodeError):
    """The kept head is not in the form that a verification prints."""


@dataclass(frozen=True, kw_only=True)
class Verification:
    intact: bool
    events: int  # how many are sound, from the first on
    head: str | None = None  # NUMBER:HASH of the last event, if intact
    fault: str | None = None
    erased: int = 0  # events whose details went with an erased patient
    has_kept_head: bool = False  # one was given, and is in the log


def verify_log(database: Database, kept_head: str | None = None) -> Verification:
    """Only a head kept elsewhere shows a cut-off end, or a log that was written anew from some event on."""
    kept_number, kept_hash = _parse_head(kept_head) if kept_head is not None else (0, GENESIS)
    number, previous, erased = 0, GENESIS, 0
    seals: dict[str, str] = {}
    for event in _events(database):
        fault = _fault_in(event, number + 1, previous, seals)
        if str(event["detail"]).startswith(ERASED_DETAIL):
            erased += 1
            if fault:  # the first such event, or one that was erased during this walk
                with database.read() as connection:
                    seals = seals_on_record(connection)
                fault = _fault_in(event, number + 1, previous, seals)
        if not fault and event["id"] == kept_number and event["hash"] != kept_hash:
            fault = f"Event {kept_number} is not the kept head: the log was rewritten, or is another node's"
        if fault:
            return Verification(intact=False, events=number, fault=fault)
        number, previous = event["id"], event["hash"]
    if number < kept_number:
        fault = f"The log ends at event {number}, but the kept head is event {kept_number}: it was cut off"
        return Verification(intact=False, events=number, fault=fault)
    if not number:
        return Verification(
            intact=False, events=0, fault="The log is empty, though every start of a node writes to it"
        )
    return Verification(
        intact=True,
        events=number,
        head=f"{number}:{previous}",
        erased=erased,
        has_kept_head=bool(kept_number),
    )


def verify_on_record(database: Database, actor: str, kept_head: str | None) -> Verification:
    """The verdict becomes the next event. An empty log gets none, or it would pass the next time."""
    found = verify_log(database, kept_head)
    with database.read() as connection:
        is_empty = not chain_head(connection)[0]
    if not is_empty:
        given = kept_head and "{}:{}".format(*_parse_head(kept_head))
        action = "log.verified" if found.intact else "log.verification_failed"
        record_if_possible(database, actor, action, events=found.events, kept_head=given, reason=found.fault)
    return found


def _parse_head(text: str) -> tuple[int, str]:
    found = re.search(r"\b([1-9]\d{0,18}):([0-9a-f]{64})\b", text.lower())
    if not found:
        raise BadHeadError(
            "A head is an event's number, a colon and its 64-digit hash, as verifying prints it"
        )
    return int(found[1]), found[2]


def _events(database: Database) -> Iterator[dict[str, Any]]:
    """In short reads: one long one would keep SQLite's journal growing."""
    query = _EVENTS
    while True:
        with database.read() as connection:
            rows = connection.execute(query.limit(_BATCH)).all()
        yield from (dict(zip(_NAMES, row, strict=True)) for row in rows)
        if len(rows) < _BATCH:
            return
        query = _EVENTS.where(audit_events.c.id > rows[-1][0])


def _fault_in(event: dict[str, Any], expected: int, previous: str, seals: dict[str, str]) -> str | None:
    if event["id"] < expected:
        return f"Event {event['id']} was inserted"
    if event["id"] == expected + 1:
        return f"Event {expected} was removed"
    if event["id"] > expected:
        return f"Events {expected} to {event['id'] - 1} were removed"
    try:
        at = datetime.fromisoformat(event["at"]) if isinstance(event["at"], str) else event["at"]
        is_sound = matches_hash(previous, event | {"at": _as_utc(at)}, seals)
    except (ValueError, TypeError, AttributeError):
        is_sound = False
    return None if is_sound else f"Event {expected} does not match its hash: it was edited or moved"


def _as_utc(at: datetime) -> datetime:
    return at.replace(tzinfo=at.tzinfo or UTC).astimezone(UTC)
