"""Has the workers write the reports of complete studies, and commits them with their deliveries."""

import logging
from concurrent.futures import Future
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection, func, select

from node.errors import NodeError
from node.flow.correct.notes import send_notes
from node.flow.correct.review import queue_own_results, update_hold
from node.flow.deliver.outbox import add_result, queue_deliveries
from node.flow.report.completion import complete_studies
from node.flow.report.plan import ReportPlan, plan_reports
from node.flow.report.summary import summary_of
from node.flow.steps import IDLE_SECONDS, Step
from node.settings.model import Settings
from node.state.database.base import OUTAGES, Database
from node.state.database.rows import load_study
from node.state.database.tables import studies
from node.state.database.transaction import Transaction, utc_now
from node.state.store.base import Store
from node.workers.base import Workers
from node.workers.task import StoredResult, write_stored_report

log = logging.getLogger("mammonode")

_STUDIES_AT_ONCE = 16


class Reporter(Step):
    name = "reporter"

    def __init__(self, settings: Settings, database: Database, store: Store, workers: Workers) -> None:
        super().__init__()
        self._settings, self._database, self._store, self._workers = settings, database, store, workers
        self._writing: dict[int, tuple[ReportPlan, list[Future[StoredResult]]]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._writing)

    def work(self) -> float:
        self._commit_written()
        send_notes(self._database, self._store)
        now = utc_now()
        with self._database.read() as connection:
            due = (
                []
                if self.stopping or not self._workers.slots
                else complete_studies(connection, now, _STUDIES_AT_ONCE)
            )
            plans = [self._plan(connection, study) for study in due if study not in self._writing]
            soonest = connection.scalar(
                select(func.min(studies.c.report_due_at)).where(studies.c.report_due_at > now)
            )
            waiting = connection.scalar(select(studies.c.id).where(studies.c.report_due_at <= now).limit(1))
        for plan, error in plans:
            self._submit(plan, error)
        pause = 1 if waiting else IDLE_SECONDS  # a dead receiver's hold runs out with no wake-up
        return min(pause, (soonest - now).total_seconds()) if soonest else pause

    def _plan(self, connection: Connection, study_id: int) -> tuple[ReportPlan, Exception | None]:
        try:
            plan = plan_reports(connection, self._settings, study_id)
            return replace(plan, score=summary_of(connection, study_id).score), None
        except OUTAGES:
            raise
        except Exception as error:  # a damaged row fails its own study, and no other
            return ReportPlan(study_id=study_id, due_at=load_study(connection, study_id).report_due_at), error

    def _submit(self, plan: ReportPlan, error: Exception | None) -> None:
        futures = [
            self._workers.submit(write_stored_report, self._store, each.report) for each in plan.missing
        ]
        if error:
            futures.append(Future())
            futures[-1].set_exception(error)
        self._writing[plan.study_id] = (plan, futures)
        for future in futures:
            future.add_done_callback(lambda _: self.wake.set())
        if not futures:
            self.wake.set()

    def _commit_written(self) -> None:
        written = [entry for entry in self._writing.values() if all(future.done() for future in entry[1])]
        if written:
            with self._database.write() as transaction:
                void = [futures for plan, futures in written if not self._commit(transaction, plan, futures)]
            for plan, _ in written:
                del self._writing[plan.study_id]
            for future in (each for futures in void for each in futures if not each.exception()):
                self._store.delete(future.result().file_key)  # its patient may have been erased

    def _commit(
        self, transaction: Transaction, plan: ReportPlan, futures: list[Future[StoredResult]]
    ) -> bool:
        study = load_study(transaction.connection, plan.study_id)
        if study.report_due_at != plan.due_at:
            return False  # more has arrived meanwhile, and a fuller report will follow
        if study.study_uid:
            queue_own_results(transaction, self._settings, update_hold(transaction, study.id), plan.shown)
        outgoing = [(report.id, [destination]) for report, destination in plan.ready]
        for missing, future in zip(plan.missing, futures, strict=False):
            if not future.exception():
                report = future.result()
                outgoing.append(
                    (
                        add_result(transaction, report, study.id, **vars(missing.contents)),
                        missing.destinations,
                    )
                )
                if not missing.destinations and missing is plan.missing[0]:
                    folder = self._store.locate(report.file_key.rpartition("/")[0])
                    log.info("Study %d has no destination; its results are kept in %s", study.id, folder)
        for result_id, names in outgoing:
            queue_deliveries(transaction, self._settings.destinations_named(names), result_id, plan.priority)
        cause = next((_cause(error) for future in futures if (error := future.exception())), None)
        if cause and cause != study.report_error:
            log.error("A report of study %d cannot be written yet: %s", study.id, cause)
            transaction.audit("report.failed", study_id=study.id, reason=cause)
        retry_at = transaction.now + timedelta(seconds=30 if cause == study.report_error else 2)
        transaction.update(
            studies, study.id, report_due_at=retry_at if cause else None, report_error=cause, score=plan.score
        )
        return True


def _cause(error: BaseException) -> str:
    """Another error's text may quote the header."""
    return (
        str(error)
        if isinstance(error, NodeError)
        else getattr(error, "strerror", None) or type(error).__name__
    )
