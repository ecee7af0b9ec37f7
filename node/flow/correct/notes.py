"""Writes a rejection note for each destination that may have recalled results, and queues it."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select, update

from node.analysis.results.classes import RECALL_REASONS, ResultReference
from node.analysis.results.rejection_note import write_rejection_note
from node.flow.correct.patients import names_somebody
from node.flow.deliver.outbox import add_result, queue_delivery
from node.records import Priority
from node.state.database.base import Database
from node.state.database.dossier import Dossier, View, load_dossier
from node.state.database.rows import DELIVERY_ROWS, Delivery, Result, load
from node.state.database.tables import deliveries, recalls
from node.state.store.base import Store
from node.workers.task import store_result

_UNWRITTEN = recalls.c.note_id.is_(None)


def send_notes(database: Database, store: Store) -> None:
    """A note is small, and waits for no worker."""
    groups = defaultdict(list)
    with database.read() as connection:
        due = DELIVERY_ROWS.where(deliveries.c.id.in_(select(recalls.c.delivery_id).where(_UNWRITTEN)))
        for delivery in load(connection, Delivery, due):
            groups[delivery.study_id, delivery.destination].append(delivery)
    for (study_id, destination), group in groups.items():
        _send_note(database, store, study_id, destination, group)


def _send_note(
    database: Database, store: Store, study_id: int, destination: str, group: Sequence[Delivery]
) -> None:
    with database.read() as connection:
        dossier = load_dossier(connection, study_id)
    recalled = [result for result in dossier.results if result.id in {each.result_id for each in group}]
    if (bearer := _bearer(dossier, study_id, recalled)) is None or not bearer.header:
        return  # erased meanwhile, or its headers are damaged; the console lists them to be removed by hand
    why = " ".join(sorted({f"{RECALL_REASONS[each.recall_kind]}." for each in recalled if each.recall_kind}))
    references = [ResultReference.to(result) for result in recalled]
    note = store_result(store, write_rejection_note(bearer.header, references, why))
    ours = recalls.c.delivery_id.in_([delivery.id for delivery in group])
    with database.write() as transaction:
        if is_due := transaction.execute(select(recalls).where(ours, _UNWRITTEN)).first():
            note_id = add_result(transaction, note, bearer.study_id, [])
            transaction.execute(update(recalls).where(ours), {"note_id": note_id})
            queue_delivery(transaction, note_id, destination, Priority.HIGH)
    if not is_due:
        store.delete(note.file_key)


def _bearer(dossier: Dossier, study_id: int, recalled: Sequence[Result]) -> View | None:
    """The image whose patient the note names. After a merge the old ID would bring that patient back."""
    uids = {view.sop_instance_uid for view in dossier.views if view.study_id == study_id}
    shown_ids = set().union(*map(dossier.images_in, recalled))
    shown = {view.sop_instance_uid for view in dossier.views if view.id in shown_ids}
    return max(
        (view for view in dossier.views if view.sop_instance_uid in uids and names_somebody(view)),
        key=lambda view: (
            view.is_current,
            view.study_id != study_id,
            view.sop_instance_uid in shown,
            view.id,
        ),
        default=None,
    )
