"""Tells the dispatcher, which may be on another machine, which studies are still arriving."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import uuid4

from sqlalchemy import delete, insert

from node.dicom.header import peek_at_uids
from node.flow.receive.spool import HEAD_BYTES, Spool
from node.flow.steps import IDLE_SECONDS, Step
from node.state.database.base import Database
from node.state.database.tables import transfers
from node.state.database.wakeups import Topic

LINGER_SECONDS = (
    60  # an association that stays open, but has moved on or fallen silent, stops holding a study
)
_LEASE_SECONDS = 6

Hold = tuple[str, str | None]  # a sender and a study; no study stands for any of that sender's


@dataclass(eq=False)
class Transfer:
    """One association or HTTP request."""

    sender: str = ""
    arriving: Spool | None = None
    _carried: dict[str, float] = field(default_factory=dict)

    def carried(self, study_uid: str) -> None:
        recent = {uid: at for uid, at in self._carried.items() if at > time.monotonic() - LINGER_SECONDS}
        self._carried = recent | {study_uid: time.monotonic()}

    def holds(self) -> set[Hold]:
        studies: set[str | None] = {
            uid for uid, at in self._carried.items() if at > time.monotonic() - LINGER_SECONDS
        }
        if spool := self.arriving:
            studies.add(peek_at_uids(bytes(spool.head)).study or (None if spool.size < HEAD_BYTES else ""))
        return {(self.sender, study) for study in studies}


class TransferWatch(Step):
    name = "transfer watch"

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database, self._receiver = database, uuid4().hex
        self._open: set[Transfer] = set()
        self._published: set[Hold] = set()
        self._renew_at = 0.0

    @contextmanager
    def watching(self, sender: str = "") -> Iterator[Transfer]:
        self._open.add(transfer := Transfer(sender))
        self.wake.set()
        try:
            yield transfer
        finally:
            self._open.discard(transfer)
            self.wake.set()

    def work(self) -> float:
        holds = {hold for transfer in self._open.copy() for hold in transfer.holds()}
        if holds != self._published or (holds and time.monotonic() > self._renew_at):
            self._publish(holds)
        return 0.1 if self._open else IDLE_SECONDS

    def _publish(self, holds: set[Hold]) -> None:
        with self._database.write() as transaction:
            stale = (transfers.c.receiver == self._receiver) | (transfers.c.expires_at < transaction.now)
            transaction.execute(delete(transfers).where(stale))
            lease = {
                "receiver": self._receiver,
                "expires_at": transaction.now + timedelta(seconds=_LEASE_SECONDS),
            }
            if holds:
                rows = [{"sender": sender, "study_uid": study, **lease} for sender, study in holds]
                transaction.execute(insert(transfers), rows)
            if self._published - holds:
                transaction.wake(Topic.REPORTS)
        self._published, self._renew_at = holds, time.monotonic() + _LEASE_SECONDS / 3
