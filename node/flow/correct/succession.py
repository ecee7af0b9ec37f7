"""One copy of an image takes another's place."""

from collections.abc import Iterable, Sequence

from sqlalchemy import exists, update

from node.flow.correct.recall import recall
from node.flow.correct.routes import hand_on_route
from node.records import Reason, ReasonKind, RecallKind, Status
from node.state.database.console_tables import decisions
from node.state.database.dossier import load_dossier
from node.state.database.rows import JOB_ROWS, Job, load
from node.state.database.states import move_job
from node.state.database.tables import images, jobs
from node.state.database.transaction import Transaction

_RIVAL_REJECTED = Reason(ReasonKind.REQUESTED, "Its copy in another study was rejected")
_standing = images.alias()
_FREED = JOB_ROWS.where(
    jobs.c.reason_kind == ReasonKind.CONFLICT,
    images.c.rejection.is_(None),
    images.c.purged_at.is_(None),
    exists().where(
        _standing.c.sop_instance_uid == images.c.sop_instance_uid,
        _standing.c.is_current,
        _standing.c.rejection.is_not(None),
    ),
)


def supersede(transaction: Transaction, study_id: int, image_id: int, *, by: int) -> None:
    """For a copy of which nothing wrong was said."""
    transaction.update(images, image_id, is_current=False)
    transaction.audit("image.superseded", study_id=study_id, image_id=image_id, by=by)
    hand_on_route(transaction, from_id=image_id, to_id=by)


def correct(
    transaction: Transaction, study_id: int, image_id: int, *, by: int, changed: Sequence[str]
) -> None:
    """Recalls all that shows the old copy. The pixels are the same, so readers' decisions move to the new one."""
    transaction.update(images, image_id, is_current=False)
    transaction.audit("image.corrected", study_id=study_id, image_id=image_id, by=by, changed=changed)
    hand_on_route(transaction, from_id=image_id, to_id=by)
    was_analyzed = update(jobs).where(jobs.c.image_id == image_id, jobs.c.status == Status.ANALYZED)
    transaction.execute(
        was_analyzed, {"reason": f"Corrected by image {by}"}
    )  # or lists would show it as valid
    transaction.execute(update(decisions).where(decisions.c.image_id == image_id), {"image_id": by})
    dossier = load_dossier(transaction.connection, study_id)
    recall(transaction, dossier, dossier.results_showing([image_id]), RecallKind.CORRECTED)


def reopen_conflicts(transaction: Transaction, rejected_uids: Iterable[str]) -> None:
    """An image may come in its right study before the note that takes it out of the wrong one."""
    for uid in sorted(rejected_uids):
        for job in load(transaction.connection, Job, _FREED.where(images.c.sop_instance_uid == uid)):
            move_job(transaction, job, Status.QUEUED, _RIVAL_REJECTED, crashes=0)
