"""What an operator can do to a study or one of its images. The command line and the console both call this."""

from collections.abc import Callable

from sqlalchemy import select

from node.audit.outcomes import IS_REPLACED
from node.audit.wording import counted
from node.flow.correct.review import update_hold
from node.flow.dispatch.settle import keep_earlier_outcome, settle
from node.operate.requests import NothingToDoError, queue_again, send_again
from node.operate.sending import send_latest
from node.records import Action, Commitment, DeliveryStatus, NoteKind, Reason, ReasonKind, Status
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.dossier import rows_sharing_uid
from node.state.database.rows import (
    DELIVERY_ROWS,
    JOB_ROWS,
    Delivery,
    Job,
    load,
    load_study,
)
from node.state.database.states import OPEN, OUTSTANDING, audit_delivery, move_delivery
from node.state.database.tables import deliveries, images, jobs, results, studies
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic
from node.workers.task import Finished

_CANCELLED = Reason(ReasonKind.CANCELLED, "Cancelled by an operator")


def act(
    settings: Settings,
    database: Database,
    action: Action,
    *,
    actor: str,
    study_id: int,
    image_id: int | None = None,
    destination: str | None = None,
) -> str:
    """Returns a sentence on what was done. `destination` narrows the action to deliveries there."""
    if destination and not settings.destinations_named([destination]) and action is not Action.CANCEL:
        raise NothingToDoError(f"No destination is named {destination!r}")
    with database.write() as transaction:  # apart, as a refusal must not undo the hold that caused it
        if load_study(transaction.connection, study_id).study_uid:
            update_hold(transaction, study_id)
    with database.write(actor) as transaction:
        transaction.audit(f"operator.{action}", study_id=study_id, image_id=image_id, destination=destination)
        return _ACTIONS[action](_Operation(transaction, settings, study_id, image_id, destination))


class _Operation:
    def __init__(
        self,
        transaction: Transaction,
        settings: Settings,
        study_id: int,
        image_id: int | None,
        destination: str | None,
    ) -> None:
        self.transaction, self.settings = transaction, settings
        self.study_id, self.image_id, self.destination = study_id, image_id, destination
        connection = transaction.connection
        all_jobs = load(connection, Job, JOB_ROWS.where(images.c.study_id == study_id))
        sent = load(connection, Delivery, DELIVERY_ROWS.where(results.c.study_id == study_id))
        self.jobs = [] if destination else [job for job in all_jobs if image_id in (None, job.image_id)]
        self.deliveries = [
            each
            for each in sent
            if image_id in (None, each.image_id) and destination in (None, each.destination)
        ]

    def retry(self) -> str:
        copies = select(images.c.id).join(jobs).where(images.c.study_id == self.study_id, IS_REPLACED)
        replaced = set(self.transaction.connection.scalars(copies))
        failed = queue_again(
            self.transaction,
            [job for job in self.jobs if job.status == Status.FAILED and job.image_id not in replaced],
        )
        waiting = [row for row in self.deliveries if row.status in OUTSTANDING]
        send_again(self.transaction, [row for row in waiting if row.status == DeliveryStatus.REFUSED])
        study = load_study(self.transaction.connection, self.study_id)
        if study.report_error and study.report_due_at:
            self.transaction.update(studies, self.study_id, report_due_at=self.transaction.now)
            self.transaction.wake(Topic.REPORTS)
        elif not failed and not waiting:
            raise NothingToDoError("There is no failed image that is still stored, and no result is waiting")
        return f"Trying again: {counted(failed, 'image')}, {counted(len(waiting), 'result')}."

    def reanalyze(self) -> str:
        count = queue_again(
            self.transaction, [job for job in self.jobs if job.is_current and job.is_mammogram]
        )
        if not count:
            raise NothingToDoError("There is no finished mammogram that is still stored")
        renewed = {None, *(job.image_id for job in self.jobs if job.is_current and not job.purged_at)}
        for delivery in self.deliveries:
            if (
                delivery.is_file_lost
                and delivery.image_id in renewed
                and delivery.kind is not NoteKind.REJECTION
            ):
                why = "Its file is lost, and a new analysis takes its place"
                move_delivery(self.transaction, delivery, DeliveryStatus.CANCELLED, why)
        alike = rows_sharing_uid(self.transaction.connection, self.study_id)
        is_stopped = any(study.held_since or study.withdrawn_at for study in alike)
        then = (
            "the study is held or withdrawn, so nothing is sent" if is_stopped else "a new report will follow"
        )
        return f"Queued {counted(count, 'image')} for analysis; {then}."

    def resend(self) -> str:
        sent = send_latest(
            self.transaction,
            self.settings,
            self.study_id,
            image_id=self.image_id,
            destination=self.destination,
        )
        return f"Sending {counted(sent, 'result')} again."

    def cancel(self) -> str:
        open_jobs = [job for job in self.jobs if job.status in OPEN]
        waiting = [row for row in self.deliveries if row.status in (*OUTSTANDING, DeliveryStatus.HELD)]
        unconfirmed = [row for row in self.deliveries if row.commitment == Commitment.AWAITED]
        if not open_jobs and not waiting and not unconfirmed:
            raise NothingToDoError("No image and no result is waiting")
        for job in open_jobs:
            if job.analysis_id:
                keep_earlier_outcome(self.transaction, self.settings, job)
            else:
                settle(
                    self.transaction,
                    self.settings,
                    job,
                    Finished.without_analysis(Status.SKIPPED, _CANCELLED),
                )
        for delivery in waiting:
            move_delivery(self.transaction, delivery, DeliveryStatus.CANCELLED, _CANCELLED.text)
        for delivery in unconfirmed:
            self.transaction.update(deliveries, delivery.id, commitment=None)
            audit_delivery(self.transaction, delivery, "commitment.cancelled", _CANCELLED.text)
        return f"Cancelled {counted(len(open_jobs), 'image')} and {counted(len(waiting + unconfirmed), 'result')}."


_ACTIONS: dict[Action, Callable[[_Operation], str]] = {
    Action.RETRY: _Operation.retry,
    Action.RESEND: _Operation.resend,
    Action.REANALYZE: _Operation.reanalyze,
    Action.CANCEL: _Operation.cancel,
}
