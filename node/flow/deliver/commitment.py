"""Storage commitment, as a requester (PS3.4 J.3). What the archive has lost is sent again."""

import logging
import secrets
import time
from dataclasses import replace
from datetime import timedelta
from functools import partial

from sqlalchemy import Connection, update

from node.dicom.encoding import derived_uid
from node.dicom.network.association import PeerError, associate
from node.dicom.network.commitment import CommitmentReport
from node.dicom.network.services import COMMITMENT
from node.flow.deliver.backoff import Backoff
from node.flow.steps import cause_of
from node.records import Commitment, DeliveryStatus, NoteKind
from node.settings.model import Settings
from node.settings.peers import Destination
from node.state.database.base import OUTAGES, Database
from node.state.database.rows import DELIVERY_ROWS, Delivery, load, load_study
from node.state.database.states import audit_delivery, move_delivery
from node.state.database.tables import deliveries, results
from node.state.database.transaction import Transaction, utc_now
from node.state.store.opening import paired_identity

log = logging.getLogger("mammonode")

ASK_AGAIN_AFTER = timedelta(minutes=10)
_PER_REQUEST = 500
# Failure reasons (PS3.3 C.14.1.1). Any other means that the archive may not have the object.
_NEVER = {0x0119: "it knows the UID under another class", 0x0122: "it does not commit to this class"}
_LATER = {0x0131, 0x0213}  # duplicate transaction, resource limitation


class CommitmentRequests:
    """An archive that cannot be asked, or never answers, holds up no delivery."""

    def __init__(self, settings: Settings, database: Database, destination: Destination) -> None:
        self._settings, self._database, self._destination = settings, database, destination
        self.pause = Backoff()
        self._asks_again_at = 0.0
        self._fault: str | None = None

    def ask(self, *, only_if_many: bool = False) -> None:
        if self.pause.left:
            return
        due = self._due()
        if len(due) < (_PER_REQUEST if only_if_many else 1):
            return
        try:
            self._request(due)
        except OUTAGES:
            raise
        except Exception as error:  # whatever a peer makes a library raise
            self.pause.lengthen()
            if self._fault != (fault := cause_of(error)):
                log.warning("Cannot ask %s for storage commitment yet: %s", self._destination.name, fault)
            self._fault = fault
        else:
            self.pause.reset()
            self._fault = None

    def _due(self) -> list[Delivery]:
        """Those never asked about; and one request's worth of the unanswered, now and then."""
        asked_at, now = deliveries.c.commitment_asked_at, utc_now()
        awaited = DELIVERY_ROWS.where(
            deliveries.c.commitment == Commitment.AWAITED, deliveries.c.destination == self._destination.name
        ).limit(_PER_REQUEST)
        with self._database.read() as connection:
            due = load(connection, Delivery, awaited.where(asked_at.is_(None)))
            if not due and time.monotonic() >= self._asks_again_at:
                unanswered = awaited.where(asked_at < now - ASK_AGAIN_AFTER).order_by(asked_at)
                if due := load(connection, Delivery, unanswered):
                    self._asks_again_at = time.monotonic() + ASK_AGAIN_AFTER.total_seconds()
        return due

    def _request(self, due: list[Delivery]) -> None:
        with associate(self._settings.dicom.ae_title, self._destination, [COMMITMENT]) as association:
            if not association.accepts(COMMITMENT):
                raise PeerError("The destination does not offer storage commitment")
            with (
                self._database.write() as transaction
            ):  # first, as the answer may overtake the acknowledgement
                uid = f"{_uid_root(transaction.connection, self._destination)}{secrets.randbelow(10**18)}"
                for delivery in due:
                    transaction.update(deliveries, delivery.id, commitment_uid=uid)
                    if delivery.commitment_uid is None:
                        audit_delivery(transaction, delivery, "commitment.requested", uid)
            instances = [(delivery.sop_class_uid, delivery.sop_instance_uid) for delivery in due]
            on_report = partial(record_commitment, self._settings, self._database)
            if code := association.request_commitment(uid, instances, on_report):
                raise PeerError(f"The destination refused storage commitment with 0x{code:04X}")
        with self._database.write() as transaction:
            asked = update(deliveries).where(deliveries.c.commitment_uid == uid)
            transaction.execute(asked, {"commitment_asked_at": transaction.now})


def record_commitment(settings: Settings, database: Database, report: CommitmentReport) -> bool:
    """Returns whether the report answers a request of ours, however late and under whichever title."""
    with database.write(f"destination:{report.peer}") as transaction:
        connection, uid = transaction.connection, report.transaction_uid
        asked = [each.name for each in settings.destinations if uid.startswith(_uid_root(connection, each))]
        latest = load(connection, Delivery, DELIVERY_ROWS.where(deliveries.c.commitment_uid == uid))
        named = DELIVERY_ROWS.where(
            results.c.sop_instance_uid.in_([*report.safe, *report.lost][:_PER_REQUEST])
        )
        for delivery in load(connection, Delivery, named):
            is_answer = delivery.destination in asked or delivery.commitment_uid == uid
            if is_answer and delivery.commitment == Commitment.AWAITED:
                _record_answer(transaction, delivery, report)
    return bool(asked or latest)


def _record_answer(transaction: Transaction, delivery: Delivery, report: CommitmentReport) -> None:
    reason = report.lost.get(delivery.sop_instance_uid)
    if reason is None:
        transaction.update(deliveries, delivery.id, commitment=Commitment.COMMITTED)
        audit_delivery(transaction, delivery, "commitment.confirmed", report.transaction_uid)
    elif reason in _NEVER:
        answer = f"0x{reason:04X}: {_NEVER[reason]}"
        log.warning("%s will not vouch for result %d: %s", delivery.destination, delivery.result_id, answer)
        transaction.update(deliveries, delivery.id, commitment=Commitment.DECLINED)
        audit_delivery(transaction, delivery, "commitment.declined", answer)
    elif reason not in _LATER:
        _send_again(transaction, delivery, f"Storage commitment failed with 0x{reason:04X}")


def _send_again(transaction: Transaction, delivery: Delivery, answer: str) -> None:
    if delivery.recalled_at:
        transaction.update(deliveries, delivery.id, commitment=None)
        return
    move_delivery(transaction, delivery, DeliveryStatus.REFUSED, answer, commitment=None)
    if (
        delivery.kind != NoteKind.REJECTION
        and load_study(transaction.connection, delivery.study_id).held_since
    ):
        move_delivery(
            transaction, replace(delivery, status=DeliveryStatus.REFUSED), DeliveryStatus.HELD, answer
        )


def _uid_root(connection: Connection, destination: Destination) -> str:
    """Starts each Transaction UID that this archive gets. No other peer knows it, so it tells whose a report is."""
    return f"{derived_uid('commitment', paired_identity(connection), destination.name)}."
