"""What an operator's actions share: putting jobs and results back in line."""

from collections.abc import Iterable

from node.errors import NodeError
from node.records import DeliveryStatus, Reason, ReasonKind, Status
from node.state.database.rows import Delivery, Job
from node.state.database.states import OPEN, move_delivery, move_job
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic

_REQUESTED = Reason(ReasonKind.REQUESTED, "Asked for by an operator")


class NothingToDoError(NodeError):
    """Nothing in the study is in a state that the action applies to."""


def queue_again(transaction: Transaction, jobs: Iterable[Job]) -> int:
    """Returns how many were finished and still have their file."""
    ready = [job for job in jobs if job.status not in OPEN and not job.purged_at]
    for job in ready:
        move_job(transaction, job, Status.QUEUED, _REQUESTED, crashes=0)
    return len(ready)


def send_again(transaction: Transaction, deliveries: Iterable[Delivery]) -> None:
    for delivery in deliveries:
        move_delivery(
            transaction, delivery, DeliveryStatus.PENDING, _REQUESTED.text, attempts=0, commitment=None
        )
    transaction.wake(Topic.RETRY_NOW)
