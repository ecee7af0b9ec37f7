"""Records an image's one outcome, with its results and their deliveries."""

from typing import Any

from sqlalchemy import select

from node.analysis.outcome import Outcome
from node.flow.correct.review import review_study
from node.flow.deliver.outbox import add_result
from node.flow.dispatch.conflicts import judge_copy
from node.flow.dispatch.daily_marks import count_marks
from node.flow.report.completion import schedule_report
from node.records import Reason, ReasonKind
from node.settings.model import Settings
from node.state.database.rows import Job, load_study
from node.state.database.states import move_job
from node.state.database.tables import analyses, images
from node.state.database.transaction import Transaction
from node.workers.task import Finished


def settle(transaction: Transaction, settings: Settings, job: Job, finished: Finished) -> None:
    outcome, stands = judge_copy(transaction, settings, job, finished.outcome)
    if outcome.marks is not None:
        count_marks(transaction, job.sop_instance_uid, job.unit, outcome.marks)
    analysis_id = transaction.insert(
        analyses,
        image_id=job.image_id,
        finished_at=transaction.now,
        status=outcome.status,
        reason_kind=outcome.reason_kind,
        marks=outcome.marks,
        unsearched_share=_unsearched_share(outcome),
        seconds=finished.seconds,
        pixel_sha256=outcome.pixel_sha256,
        outcome=outcome.model_dump_json(),
    )
    _end_job(transaction, job, outcome, analysis_id)
    if stands != job.is_current:
        transaction.update(images, job.image_id, is_current=stands)
    for result in finished.results if outcome is finished.outcome else ():  # none of one that was overruled
        add_result(transaction, result, job.study_id, [analysis_id], image_id=job.image_id)
    if job.is_mammogram and load_study(transaction.connection, job.study_id).study_uid:
        review_study(transaction, settings, job.study_id)
    schedule_report(transaction, job.study_id, settings.study.quiet_seconds)


def keep_earlier_outcome(transaction: Transaction, settings: Settings, job: Job) -> None:
    """Ends a repeated analysis as if it had never been asked for."""
    earlier = transaction.execute(select(analyses).where(analyses.c.id == job.analysis_id)).one()
    kind = earlier.reason_kind and ReasonKind(earlier.reason_kind)
    outcome = Outcome.model_validate_json(earlier.outcome).model_copy(update={"reason_kind": kind})
    _end_job(transaction, job, outcome, earlier.id, kept=True)
    schedule_report(transaction, job.study_id, settings.study.quiet_seconds)


def _unsearched_share(outcome: Outcome) -> float | None:
    return outcome.findings.unsearched.share if outcome.findings and outcome.findings.unsearched else None


def _end_job(transaction: Transaction, job: Job, outcome: Outcome, analysis_id: int, **more: Any) -> None:
    provenance = outcome.model_dump(exclude={"status", "reason", "findings"}, exclude_defaults=True)
    detail = {"analysis_id": analysis_id, "marks": outcome.marks, **provenance, **more}
    if (share := _unsearched_share(outcome)) is not None:
        detail["unsearched_share"] = share
    reason = None
    if outcome.reason is not None:
        assert outcome.reason_kind, "a reason on record needs its kind"
        reason = Reason(outcome.reason_kind, outcome.reason)
    move_job(transaction, job, outcome.status, reason, detail=detail, analysis_id=analysis_id)
