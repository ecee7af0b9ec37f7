"""Puts finished results on record, and in line for their destinations."""

from collections.abc import Iterable
from dataclasses import asdict

from sqlalchemy import bindparam, select

from node.records import DeliveryStatus
from node.settings.peers import Destination
from node.state.database.rows import load_result
from node.state.database.tables import deliveries, results
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic
from node.workers.task import StoredResult

_RESULT = (
    select(results, deliveries.c.destination)
    .outerjoin_from(results, deliveries)
    .where(results.c.id == bindparam("id"))
)


def add_result(
    transaction: Transaction,
    result: StoredResult,
    study_id: int,
    analysis_ids: list[int],
    *,
    image_id: int | None = None,
    withheld_ids: list[int] | None = None,
) -> int:
    fields = {"study_id": study_id, "image_id": image_id, "analysis_ids": analysis_ids, **asdict(result)}
    fields |= {"withheld_ids": withheld_ids} if withheld_ids else {}
    transaction.audit("result.created", **fields)
    return int(transaction.insert(results, created_at=transaction.now, **fields))


def queue_deliveries(
    transaction: Transaction, destinations: Iterable[Destination], result_id: int, priority: int
) -> int:
    """Queues the result for those that want its kind and have no delivery of it yet; returns how many."""
    rows = transaction.execute(_RESULT, {"id": result_id}).all()
    result, served = rows[0], {row.destination for row in rows}
    if result.purged_at or result.recalled_at:
        return 0
    names = [each.name for each in destinations if result.kind in each.kinds and each.name not in served]
    for name in names:
        queue_delivery(transaction, result_id, name, priority)
    return len(names)


def queue_delivery(transaction: Transaction, result_id: int, destination: str, priority: int) -> None:
    result = load_result(transaction.connection, result_id)
    transaction.insert(
        deliveries,
        result_id=result_id,
        destination=destination,
        status=DeliveryStatus.PENDING,
        priority=priority,
        attempts=0,
        created_at=transaction.now,
        changed_at=transaction.now,
    )
    transaction.audit(
        "delivery.pending",
        study_id=result.study_id,
        image_id=result.image_id,
        destination=destination,
        kind=result.kind,
        result_uid=result.sop_instance_uid,
    )
    transaction.wake(Topic.DELIVERIES)
