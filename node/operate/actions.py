"""What an operator can do to a study or one of its images. The command line and the console both call this."""

from collections.abc import Callable, Sequence

from node.audit.wording import counted
from node.errors import NodeError
from node.flow.deliver.outbox import queue_deliveries
from node.flow.dispatch.settle import keep_earlier_outcome, settle
from node.records import Action, Commitment, DeliveryStatus, Priority, Reason, ReasonKind, Status
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.rows import (
    DELIVERY_ROWS,
    JOB_ROWS,
    Delivery,
    Job,
    load,
    load_study,
    results_of,
)
from node.state.database.states import OPEN, OUTSTANDING, audit_delivery, move_delivery, move_job
from node.state.database.tables import deliveries, images, results, studies
from node.state.database.transaction import Transaction
from node.state.database.wakeups import Topic
from node.workers.task import Finished

_CANCELLED = Reason(ReasonKind.CANCELLED, "Cancelled by an operator")
_REQUESTED = Reason(ReasonKind.REQUESTED, "Asked for by an operator")


class NothingToDoError(NodeError):
    """Nothing in the study is in a state that the action applies to."""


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
        self.study_id, self.destination = study_id, destination
        connection = transaction.connection
        all_jobs = load(connection, Job, JOB_ROWS.where(images.c.study_id == study_id))
        sent = load(connection, Delivery, DELIVERY_ROWS.where(results.c.study_id == study_id))
        self.all_jobs = [job for job in all_jobs if image_id in (None, job.image_id)]
        self.jobs = [] if destination else self.all_jobs
        self.results = [
            each for each in results_of(connection, study_id) if image_id in (None, each.image_id)
        ]
        self.deliveries = [
            each
            for each in sent
            if image_id in (None, each.image_id) and destination in (None, each.destination)
        ]

    def retry(self) -> str:
        failed = self._queue([job for job in self.jobs if job.status == Status.FAILED])
        waiting = [row for row in self.deliveries if row.status in OUTSTANDING]
        self._send_again([row for row in waiting if row.status == DeliveryStatus.REFUSED])
        study = load_study(self.transaction.connection, self.study_id)
        if study.report_error and study.report_due_at:
            self.transaction.update(studies, self.study_id, report_due_at=self.transaction.now)
            self.transaction.wake(Topic.REPORTS)
        elif not failed and not waiting:
            raise NothingToDoError("There is no failed image that is still stored, and no result is waiting")
        return f"Trying again: {counted(failed, 'image')}, {counted(len(waiting), 'result')}."

    def reanalyze(self) -> str:
        count = self._queue([job for job in self.jobs if job.is_current and job.is_mammogram])
        if not count:
            raise NothingToDoError("There is no finished mammogram that is still stored")
        return f"Queued {counted(count, 'image')} for analysis; a new report will follow."

    def resend(self) -> str:
        """Sends the latest results, also to a destination that never had them, as after a silent week."""
        if self.settings.silent:
            raise NothingToDoError("The node is in silent mode, and sends nothing")
        # An image's results count only while a report shows that very analysis.
        reports = {row.kind: row for row in self.results if row.image_id is None}
        shown = {job.analysis_id for job in self.all_jobs if job.is_current and not job.for_processing}
        shown.update(*(report.analysis_ids for report in reports.values()))
        latest = [
            *reports.values(),
            *(row for row in self.results if row.image_id and row.analysis_ids[0] in shown),
        ]
        kept = {row.id for row in latest if not row.purged_at}
        again = [row for row in self.deliveries if row.result_id in kept]
        self._send_again([row for row in again if row.status != DeliveryStatus.PENDING])
        routed = {name for job in self.all_jobs for name in job.destinations}
        targets = self.settings.destinations_named([self.destination] if self.destination else routed)
        count = len(again) + sum(
            queue_deliveries(self.transaction, targets, id, Priority.HIGH) for id in sorted(kept)
        )
        if not count:
            raise NothingToDoError(
                "No stored result is of a kind that the destination takes"
                if targets
                else "The study was routed to no destination; name one"
            )
        return f"Sending {counted(count, 'result')} again."

    def cancel(self) -> str:
        open_jobs = [job for job in self.jobs if job.status in OPEN]
        waiting = [row for row in self.deliveries if row.status in OUTSTANDING]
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

    def _queue(self, jobs: Sequence[Job]) -> int:
        ready = [job for job in jobs if job.status not in OPEN and not job.purged_at]
        for job in ready:
            move_job(self.transaction, job, Status.QUEUED, _REQUESTED, crashes=0)
        return len(ready)

    def _send_again(self, rows: Sequence[Delivery]) -> None:
        for delivery in rows:
            move_delivery(
                self.transaction,
                delivery,
                DeliveryStatus.PENDING,
                _REQUESTED.text,
                attempts=0,
                commitment=None,
            )
        self.transaction.wake(Topic.RETRY_NOW)


_ACTIONS: dict[Action, Callable[[_Operation], str]] = {
    Action.RETRY: _Operation.retry,
    Action.RESEND: _Operation.resend,
    Action.REANALYZE: _Operation.reanalyze,
    Action.CANCEL: _Operation.cancel,
}
