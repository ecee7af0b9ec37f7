"""Applies incoming rejection notes, whether they come after what they name or before it."""

from sqlalchemy import bindparam, select

from node.dicom.rejection import RejectionNote
from node.flow.correct.recall import recall, stop
from node.flow.correct.review import update_hold
from node.flow.report.completion import schedule_report
from node.records import RecallKind, Rejection
from node.settings.model import Settings
from node.state.database.dossier import load_dossier
from node.state.database.tables import images, rejections, studies
from node.state.database.transaction import Transaction

_NAMING = select(*rejections.c["note_id", "study_uid", "code"]).where(
    rejections.c.sop_instance_uid == bindparam("uid")
)
_COPIES = (
    select(*images.c["id", "study_id", "rejection"], studies.c.study_uid)
    .join_from(images, studies)
    .where(images.c.sop_instance_uid == bindparam("uid"))
)


def apply_note(transaction: Transaction, settings: Settings, note_id: int, note: RejectionNote) -> None:
    rejected: set[int] = set()
    for study_uid, uid in sorted(note.named):
        transaction.insert(
            rejections, note_id=note_id, study_uid=study_uid, sop_instance_uid=uid, code=note.title
        )
        for copy in transaction.execute(_COPIES, {"uid": uid}).all():
            if copy.study_uid == study_uid and copy.rejection in {None, Rejection.QUALITY} - {note.title}:
                _reject(transaction, copy.study_id, copy.id, note_id, note.title)
                rejected.add(copy.id)
    for study_uid in {study_uid for study_uid, _ in note.named if study_uid}:
        if study_id := transaction.connection.scalar(
            select(studies.c.id).where(studies.c.study_uid == study_uid)
        ):
            _take_back(transaction, study_id, rejected, note)
            update_hold(transaction, study_id)
            schedule_report(transaction, study_id, settings.study.quiet_seconds)


def reject_if_named(transaction: Transaction, study_id: int, image_id: int, study_uid: str, uid: str) -> None:
    """For an object that has just arrived."""
    notes = [row for row in transaction.execute(_NAMING, {"uid": uid}) if row.study_uid == study_uid]
    if notes:
        gravest = max(notes, key=lambda row: row.code != Rejection.QUALITY)
        _reject(transaction, study_id, image_id, gravest.note_id, gravest.code)


def _reject(transaction: Transaction, study_id: int, image_id: int, note_id: int, code: str) -> None:
    transaction.update(images, image_id, rejection=code)
    transaction.audit("image.rejected", study_id=study_id, image_id=image_id, by=note_id, code=code)


def _take_back(transaction: Transaction, study_id: int, image_ids: set[int], note: RejectionNote) -> None:
    dossier = load_dossier(transaction.connection, study_id)
    named = {uid for _, uid in note.named}
    recall(
        transaction,
        dossier,
        [result for result in dossier.results if result.sop_instance_uid in named],
        RecallKind.RESULT_REJECTED,
    )
    dossier = load_dossier(transaction.connection, study_id)
    showing = dossier.results_showing(image_ids)
    if note.title is not Rejection.QUALITY:
        recall(transaction, dossier, showing, RecallKind.IMAGE_REJECTED)
        return
    # What was said of a poor picture is not wrong, but need not be sent any more. A new report will follow.
    for delivery in (each for result in showing if result.image_id for each in dossier.deliveries[result.id]):
        stop(transaction, delivery, "Its image was rejected")
