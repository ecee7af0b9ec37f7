"""Applies the rules for repeats, corrections and conflicts to a finished job, and so decides which copy stands."""

from dataclasses import replace
from typing import Any

from sqlalchemy import Row, bindparam, exists, select

from node.analysis.copies import Copy, Relation, relation_of
from node.analysis.labels import Labels, changes, labels_in
from node.analysis.outcome import Outcome
from node.flow.correct.patients import agrees, claims
from node.flow.correct.routes import hand_on_route
from node.flow.correct.succession import correct, supersede
from node.records import ReasonKind, Status
from node.settings.model import Settings
from node.state.database.dossier import load_dossier
from node.state.database.rows import Job
from node.state.database.tables import analyses, headers, images, jobs, studies
from node.state.database.transaction import Transaction

_IMAGES = (
    select(*images.c["id", "study_id", "is_mammogram", "is_current", "sha256"], studies.c.study_uid)
    .add_columns(*images.c["rejection", "set_aside_at", "purged_at"], headers.c.header)
    .add_columns(*analyses.c["outcome", "reason_kind"])
    .join_from(images, jobs)
    .join(studies)
    .outerjoin(headers, headers.c.image_id == images.c.id)
    .outerjoin(analyses, analyses.c.id == jobs.c.analysis_id)
)
_OWN = _IMAGES.where(images.c.id == bindparam("id"))
_ever = analyses.alias()
_OTHERS = _IMAGES.where(
    images.c.sop_instance_uid == bindparam("uid"),
    images.c.id != bindparam("id"),
    # Not by its latest outcome: a copy that was corrected during its re-analysis ends as a duplicate.
    exists().where(
        _ever.c.image_id == images.c.id, _ever.c.reason_kind.is_distinct_from(ReasonKind.DUPLICATE)
    ),
)


def judge_copy(
    transaction: Transaction, settings: Settings, job: Job, outcome: Outcome
) -> tuple[Outcome, bool]:
    """Returns the outcome to record, and whether this copy now stands for its UID."""
    own = transaction.execute(_OWN, {"id": job.image_id}).one()
    if outcome.findings and not (job.sop_instance_uid and own.study_uid):
        reason = "The header lacks its study or instance UID, so no result could be filed with it"
        outcome = _overruled(outcome, Status.FAILED, ReasonKind.MISSING_UID, reason)
    if not job.sop_instance_uid:
        return outcome, False
    others = transaction.execute(_OTHERS, {"uid": job.sop_instance_uid, "id": job.image_id}).all()
    if (other := next((each for each in others if each.is_current), None)) is None:
        return outcome, True
    new, standing = _copy(own, outcome), _copy(other)
    changed = changes(standing.labels, new.labels)
    seen = [_copy(each).labels for each in others if _has_had_its_turn(each, other, own)]
    # An old copy that is analyzed again is still old.
    relation = relation_of(new, standing, [*seen, new.labels] if own.id < other.id else seen)
    if relation is Relation.OTHER_PATIENT and _needs_no_operator(
        transaction, settings, job, new.labels, other
    ):
        relation = Relation.CORRECTION
    if relation is Relation.OTHER_STUDY and other.rejection and not own.rejection:
        # It was taken out of the wrong study, and comes in the right one. A note on quality has recalled nothing.
        was_mislabelled = changed and new.pixel_sha256 and new.pixel_sha256 == standing.pixel_sha256
        relation = Relation.CORRECTION if was_mislabelled else Relation.REPLACEMENT
    match relation:
        case Relation.REPLACEMENT:
            supersede(transaction, other.study_id, other.id, by=own.id)
        case Relation.CORRECTION:
            correct(transaction, other.study_id, other.id, by=own.id, changed=changed)
        case Relation.DUPLICATE | Relation.OUTDATED:
            hand_on_route(transaction, from_id=own.id, to_id=other.id)
            return _turned_down(outcome, relation, other.id), False
        case _:
            return _turned_down(outcome, relation, other.id), False
    return outcome, True


def _copy(row: Row[Any], outcome: Outcome | None = None) -> Copy:
    kind = outcome.reason_kind if outcome else row.reason_kind
    outcome = outcome or Outcome.model_validate_json(row.outcome)
    return Copy(
        study_uid=row.study_uid,
        labels=replace(labels_in(row.header, is_purged=bool(row.purged_at)), spacing=outcome.spacing_mm),
        is_mammogram=row.is_mammogram,
        status=outcome.status,
        pixel_sha256=outcome.pixel_sha256,
        is_unreadable=kind == ReasonKind.UNREADABLE,
        file_sha256=row.sha256,
    )


def _has_had_its_turn(copy: Row[Any], standing: Row[Any], new: Row[Any]) -> bool:
    """Whether its labels once stood, await an operator, or were turned down by one."""
    if copy.id > new.id or copy.is_current or copy.reason_kind == ReasonKind.CONFLICT:
        return False
    return bool(copy.id < standing.id or copy.set_aside_at or copy.reason_kind == ReasonKind.OTHER_PATIENT)


def _needs_no_operator(
    transaction: Transaction, settings: Settings, job: Job, labels: Labels, standing: Row[Any]
) -> bool:
    """The sender is trusted with it, or an operator has already given the study to this patient."""
    if any(each.ae_title == job.sender and each.may_change_patient for each in settings.senders):
        return True
    owners = claims(load_dossier(transaction.connection, job.study_id))
    return bool(standing.set_aside_at and owners) and agrees(labels, owners)


def _turned_down(outcome: Outcome, relation: Relation, standing_id: int) -> Outcome:
    image, conflict = f"image {standing_id}", (Status.FAILED, ReasonKind.CONFLICT)
    duplicate = (Status.SKIPPED, ReasonKind.DUPLICATE)
    verdicts = {
        Relation.DUPLICATE: (*duplicate, f"Duplicate of {image}"),
        Relation.OUTDATED: (*duplicate, f"Duplicate of an earlier copy; the labels of {image} stand"),
        Relation.OTHER_PATIENT: (
            Status.SKIPPED,
            ReasonKind.OTHER_PATIENT,
            f"It repeats {image} under another patient ID",
        ),
        Relation.OTHER_STUDY: (
            *conflict,
            f"Conflict: {image} has the same UID under another patient or study",
        ),
        Relation.OTHER_PIXELS: (
            *conflict,
            f"Conflict: {image} has the same UID and other pixels, and its result stands",
        ),
    }
    # One that cannot be compared has a reason of its own, which says more.
    return _overruled(outcome, *verdicts[relation]) if relation in verdicts else outcome


def _overruled(outcome: Outcome, status: Status, kind: ReasonKind, reason: str) -> Outcome:
    return outcome.model_copy(
        update={"status": status, "reason": reason, "reason_kind": kind, "findings": None}
    )
