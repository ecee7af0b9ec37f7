"""Counts a period's images three ways, in the log, in the catalogue and by outcome, and sees that they agree."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Engine

from node.audit.period import Period
from node.audit.queries import received_in
from node.records import DeliveryStatus, Status
from node.state.database.indexes import count, distinct_values
from node.state.database.tables import audit_events, deliveries, images, jobs


@dataclass(frozen=True, kw_only=True)
class DeliveryCounts:
    """Of the results that were queued for one destination in the period, as they stand now."""

    destination: str
    queued: int
    delivered: int
    pending: int
    refused: int
    held: int
    cancelled: int


@dataclass(frozen=True, kw_only=True)
class Reconciliation:
    """Of the objects that were received in the period, as they stand now."""

    start: datetime | None
    end: datetime | None
    received: int
    logged: int  # receipts in the audit log
    analyzed: int
    skipped: int
    failed: int
    waiting: int
    adds_up: bool
    deliveries: list[DeliveryCounts]


def reconcile(connection: Connection, period: Period) -> Reconciliation:
    with ThreadPoolExecutor(1) as beside:  # they are as many rows again, and need not be of the same instant
        sent = beside.submit(_delivery_counts, connection.engine, period)
        received, first, last = received_in(connection, period)
        # Images are numbered as they arrive, so a range of numbers spares the join, unless a clock was set back.
        outcomes = _outcomes(connection, jobs.c.image_id.between(first, last))
        if sum(outcomes.values()) != received:
            outcomes = _outcomes(
                connection, jobs.c.image_id == images.c.id, *period.holds(images.c.received_at)
            )
        receipts = audit_events.c.action == "image.received"
        logged = count(connection, receipts, *period.holds(audit_events.c.at))
    return Reconciliation(
        start=period.start,
        end=period.end,
        received=received,
        logged=logged,
        analyzed=outcomes[Status.ANALYZED],
        skipped=outcomes[Status.SKIPPED],
        failed=outcomes[Status.FAILED],
        waiting=outcomes[Status.QUEUED] + outcomes[Status.RUNNING],
        adds_up=received == logged == sum(outcomes.values()),
        deliveries=sent.result(),
    )


def _outcomes(connection: Connection, *conditions: Any) -> dict[Status, int]:
    return {status: count(connection, jobs.c.status == status, *conditions) for status in Status}


def _delivery_counts(engine: Engine, period: Period) -> list[DeliveryCounts]:
    found = []
    with engine.connect() as connection:
        for name in distinct_values(connection, deliveries.c.destination):
            ours = [deliveries.c.destination == name, *period.holds(deliveries.c.created_at)]
            counts = {
                str(each): count(connection, deliveries.c.status == each, *ours) for each in DeliveryStatus
            }
            found.append(DeliveryCounts(destination=name, queued=sum(counts.values()), **counts))
    return found
