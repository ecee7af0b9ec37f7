"""Applies the rules for repeats and conflicts to a finished job, and so decides which copy of an image stands."""

from dataclasses import replace

from sqlalchemy import bindparam, select

from node.analysis.copies import Copy, Relation, is_in_another_patients_study, relation_of
from node.analysis.outcome import Outcome
from node.records import ReasonKind, Status
from node.state.database.rows import Job, load_study
from node.state.database.tables import analyses, images, jobs, studies
from node.state.database.transaction import Transaction

_FIRST_PATIENT = (
    select(studies.c.patient_id)
    .join(images)
    .where(studies.c.study_uid == bindparam("study_uid"), images.c.is_mammogram)
    .order_by(images.c.id + 0)  # or the planner may walk all images in the order of their numbers
    .limit(1)
)
_STANDING_COPY = (
    select(*images.c["id", "study_id", "is_mammogram", "sha256"], *studies.c["study_uid", "patient_id"])
    .add_columns(*analyses.c["status", "pixel_sha256"])
    .join_from(images, jobs)
    .join(studies)
    .join(analyses, analyses.c.id == jobs.c.analysis_id)
    .where(images.c.sop_instance_uid == bindparam("uid"), images.c.id != bindparam("id"), images.c.is_current)
)


def judge_copy(transaction: Transaction, job: Job, outcome: Outcome) -> tuple[Outcome, bool]:
    """Returns the outcome to record, and whether this copy now stands for its UID."""
    study = load_study(transaction.connection, job.study_id)
    copy = Copy(
        study_uid=study.study_uid,
        patient_id=study.patient_id,
        is_mammogram=job.is_mammogram,
        status=outcome.status,
        pixel_sha256=outcome.pixel_sha256,
        file_sha256=job.sha256,
    )
    first = study.study_uid and transaction.connection.scalar(_FIRST_PATIENT, {"study_uid": study.study_uid})
    if is_in_another_patients_study(copy, first):
        return _conflict(outcome, "its study UID first came under another patient ID"), False
    if outcome.findings and not (job.sop_instance_uid and study.study_uid):
        reason = "The header lacks its study or instance UID, so no result could be filed with it"
        outcome = _overruled(outcome, Status.FAILED, ReasonKind.MISSING_UID, reason)
    if not job.sop_instance_uid:
        return outcome, False
    return _against_standing_copy(transaction, job, replace(copy, status=outcome.status), outcome)


def _against_standing_copy(
    transaction: Transaction, job: Job, copy: Copy, outcome: Outcome
) -> tuple[Outcome, bool]:
    other = transaction.execute(_STANDING_COPY, {"uid": job.sop_instance_uid, "id": job.image_id}).first()
    if other is None:
        return outcome, True
    standing = Copy(
        study_uid=other.study_uid,
        patient_id=other.patient_id,
        is_mammogram=other.is_mammogram,
        status=Status(other.status),
        pixel_sha256=other.pixel_sha256,
        file_sha256=other.sha256,
    )
    match relation_of(copy, standing):
        case Relation.REPLACEMENT:
            transaction.update(images, other.id, is_current=False)
            transaction.audit("image.superseded", study_id=other.study_id, image_id=other.id, by=job.image_id)
            return outcome, True
        case Relation.DUPLICATE:
            outcome = _overruled(
                outcome, Status.SKIPPED, ReasonKind.DUPLICATE, f"Duplicate of image {other.id}"
            )
        case Relation.OTHER_STUDY:
            outcome = _conflict(outcome, f"image {other.id} has the same UID under another patient or study")
        case Relation.OTHER_PIXELS:
            outcome = _conflict(
                outcome, f"image {other.id} has the same UID and other pixels, and its result stands"
            )
        case Relation.INCOMPARABLE:
            pass  # its own reason says more
    return outcome, False


def _conflict(outcome: Outcome, why: str) -> Outcome:
    return _overruled(outcome, Status.FAILED, ReasonKind.CONFLICT, f"Conflict: {why}")


def _overruled(outcome: Outcome, status: Status, kind: ReasonKind, reason: str) -> Outcome:
    return outcome.model_copy(
        update={"status": status, "reason": reason, "reason_kind": kind, "findings": None}
    )
