"""Empties a patient's rows. They stay, so that counts add up and no number in the log comes to mean another."""

from sqlalchemy import delete, select

from node.analysis.outcome import Outcome
from node.flow.correct.recall import stop
from node.operate.erase.scope import Scope
from node.operate.erase.stand_ins import put_in_place
from node.records import Reason, ReasonKind, Status
from node.state.database.console_tables import decisions
from node.state.database.rows import DELIVERY_ROWS, JOB_ROWS, Delivery, Job, load
from node.state.database.states import OPEN, move_job
from node.state.database.tables import (
    analyses,
    deliveries,
    headers,
    images,
    jobs,
    pulls,
    recalls,
    rejections,
    results,
    studies,
    transfers,
)
from node.state.database.transaction import Transaction

_ERASED = Reason(ReasonKind.ERASED, "The patient was erased")
_NO_FILE = {"file_key": "", "sha256": "", "size": 0, "series_uid": ""}


def empty_rows(transaction: Transaction, scope: Scope) -> None:
    _empty_results(transaction, scope)
    _empty_images(transaction, scope)
    for stand_in in scope.stand_ins:
        put_in_place(transaction, stand_in)
    uids = {each.study_uid for each in scope.objects}
    for table in (pulls, transfers):
        transaction.execute(delete(table).where(table.c.study_uid.in_(uids)))
    for study_id in scope.study_ids:
        transaction.update(
            studies, study_id, patient_name="", accession_number="", score=None, report_due_at=None
        )
    for study_id in scope.whole_studies:
        # A study's UID and patient ID are unique together.
        key = {"study_uid": "", "patient_id": f"(erased {study_id})"}
        blank = {"study_date": "", "report_error": None, "held_since": None, "withdrawn_at": None}
        transaction.update(studies, study_id, erased_at=transaction.now, **key, **blank)


def _empty_results(transaction: Transaction, scope: Scope) -> None:
    numbers = [each.id for each in scope.results]
    sent = load(transaction.connection, Delivery, DELIVERY_ROWS.where(results.c.id.in_(numbers)))
    for delivery in sent:
        stop(transaction, delivery, _ERASED.text)
        transaction.update(deliveries, delivery.id, answer=None, commitment_uid=None)
    transaction.execute(delete(recalls).where(recalls.c.delivery_id.in_([each.id for each in sent])))
    for result in scope.results:
        transaction.update(
            results,
            result.id,
            sop_instance_uid=f"(erased {result.id})",
            purged_at=result.purged_at or transaction.now,
            recalled_at=result.recalled_at or transaction.now,  # so that nothing sends or cites it
            **_NO_FILE,
        )


def _empty_images(transaction: Transaction, scope: Scope) -> None:
    hers = [*scope.image_ids, *scope.old_stand_ins]
    for job in load(transaction.connection, Job, JOB_ROWS.where(images.c.id.in_(hers))):
        if job.status in OPEN:
            move_job(transaction, job, Status.SKIPPED, _ERASED)
        transaction.update(jobs, job.image_id, reason=_ERASED.text, reason_kind=_ERASED.kind)
        transaction.update(
            images,
            job.image_id,
            **dict.fromkeys(("sop_instance_uid", "side", "view"), ""),
            **dict.fromkeys(("is_current", "is_mammogram"), False),
            **dict.fromkeys(("rejection", "set_aside_at")),
            purged_at=job.purged_at or transaction.now,
            **_NO_FILE,
        )
    outcomes = select(*analyses.c["id", "status"]).where(analyses.c.image_id.in_(hers))
    for number, status in transaction.execute(outcomes).all():
        outcome = Outcome(status=status, reason=_ERASED.text).model_dump_json()
        transaction.update(
            analyses,
            number,
            outcome=outcome,
            reason_kind=_ERASED.kind,
            marks=None,
            unsearched_share=None,
            pixel_sha256=None,
        )
    for column in (headers.c.image_id, decisions.c.image_id, rejections.c.note_id):
        transaction.execute(delete(column.table).where(column.in_(hers)))
    uids = [each.sop_instance_uid for each in scope.objects if each.is_current]
    transaction.execute(delete(rejections).where(rejections.c.sop_instance_uid.in_(uids)))
