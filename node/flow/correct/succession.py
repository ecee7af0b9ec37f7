"""One copy of an image takes another's place."""

from collections.abc import Sequence

from sqlalchemy import update

from node.flow.correct.recall import recall
from node.records import RecallKind, Status
from node.state.database.console_tables import decisions
from node.state.database.dossier import load_dossier
from node.state.database.tables import images, jobs
from node.state.database.transaction import Transaction


def supersede(transaction: Transaction, study_id: int, image_id: int, *, by: int) -> None:
    """For a copy of which nothing wrong was said."""
    transaction.update(images, image_id, is_current=False)
    transaction.audit("image.superseded", study_id=study_id, image_id=image_id, by=by)


def correct(
    transaction: Transaction, study_id: int, image_id: int, *, by: int, changed: Sequence[str]
) -> None:
    """Recalls all that shows the old copy. The pixels are the same, so readers' decisions move to the new one."""
    transaction.update(images, image_id, is_current=False)
    transaction.audit("image.corrected", study_id=study_id, image_id=image_id, by=by, changed=changed)
    was_analyzed = update(jobs).where(jobs.c.image_id == image_id, jobs.c.status == Status.ANALYZED)
    transaction.execute(
        was_analyzed, {"reason": f"Corrected by image {by}"}
    )  # or lists would show it as valid
    transaction.execute(update(decisions).where(decisions.c.image_id == image_id), {"image_id": by})
    dossier = load_dossier(transaction.connection, study_id)
    recall(transaction, dossier, dossier.results_showing([image_id]), RecallKind.CORRECTED)
