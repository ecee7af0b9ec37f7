"""Takes back results that turned out wrong: they go nowhere again, and who may have one gets a note."""

from collections.abc import Iterable

from node.records import Commitment, DeliveryStatus, NoteKind, RecallKind
from node.state.database.dossier import Dossier
from node.state.database.rows import Delivery, Result
from node.state.database.states import OUTSTANDING, move_delivery
from node.state.database.tables import deliveries, recalls, results
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic


def recall(transaction: Transaction, dossier: Dossier, wrong: Iterable[Result], kind: RecallKind) -> int:
    """Returns how many had not been recalled before. The dossier is out of date afterwards."""
    fresh = [each for each in wrong if not each.recalled_at and each.kind is not NoteKind.REJECTION]
    for result in fresh:
        transaction.update(results, result.id, recalled_at=transaction.now, recall_kind=kind)
        transaction.audit(
            "result.recalled",
            study_id=result.study_id,
            image_id=result.image_id,
            kind=result.kind,
            result_uid=result.sop_instance_uid,
            recall_kind=kind,
        )
        for delivery in dossier.deliveries[result.id]:
            stop(transaction, delivery, "The result was recalled")
            if may_have(delivery, waits=False):
                transaction.insert(recalls, delivery_id=delivery.id)
                transaction.wake(Topic.REPORTS)
    return len(fresh)


def may_have(delivery: Delivery | None, *, waits: bool = True) -> bool:
    """Whether the destination may have the result: now, or with `waits` once all that waits has gone out."""
    if delivery is None:
        return False
    is_there = delivery.offered_at or delivery.status is DeliveryStatus.DELIVERED
    return bool(is_there or (waits and delivery.status is not DeliveryStatus.CANCELLED))


def stop(transaction: Transaction, delivery: Delivery, why: str) -> None:
    if delivery.status in (*OUTSTANDING, DeliveryStatus.HELD):
        move_delivery(transaction, delivery, DeliveryStatus.CANCELLED, why)
    elif delivery.commitment is Commitment.AWAITED:  # a failed commitment would send it again
        transaction.update(deliveries, delivery.id, commitment=None)
