"""After any change to a study: holds it or lets it go, and queues the results that may go out."""

from collections.abc import Iterable

from node.flow.correct.patients import claims, is_disputed, labels_of, spokesman
from node.flow.correct.recall import recall
from node.flow.deliver.outbox import queue_deliveries
from node.records import DeliveryStatus, NoteKind, ReasonKind, RecallKind
from node.settings.model import Settings
from node.state.database.dossier import Dossier, View, load_dossier
from node.state.database.rows import Result
from node.state.database.states import OUTSTANDING, move_delivery
from node.state.database.tables import studies
from node.state.database.transaction import Transaction


def review_study(transaction: Transaction, settings: Settings, study_id: int) -> None:
    """It goes by the rows alone, so it can be called at any time, and twice."""
    dossier = update_hold(transaction, study_id)
    if not dossier.is_held:
        _relabel(transaction, dossier)
        # A For Processing image's twin may yet arrive, so the report step decides on that one.
        queue_own_results(transaction, settings, dossier, [v for v in dossier.views if not v.for_processing])


def update_hold(transaction: Transaction, study_id: int) -> Dossier:
    dossier = load_dossier(transaction.connection, study_id)
    if recall(transaction, dossier, _rejected_and_relabelled(dossier), RecallKind.CORRECTED):
        dossier = load_dossier(transaction.connection, study_id)
    is_held = is_disputed(dossier)
    if not is_held and not dossier.is_held:
        return dossier
    for study in dossier.studies:
        if is_held != bool(study.held_since):
            transaction.update(studies, study.id, held_since=transaction.now if is_held else None)
            transaction.audit("study.held" if is_held else "study.released", study_id=study.id)
    for delivery in (delivery for each in dossier.deliveries.values() for delivery in each):
        if is_held and delivery.status in OUTSTANDING and delivery.kind is not NoteKind.REJECTION:
            move_delivery(transaction, delivery, DeliveryStatus.HELD, "The study is held")
        elif not is_held and delivery.status is DeliveryStatus.HELD:
            move_delivery(transaction, delivery, DeliveryStatus.PENDING, "The study is no longer held")
    if is_held:
        dossier = load_dossier(transaction.connection, study_id)
        recall(transaction, dossier, _falsely_clear(dossier), RecallKind.FALSELY_CLEAR)
    return load_dossier(transaction.connection, study_id)


def queue_own_results(
    transaction: Transaction, settings: Settings, dossier: Dossier, views: Iterable[View]
) -> None:
    if dossier.is_held or dossier.is_withdrawn:
        return
    audience = settings.destinations_named(dossier.audience)
    for view in (each for each in views if each.stands):
        for result in dossier.newest_results_of(view):
            allowed = (each for each in audience if view.may_go_to(each.name) and result.kind in each.kinds)
            if unserved := [each for each in allowed if not dossier.delivery_of(result, each.name)]:
                queue_deliveries(transaction, unserved, result.id, view.priority)


def _rejected_and_relabelled(dossier: Dossier) -> list[Result]:
    """A rejected image holds no study, so no operator would ever take its results from the former patient."""
    rivals = (
        view for view in dossier.views if view.reason_kind is ReasonKind.OTHER_PATIENT and view.rejection
    )
    uids = {view.sop_instance_uid for view in rivals if not view.set_aside_at}
    return dossier.results_showing([view.id for view in dossier.views if view.sop_instance_uid in uids])


def _falsely_clear(dossier: Dossier) -> list[Result]:
    """A report without a mark cannot wait for an operator while a view that it lacks may have one."""
    uids = {view.id: view.sop_instance_uid for view in dossier.views}
    not_clear = {
        view.sop_instance_uid
        for view in claims(dossier)
        if view.marks != 0 and not view.for_processing and view.reason_kind is not ReasonKind.OTHER_PATIENT
    }
    return [
        report
        for report in dossier.reports
        if not any(dossier.analyses[each].marks for each in report.analysis_ids)
        and not_clear - {uids.get(each) for each in dossier.images_in(report)}
    ]


def _relabel(transaction: Transaction, dossier: Dossier) -> None:
    """Searches find a study under the values that its reports bear."""
    for study in dossier.studies:
        if standing := [view for view in dossier.views if view.stands and view.study_id == study.id]:
            labels = labels_of(spokesman(dossier, standing))
            values = {"patient_name": labels.name, "accession_number": labels.accession_number}
            if new := {
                name: value for name, value in values.items() if value not in ("", getattr(study, name))
            }:
                transaction.update(studies, study.id, **new)
