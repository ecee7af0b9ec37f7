"""Decides which copy of an image stands, so that nothing is doubled, merged or silently overwritten."""

from typing import Any

from sqlalchemy import Row, bindparam, exists, select

from node.analysis.outcome import Outcome
from node.records import Status
from node.state.database.tables import analyses, images, jobs, studies
from node.state.database.transaction import Transaction

CONFLICT = "Conflict:"  # starts the reason

_own = studies.alias()
_RIVAL_PATIENT = select(studies.c.id).where(
    _own.c.id == bindparam("study_id"),
    _own.c.study_uid != "",
    studies.c.study_uid == _own.c.study_uid,
    studies.c.id != _own.c.id,
    exists().where(
        images.c.study_id == studies.c.id, images.c.is_mammogram, images.c.id < bindparam("first")
    ),
)
_FIRST_MAMMOGRAM = select(images.c.id).where(
    images.c.study_id == bindparam("study_id"), images.c.is_mammogram
)
_COPIES = (
    select(images.c.id, images.c.study_id, images.c.sha256, images.c.is_current, analyses.c.status)
    .add_columns(analyses.c.pixel_sha256)
    .join_from(images, jobs)
    .join(analyses, analyses.c.id == jobs.c.analysis_id)
    .where(images.c.sop_instance_uid == bindparam("uid"), images.c.id != bindparam("id"), images.c.is_current)
)


def verdict(transaction: Transaction, job: Row[Any], outcome: Outcome) -> tuple[Outcome, bool]:
    """Returns the outcome to record, and whether this copy now stands for its UID."""
    if job.is_mammogram and _study_belongs_to_another_patient(transaction, job):
        return _overruled(
            outcome, Status.FAILED, f"{CONFLICT} its study UID first came under another patient ID"
        ), False
    if outcome.findings and not (job.sop_instance_uid and _is_filed(transaction, job.study_id)):
        reason = "The header lacks its study or instance UID, so no result could be filed with it"
        outcome = _overruled(outcome, Status.FAILED, reason)
    if not job.sop_instance_uid:
        return outcome, False
    other = transaction.execute(_COPIES, {"uid": job.sop_instance_uid, "id": job.image_id}).first()
    if other is None:
        return outcome, True
    if other.study_id != job.study_id and _is_filed(transaction, other.study_id):
        reason = f"{CONFLICT} image {other.id} has the same UID under another patient or study"
        return _overruled(outcome, Status.FAILED, reason), False
    if outcome.status is Status.ANALYZED and other.status != Status.ANALYZED:
        # A good copy mends a damaged or declined one, from which no mark has gone out.
        transaction.update(images, other.id, is_current=False)
        transaction.audit("image.superseded", study_id=other.study_id, image_id=other.id, by=job.image_id)
        return outcome, True
    hashes = (outcome.pixel_sha256, other.pixel_sha256)
    if job.sha256 == other.sha256 or (hashes[0] == hashes[1] and (hashes[0] or not job.is_mammogram)):
        return _overruled(outcome, Status.SKIPPED, f"Duplicate of image {other.id}"), False
    if outcome.status is not Status.ANALYZED and not all(hashes):
        return outcome, False  # nothing to compare; its own reason says more
    reason = f"{CONFLICT} image {other.id} has the same UID and other pixels, and its result stands"
    return _overruled(outcome, Status.FAILED, reason), False


def _study_belongs_to_another_patient(transaction: Transaction, job: Row[Any]) -> bool:
    first = min(transaction.execute(_FIRST_MAMMOGRAM, {"study_id": job.study_id}).scalars())
    return transaction.execute(_RIVAL_PATIENT, {"study_id": job.study_id, "first": first}).first() is not None


def _is_filed(transaction: Transaction, study_id: int) -> bool:
    """An object whose header could not be read belongs to no study."""
    return bool(transaction.connection.scalar(select(studies.c.study_uid).where(studies.c.id == study_id)))


def _overruled(outcome: Outcome, status: Status, reason: str) -> Outcome:
    return outcome.model_copy(update={"status": status, "reason": reason, "findings": None})
