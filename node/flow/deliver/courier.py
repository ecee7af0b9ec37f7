"""One courier for each destination, so that a slow one holds up no other. It never gives up."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import select

from node.dicom.network.association import PeerError
from node.flow.deliver.channel import Answer, Send
from node.flow.deliver.commitment import request_commitment
from node.flow.deliver.cstore import cstore_channel
from node.flow.steps import IDLE_SECONDS, Step
from node.records import Commitment, DeliveryStatus, ResultKind
from node.settings.base import SettingsError
from node.settings.model import Settings
from node.settings.peers import Destination
from node.state.database.base import Database
from node.state.database.rows import (
    DELIVERY_ROWS,
    Delivery,
    load,
)
from node.state.database.states import move_delivery
from node.state.database.tables import deliveries, destination_states, results
from node.state.database.transaction import Transaction
from node.state.store.base import DamagedFileError, Store

log = logging.getLogger("mammonode")

MAX_PAUSE_SECONDS = 30  # with a time-out on top, delivery resumes within a minute of a destination's return
_BATCH, _REFUSED_PER_KIND = 32, 4


class _Backoff:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seconds, self._ends = 0.5, 0.0

    def lengthen(self) -> None:
        self._seconds = min(self._seconds * 2, MAX_PAUSE_SECONDS)
        self._ends = time.monotonic() + self._seconds

    @property
    def left(self) -> float:
        return max(self._ends - time.monotonic(), 0)


class Courier(Step):
    def __init__(
        self, settings: Settings, database: Database, store: Store, destination: Destination
    ) -> None:
        super().__init__()
        self.name = f"courier to {destination.name}"
        self.hurry = threading.Event()
        self._settings, self._database, self._store, self._destination = (
            settings,
            database,
            store,
            destination,
        )
        self._outage, self._refusals = _Backoff(), _Backoff()

    def work(self) -> float:
        if self.hurry.is_set():
            self.hurry.clear()
            self._outage.reset()
            self._refusals.reset()
        if self._outage.left:
            return self._outage.left
        try:
            if batch := self._next_batch():
                self._send(batch)
            if self._destination.commitment and len(batch) < _BATCH:
                request_commitment(self._settings, self._database, self._destination)
        except (PeerError, SettingsError) as error:
            self._outage.lengthen()
            with self._database.write() as transaction:
                self._note_state(transaction, str(error))
            return self._outage.left
        self._outage.reset()
        return 0 if batch else min(self._refusals.left or IDLE_SECONDS, IDLE_SECONDS)

    def _next_batch(self) -> list[Delivery]:
        ours = DELIVERY_ROWS.where(deliveries.c.destination == self._destination.name)
        # A result that makes the peer break off sinks behind the others.
        order = deliveries.c["priority", "attempts", "id"]
        pending = ours.where(deliveries.c.status == DeliveryStatus.PENDING).order_by(*order).limit(_BATCH)
        refused = ours.where(deliveries.c.status == DeliveryStatus.REFUSED)
        with self._database.read() as connection:
            batch = load(connection, Delivery, pending)
            if not self._refusals.left and connection.execute(refused.limit(1)).first():
                # A few of each kind show whether it has changed its mind, however many it has refused.
                for kind in ResultKind:
                    sample = refused.where(results.c.kind == kind).order_by(deliveries.c.changed_at)
                    batch += load(connection, Delivery, sample.limit(_REFUSED_PER_KIND))
                self._refusals.lengthen()
        return batch

    def _channel(self, batch: Sequence[Delivery]) -> AbstractContextManager[Send]:
        if self._destination.url:
            from node.flow.deliver.stow import stow_channel  # few sites need an HTTP client

            return stow_channel(self._destination)
        classes = {delivery.sop_class_uid for delivery in batch}
        return cstore_channel(self._settings.dicom.ae_title, self._destination, classes)

    def _send(self, batch: Sequence[Delivery]) -> None:
        with self._channel(batch) as send:
            for delivery in batch:
                if self.stopping or not self._is_unchanged(delivery):
                    continue
                try:
                    answer = send(
                        delivery.sop_class_uid, self._store.read(delivery.file_key, delivery.sha256)
                    )
                except DamagedFileError as error:
                    answer = Answer(False, f"{error}; re-analyze the study")
                except Exception as error:
                    cause = str(error) if isinstance(error, PeerError) else type(error).__name__
                    with self._database.write() as transaction:
                        self._count_attempt(transaction, delivery, cause)
                    raise
                with self._database.write() as transaction:
                    self._record(transaction, delivery.id, answer)

    def _is_unchanged(self, delivery: Delivery) -> bool:
        """An operator may cancel while the batch is on its way."""
        with self._database.read() as connection:
            status = connection.scalar(select(deliveries.c.status).where(deliveries.c.id == delivery.id))
        return bool(status == delivery.status)

    def _record(self, transaction: Transaction, delivery_id: int, answer: Answer) -> None:
        (delivery,) = load(
            transaction.connection, Delivery, DELIVERY_ROWS.where(deliveries.c.id == delivery_id)
        )
        attempts = delivery.attempts + 1
        if answer.taken and delivery.status != DeliveryStatus.DELIVERED:
            commitment = Commitment.AWAITED if self._destination.commitment else None
            fresh = {"commitment": commitment, "commitment_uid": None, "commitment_asked_at": None}
            move_delivery(
                transaction, delivery, DeliveryStatus.DELIVERED, answer.text, attempts=attempts, **fresh
            )
            # It takes what it refused, so try the rest at once; but not if it took this one before and lost it.
            if delivery.status == DeliveryStatus.REFUSED and delivery.commitment_uid is None:
                self._refusals.reset()
        elif delivery.status == DeliveryStatus.PENDING:
            log.warning("%s refused a %s: %s", self._destination.name, delivery.kind, answer.text)
            move_delivery(transaction, delivery, DeliveryStatus.REFUSED, answer.text, attempts=attempts)
            if not self._refusals.left:
                self._refusals.lengthen()
        elif delivery.status == DeliveryStatus.REFUSED:
            self._count_attempt(transaction, delivery, answer.text)
        self._note_state(
            transaction, None, **({"last_delivered_at": transaction.now} if answer.taken else {})
        )

    def _count_attempt(self, transaction: Transaction, delivery: Delivery, answer: str) -> None:
        transaction.update(
            deliveries, delivery.id, attempts=delivery.attempts + 1, answer=answer, changed_at=transaction.now
        )

    def _note_state(self, transaction: Transaction, error: str | None, **columns: Any) -> None:
        """Audits the start and the end of an outage, not each try in between."""
        name = self._destination.name
        since = transaction.connection.scalar(
            select(destination_states.c.failing_since).where(destination_states.c.name == name)
        )
        if error and not since:
            log.warning("Results for %s wait, and are tried again: %s", name, error)
            transaction.audit("destination.failing", destination=name, reason=error)
        elif since and not error:
            log.info("%s answers again", name)
            transaction.audit("destination.recovered", destination=name)
        failing_since = (since or transaction.now) if error else None
        transaction.put(destination_states, name, error=error, failing_since=failing_since, **columns)
