"""The legal changes of state, and the only functions that make them."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import update

from node.errors import NodeError
from node.records import DeliveryStatus, Reason, Status
from node.state.database.rows import (
    Delivery,
    Job,
)
from node.state.database.tables import deliveries, jobs, studies
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic

OPEN = (Status.QUEUED, Status.RUNNING)
OUTSTANDING = (DeliveryStatus.PENDING, DeliveryStatus.REFUSED)

JOB_MOVES = {
    Status.QUEUED: {Status.RUNNING, Status.ANALYZED, Status.SKIPPED, Status.FAILED},  # a cancellation ends it
    Status.RUNNING: {Status.QUEUED, Status.ANALYZED, Status.SKIPPED, Status.FAILED},
    Status.ANALYZED: {Status.QUEUED},
    Status.SKIPPED: {Status.QUEUED},
    Status.FAILED: {Status.QUEUED},
}
_STOPPED = {DeliveryStatus.CANCELLED, DeliveryStatus.HELD}
DELIVERY_MOVES = {
    DeliveryStatus.PENDING: {DeliveryStatus.DELIVERED, DeliveryStatus.REFUSED, *_STOPPED},
    DeliveryStatus.REFUSED: {DeliveryStatus.DELIVERED, DeliveryStatus.PENDING, *_STOPPED},
    DeliveryStatus.DELIVERED: {DeliveryStatus.PENDING, DeliveryStatus.REFUSED},  # refused: not committed
    # A cancellation or a hold can come while the result is on the wire; the record says what really happened.
    DeliveryStatus.CANCELLED: {DeliveryStatus.PENDING, DeliveryStatus.DELIVERED},
    DeliveryStatus.HELD: {DeliveryStatus.PENDING, DeliveryStatus.DELIVERED, DeliveryStatus.CANCELLED},
}


class IllegalMoveError(NodeError):
    """The job or delivery is not in a state that allows this."""


def move_job(
    transaction: Transaction,
    job: Job,
    to: Status,
    reason: Reason | None = None,
    *,
    detail: dict[str, Any] | None = None,
    **columns: Any,
) -> None:
    change = update(jobs).where(jobs.c.image_id == job.image_id, jobs.c.status == job.status)
    kind, text = (reason.kind, reason.text) if reason else (None, None)
    values = {"status": to, "reason": text, "reason_kind": kind, "changed_at": transaction.now, **columns}
    if to not in JOB_MOVES[job.status] or not transaction.execute(change, values).rowcount:
        raise IllegalMoveError(f"Image {job.image_id} is {job.status}, and cannot become {to}")
    detail = {"reason": text, "attempt": columns.get("attempt", job.attempt), **(detail or {})}
    transaction.audit(f"job.{to}", study_id=job.study_id, image_id=job.image_id, **detail)
    if to is Status.QUEUED:
        transaction.update(studies, job.study_id, report_due_at=None)
        transaction.wake(Topic.JOBS)


def move_delivery(
    transaction: Transaction, delivery: Delivery, to: DeliveryStatus, answer: str, **columns: Any
) -> None:
    change = update(deliveries).where(deliveries.c.id == delivery.id, deliveries.c.status == delivery.status)
    values = {"status": to, "answer": answer, "changed_at": transaction.now, "is_file_lost": None, **columns}
    if to not in DELIVERY_MOVES[delivery.status] or not transaction.execute(change, values).rowcount:
        raise IllegalMoveError(f"Delivery {delivery.id} is {delivery.status}, and cannot become {to}")
    cause = {"is_file_lost": True} if columns.get("is_file_lost") else {}
    audit_delivery(transaction, delivery, f"delivery.{to}", answer, **cause)
    if to is DeliveryStatus.PENDING:
        transaction.wake(Topic.DELIVERIES)


def mark_offered(transaction: Transaction, batch: Iterable[Delivery]) -> None:
    """Before sending: an answer can be lost, and a recall must reach whoever may have the result."""
    if fresh := [delivery.id for delivery in batch if not delivery.offered_at]:
        transaction.execute(
            update(deliveries).where(deliveries.c.id.in_(fresh)), {"offered_at": transaction.now}
        )


def audit_delivery(
    transaction: Transaction, delivery: Delivery, action: str, answer: str, **detail: Any
) -> None:
    transaction.audit(
        action,
        study_id=delivery.study_id,
        image_id=delivery.image_id,
        destination=delivery.destination,
        kind=delivery.kind,
        result_uid=delivery.sop_instance_uid,
        answer=answer,
        **detail,
    )
