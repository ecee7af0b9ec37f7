"""An operator says whose a held study is."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from node.analysis.labels import changes
from node.audit.wording import counted
from node.errors import NodeError
from node.flow.correct.patients import by_patient, claims, labels_of, names_somebody
from node.flow.correct.recall import recall
from node.flow.correct.review import review_study
from node.flow.correct.succession import correct
from node.flow.report.completion import schedule_report
from node.operate.requests import NothingToDoError, queue_again
from node.records import ReasonKind, RecallKind
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.dossier import Dossier, View, load_dossier
from node.state.database.rows import JOB_ROWS, Job, load
from node.state.database.tables import images
from node.state.database.transaction import Transaction


class WhosePatientError(NodeError):
    """The choice names none of the study's patients, or several."""


@dataclass(frozen=True, kw_only=True)
class Claimant:
    """One of the patients whom a study's images name."""

    image_id: int  # her newest image, by which she is chosen
    study_id: int
    patient_id: str
    issuer: str
    name: str
    birth_date: str
    accession_number: str
    views: list[str]
    is_set_aside: bool
    is_relabelled: bool  # all her images repeat earlier ones, as after a merge


def claimants_of(connection: Connection, study_id: int) -> list[Claimant]:
    """Empty unless the study is held, or was and could be given to another."""
    groups = _groups(load_dossier(connection, study_id))
    return [_claimant(group) for group in groups] if len(groups) > 1 else []


def settle_hold(
    settings: Settings,
    database: Database,
    study_id: int,
    *,
    actor: str,
    image_id: int | None = None,
    patient_id: str | None = None,
) -> str:
    """Gives the study to the patient of an image, or with an ID. With neither, it accepts a change of ID."""
    with database.write(actor) as transaction:
        dossier = load_dossier(transaction.connection, study_id)
        groups = _groups(dossier)
        if len(groups) < 2:
            raise NothingToDoError("The study is not held: all its images name one patient")
        hers = _chosen(groups, image_id, patient_id)
        others = [view for group in groups if group is not hers for view in group if not view.set_aside_at]
        if not others:
            raise NothingToDoError("The study is already this patient's")
        for study in dossier.studies:
            transaction.audit("operator.correct", study_id=study.id, image=hers[-1].id)
        for view in others:
            transaction.update(images, view.id, set_aside_at=transaction.now)
            transaction.audit("image.set_aside", study_id=view.study_id, image_id=view.id)
        wrong = dossier.results_showing([view.id for view in others])
        recalled = recall(transaction, dossier, wrong, RecallKind.OTHER_PATIENT)
        _instate(transaction, dossier, hers)
        review_study(transaction, settings, study_id)
        schedule_report(transaction, study_id, settings.study.quiet_seconds)
    then = "The study stays withdrawn" if dossier.is_withdrawn else "Her results follow"
    return (
        f"The study now belongs to the patient of image {hers[-1].id}: {counted(len(others), 'image')} set aside, "
        f"{counted(recalled, 'result')} recalled. {then}."
    )


def _groups(dossier: Dossier) -> list[list[View]]:
    contending = by_patient(claims(dossier))
    if len(contending) > 1:
        return contending
    set_aside = [view for view in dossier.views if view.set_aside_at and not view.rejection]
    set_aside = [view for view in set_aside if names_somebody(view)]
    return by_patient(sorted([*claims(dossier), *set_aside], key=lambda view: view.id))


def _claimant(group: Sequence[View]) -> Claimant:
    labels = labels_of(newest := group[-1])
    return Claimant(
        image_id=newest.id,
        study_id=newest.study_id,
        patient_id=labels.patient_id,
        issuer=labels.issuer,
        name=labels.name,
        birth_date=labels.birth_date,
        accession_number=labels.accession_number,
        views=[f"{each.side} {each.view}".strip() or "unnamed" for each in map(labels_of, group)],
        is_set_aside=all(view.set_aside_at for view in group),
        is_relabelled=all(view.reason_kind is ReasonKind.OTHER_PATIENT for view in group),
    )


def _chosen(groups: Sequence[list[View]], image_id: int | None, patient_id: str | None) -> list[View]:
    def fits(group: Sequence[View]) -> bool:
        claimant = _claimant(group)
        if image_id is None and patient_id is None:
            return len(groups) == 2 and claimant.is_relabelled and not claimant.is_set_aside
        has_image = image_id is None or any(view.id == image_id for view in group)
        return has_image and patient_id in (None, claimant.patient_id)

    fitting = list(filter(fits, groups))
    if len(fitting) != 1:
        numbers = " or ".join(str(group[-1].id) for group in groups)
        raise WhosePatientError(
            f"The images name {len(groups)} patients. Say whose the study is by one of her images: {numbers}"
        )
    return fitting[0]


def _instate(transaction: Transaction, dossier: Dossier, hers: Sequence[View]) -> None:
    """Her newest copy of each image stands. One that has no results to show is analyzed again."""
    standing = {view.sop_instance_uid: view for view in dossier.views if view.is_current}
    newest = {view.sop_instance_uid: view for view in hers}
    again = []
    for view in hers:
        other = standing.get(view.sop_instance_uid)
        if view is not newest[view.sop_instance_uid] and not view.is_current:
            transaction.update(images, view.id, set_aside_at=transaction.now)
            continue
        if view.set_aside_at:
            transaction.update(images, view.id, set_aside_at=None)
        is_in_conflict = view.reason_kind is ReasonKind.CONFLICT
        if other and other is not view and (not is_in_conflict or other.pixel_sha256 == view.pixel_sha256):
            changed = changes(labels_of(other), labels_of(view))
            correct(transaction, other.study_id, other.id, by=view.id, changed=changed)
            transaction.update(images, view.id, is_current=True)
        if view.set_aside_at or not view.is_current:
            again.append(view.id)
    queue_again(transaction, load(transaction.connection, Job, JOB_ROWS.where(images.c.id.in_(again))))
