"""An operator recalls a study's results, takes that back, or says that recalled ones are gone from a destination."""

from collections.abc import Collection

from node.audit.attention import removals
from node.audit.wording import counted
from node.flow.correct.recall import recall
from node.flow.correct.review import review_study
from node.flow.report.completion import schedule_report
from node.operate.requests import NothingToDoError, queue_again
from node.records import RecallKind
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.dossier import load_dossier
from node.state.database.rows import JOB_ROWS, Job, load
from node.state.database.tables import images, recalls, studies

MAX_REASON_LENGTH = 500


def withdraw_study(database: Database, study_id: int, *, actor: str, reason: str = "") -> str:
    with database.write(actor) as transaction:
        dossier = load_dossier(transaction.connection, study_id)
        if not dossier.studies[0].study_uid:
            raise NothingToDoError("The study has no UID, and so no results")
        if dossier.is_withdrawn:
            raise NothingToDoError("The study is already withdrawn")
        for study in dossier.studies:
            transaction.update(
                studies, study.id, withdrawn_at=transaction.now, report_due_at=None, report_error=None
            )
            transaction.audit("operator.withdraw", study_id=study.id, reason=reason[:MAX_REASON_LENGTH])
        count = recall(transaction, dossier, dossier.results, RecallKind.WITHDRAWN)
    return f"Recalled {counted(count, 'result')}. Nothing more is sent for this study."


def reinstate_study(settings: Settings, database: Database, study_id: int, *, actor: str) -> str:
    """What was recalled stays so: an archive that applied the note would refuse those UIDs."""
    with database.write(actor) as transaction:
        dossier = load_dossier(transaction.connection, study_id)
        if not dossier.is_withdrawn:
            raise NothingToDoError("The study is not withdrawn")
        for study in dossier.studies:
            transaction.update(studies, study.id, withdrawn_at=None)
            transaction.audit("operator.reinstate", study_id=study.id)
        bare = [view.id for view in dossier.views if view.stands and not dossier.newest_results_of(view)]
        count = queue_again(
            transaction, load(transaction.connection, Job, JOB_ROWS.where(images.c.id.in_(bare)))
        )
        review_study(transaction, settings, study_id)
        schedule_report(transaction, study_id, settings.study.quiet_seconds)
    return f"The study is no longer withdrawn. Queued {counted(count, 'image')} for analysis."


def confirm_removed(settings: Settings, database: Database, ids: Collection[int], *, actor: str) -> str:
    """By their numbers, so that one recalled since the operator read the list stays on it."""
    with database.write(actor) as transaction:
        if not (done := removals(transaction.connection, settings, ids=ids)):
            raise NothingToDoError("None of these is on the list of results to remove")
        for each in done:
            transaction.update(recalls, each.id, removed_at=transaction.now)
            transaction.audit(
                "operator.removed",
                study_id=each.study_id,
                destination=each.destination,
                kind=each.kind,
                result_uid=each.sop_instance_uid,
            )
    return f"Took {counted(len(done), 'result')} off the list."
