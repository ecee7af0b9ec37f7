"""One courier for each destination, so that a slow one holds up no other. It never gives up."""

import logging
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import Connection, exists, select

from node.analysis.results.classes import SOP_CLASSES
from node.dicom.deflate import inflated
from node.dicom.network.association import PeerError
from node.flow.deliver.backoff import Backoff
from node.flow.deliver.channel import Answer, BusyError, NotNowError, Send
from node.flow.deliver.commitment import CommitmentRequests
from node.flow.deliver.cstore import cstore_channel
from node.flow.deliver.line import BATCH, Line
from node.flow.steps import IDLE_SECONDS, Step, cause_of
from node.records import Commitment, DeliveryStatus
from node.settings.model import Settings
from node.settings.peers import Destination
from node.state.database.base import OUTAGES, Database
from node.state.database.rows import DELIVERY_ROWS, Delivery, load
from node.state.database.states import OUTSTANDING, mark_offered, move_delivery
from node.state.database.tables import deliveries, destination_states
from node.state.database.transaction import Transaction
from node.state.store.base import DamagedFileError, Store

log = logging.getLogger("mammonode")

_TRIES_UNTIL_REFUSED = 3  # of a result that a working destination puts off


class Courier(Step):
    def __init__(
        self, settings: Settings, database: Database, store: Store, destination: Destination
    ) -> None:
        super().__init__()
        self.name = f"courier to {destination.name}"
        self.hurry = threading.Event()
        self._settings, self._database, self._store = settings, database, store
        self._destination = destination
        self._outage, self._line = Backoff(), Line(destination.name)
        self._commitments = CommitmentRequests(settings, database, destination)
        self._kinds_put_off: set[str] = set()  # of new results, since its last answer

    def work(self) -> float:
        if self.hurry.is_set():
            self.hurry.clear()
            self._outage.reset()
            self._line.pause.reset()
        if self._outage.left:
            return self._outage.left
        with self._database.read() as connection:
            batch = self._line.next_batch(connection)
            is_unseen = not batch and self._failing_since(connection) and not self._has_waiting(connection)
        try:
            if batch:
                self._send(batch)
            elif is_unseen:
                self._look_again()
        except NotNowError:
            pass  # it is on record, and the rest go on a new association
        except (*OUTAGES, OSError):
            raise  # of the node's own database or store
        except Exception as error:  # whatever a peer makes a library raise
            self._outage.lengthen(error.seconds if isinstance(error, BusyError) else 0)
            with self._database.write() as transaction:
                self._note_state(transaction, cause_of(error))
            return self._outage.left
        self._outage.reset()
        if self._destination.commitment:
            self._commitments.ask(only_if_many=len(batch) >= BATCH)
        pauses = (self._line.pause.left, self._commitments.pause.left, IDLE_SECONDS)
        return 0 if batch else min(pause for pause in pauses if pause)

    def _has_waiting(self, connection: Connection) -> bool:
        waiting = deliveries.c.status.in_(OUTSTANDING) & (deliveries.c.destination == self._destination.name)
        return bool(connection.scalar(select(exists().where(waiting))))

    def _look_again(self) -> None:
        """After a cancellation no result is left whose delivery would show that an outage has ended."""
        from node.flow.deliver.probe import probe  # few sites need its HTTP client

        found = probe(self._settings.dicom.ae_title, self._destination)
        if found.faults and not found.accepted:
            raise PeerError(found.faults[0])
        with self._database.write() as transaction:
            self._note_state(transaction, None)

    def _channel(self, batch: Sequence[Delivery]) -> AbstractContextManager[Send]:
        if self._destination.url:
            from node.flow.deliver.stow import stow_channel  # few sites need an HTTP client

            return stow_channel(self._destination)
        # Some reject an association that proposes nothing they take, which would pass for an outage.
        classes = {SOP_CLASSES[kind] for kind in self._destination.kinds}
        classes |= {delivery.sop_class_uid for delivery in batch}
        return cstore_channel(self._settings.dicom.ae_title, self._destination, classes)

    def _send(self, batch: Sequence[Delivery]) -> None:
        with self._channel(batch) as send:
            with self._database.write() as transaction:
                mark_offered(transaction, batch)
            for delivery in batch:
                with (
                    self._database.read() as connection
                ):  # an operator may cancel while the batch is on its way
                    is_unchanged = _stage(_reload(connection, delivery)) == _stage(delivery)
                if not is_unchanged:
                    self._line.drop(delivery)
                elif self._line.is_due(delivery) and not self.stopping:
                    self._offer(send, delivery)

    def _offer(self, send: Send, delivery: Delivery) -> None:
        try:
            stored = self._store.read(delivery.file_key, delivery.sha256)
        except DamagedFileError as error:
            return self._record_lost_file(delivery, f"{error}; re-analyze the study")
        try:
            answer = send(delivery.sop_class_uid, inflated(stored))
        except PeerError as error:
            self._record_no_answer(delivery, error)
            raise
        except Exception as error:  # whatever this result, or the answer to it, makes a library raise
            self._record_no_answer(delivery, not_now := NotNowError(cause_of(error)))
            raise not_now from None
        return self._record(delivery, answer)

    def _record(self, offered: Delivery, answer: Answer) -> None:
        with self._database.write() as transaction:
            delivery = _reload(transaction.connection, offered)
            attempts = delivery.attempts + 1
            if answer.taken and delivery.status != DeliveryStatus.DELIVERED:
                commitment = Commitment.AWAITED if self._destination.commitment else None
                fresh = {"commitment": commitment, "commitment_uid": None, "commitment_asked_at": None}
                move_delivery(
                    transaction, delivery, DeliveryStatus.DELIVERED, answer.text, attempts=attempts, **fresh
                )
            elif delivery.status == DeliveryStatus.PENDING:
                log.warning("%s refused %s: %s", delivery.destination, _name(delivery), answer.text)
                move_delivery(transaction, delivery, DeliveryStatus.REFUSED, answer.text, attempts=attempts)
            elif delivery.status == DeliveryStatus.REFUSED:
                _count_attempt(transaction, delivery, answer.text)
            self._note_state(
                transaction, None, **({"last_delivered_at": transaction.now} if answer.taken else {})
            )
        self._line.note(offered, taken=answer.taken)
        self._kinds_put_off.clear()

    def _record_lost_file(self, offered: Delivery, cause: str) -> None:
        """It waits like a refused result, as a restore may bring it back. It says nothing of the destination."""
        with self._database.write() as transaction:
            delivery = _reload(transaction.connection, offered)
            if delivery.status == DeliveryStatus.PENDING:
                log.warning("Cannot send %s: %s", _name(delivery), cause)
                columns = {"attempts": delivery.attempts + 1, "is_file_lost": True}
                move_delivery(transaction, delivery, DeliveryStatus.REFUSED, cause, **columns)
            elif delivery.status == DeliveryStatus.REFUSED:
                _count_attempt(transaction, delivery, cause, is_file_lost=True)
        self._line.note(offered, taken=False)

    def _record_no_answer(self, offered: Delivery, error: PeerError) -> None:
        """The fault is the destination's if it puts off several kinds in a row, and else the result's."""
        is_not_now = isinstance(error, NotNowError)
        with self._database.write() as transaction:
            delivery = _reload(transaction.connection, offered)
            if is_not_now and not delivery.attempts:
                log.warning("%s did not take %s: %s", delivery.destination, _name(delivery), error)
                self._kinds_put_off.add(delivery.kind)
                if len(self._kinds_put_off) >= min(len(self._destination.kinds), 2):
                    self._note_state(transaction, str(error))
            attempts = delivery.attempts + 1
            if (
                is_not_now
                and delivery.status == DeliveryStatus.PENDING
                and attempts >= _TRIES_UNTIL_REFUSED
                and not self._failing_since(transaction.connection)
            ):
                move_delivery(transaction, delivery, DeliveryStatus.REFUSED, str(error), attempts=attempts)
            elif delivery.status in OUTSTANDING:
                _count_attempt(transaction, delivery, str(error))
        self._line.note(offered, taken=False)

    def _failing_since(self, connection: Connection) -> Any:
        states = destination_states.c
        return connection.scalar(select(states.failing_since).where(states.name == self._destination.name))

    def _note_state(self, transaction: Transaction, error: str | None, **columns: Any) -> None:
        """Audits the start and the end of an outage, not each try in between."""
        name, since = self._destination.name, self._failing_since(transaction.connection)
        if error and not since:
            log.warning("Results for %s wait, and are tried again: %s", name, error)
            transaction.audit("destination.failing", destination=name, reason=error)
        elif since and not error:
            log.info("%s answers again", name)
            transaction.audit("destination.recovered", destination=name)
        failing_since = (since or transaction.now) if error else None
        transaction.put(destination_states, name, error=error, failing_since=failing_since, **columns)


def _reload(connection: Connection, delivery: Delivery) -> Delivery:
    return load(connection, Delivery, DELIVERY_ROWS.where(deliveries.c.id == delivery.id))[0]


def _stage(delivery: Delivery) -> tuple[DeliveryStatus, int]:
    return delivery.status, delivery.attempts


def _count_attempt(
    transaction: Transaction, delivery: Delivery, answer: str, *, is_file_lost: bool | None = None
) -> None:
    tried = {"attempts": delivery.attempts + 1, "answer": answer, "is_file_lost": is_file_lost}
    transaction.update(deliveries, delivery.id, changed_at=transaction.now, **tried)


def _name(delivery: Delivery) -> str:
    return f"result {delivery.result_id}, a {delivery.kind} of study {delivery.study_id}"
