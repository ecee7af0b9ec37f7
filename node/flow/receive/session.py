"""Behind the DICOM port: lets a sender in or not, and answers for each object that it sends."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from node.dicom.network.commitment import CommitmentReport, OnReport
from node.dicom.network.receiver import Rejection, StoreAnswer
from node.dicom.network.statuses import CANNOT_UNDERSTAND, OUT_OF_RESOURCES, SUCCESS
from node.errors import NodeError
from node.flow.receive.access import RefusalLog, senders_at
from node.flow.receive.intake import Intake, Origin
from node.flow.receive.spool import OutOfResourcesError, Spool, TooLargeError
from node.flow.receive.transfers import Transfer, TransferWatch
from node.records import Identity, Via
from node.settings.model import Settings

log = logging.getLogger("mammonode")


class NotASenderError(NodeError):
    """The peer was let in to report on a commitment, and sends an object."""


@dataclass(frozen=True, kw_only=True)
class Reception:
    """The port's `Receiver`: what every association shares."""

    settings: Settings
    intake: Intake
    transfers: TransferWatch
    refusals: RefusalLog
    on_commitment: OnReport

    def why_refused(self, address: str) -> str | None:
        is_stranger = self.settings.senders and not senders_at(self.settings, address)
        return "no sender has this address" if is_stranger else None

    def note_refusal(self, address: str, reason: str) -> None:
        self.refusals.note(address, "", reason)

    @contextmanager
    def session(self, address: str) -> Iterator["SenderSession"]:
        with (
            self.transfers.watching() as transfer,
            closing(SenderSession(self, address, transfer)) as session,
        ):
            yield session

    def record_commitment(self, report: CommitmentReport) -> bool:
        return self.on_commitment(report)


class SenderSession:
    def __init__(self, reception: Reception, address: str, transfer: Transfer) -> None:
        self._reception, self._address, self._transfer = reception, address, transfer
        self._spools: set[Spool] = set()
        self._may_store = True

    def rejection(self, calling_ae: str, called_ae: str, *, only_reports: bool) -> Rejection | None:
        settings = self._reception.settings
        self._transfer.sender = calling_ae
        if not calling_ae:
            self.note_refusal("its AE title is blank")
            return Rejection.UNKNOWN_CALLING_AE
        if not settings.senders:
            return None
        titles = {sender.ae_title for sender in senders_at(settings, self._address)}
        self._may_store = calling_ae in titles
        # An archive may report under another title than the one that it was asked by.
        is_archive = any(each.commitment and each.ae_title in titles for each in settings.destinations)
        if not self._may_store and not (is_archive and only_reports):
            self.note_refusal("no sender has this AE title at this address")
            return Rejection.UNKNOWN_CALLING_AE
        if called_ae != settings.dicom.ae_title:
            self.note_refusal(f"it did not call {settings.dicom.ae_title}")
            return Rejection.UNKNOWN_CALLED_AE
        return None

    def note_refusal(self, reason: str) -> None:
        self._reception.refusals.note(self._address, self._transfer.sender, reason)

    def start_object(self) -> Spool:
        self._spools.add(spool := self._reception.intake.spool())
        if not self._may_store:
            spool.refuse(NotASenderError("This AE title is not listed as a sender"))
        self._transfer.arriving = spool
        return spool

    def finish_object(self, spool: Spool, sop_class_uid: str, sop_instance_uid: str) -> StoreAnswer:
        origin = Origin(sender=self._transfer.sender, address=self._address, via=Via.C_STORE)
        announced = Identity(sop_class_uid=sop_class_uid, sop_instance_uid=sop_instance_uid)
        try:
            receipt = self._reception.intake.accept(spool, origin, announced=announced)
        except (OutOfResourcesError, TooLargeError, NotASenderError) as error:
            self.note_refusal(str(error))
            return StoreAnswer(
                OUT_OF_RESOURCES if isinstance(error, OutOfResourcesError) else CANNOT_UNDERSTAND, str(error)
            )
        except Exception:
            log.exception("Cannot take an object from %r", origin.sender)
            return StoreAnswer(OUT_OF_RESOURCES, "An internal error; see the node's log")
        else:
            self._transfer.carried(receipt.identity.study_uid)
            return StoreAnswer(SUCCESS)
        finally:
            self._spools.discard(spool)
            if self._transfer.arriving is spool:
                self._transfer.arriving = None

    def close(self) -> None:
        """Drops what was cut off part-way; it was never acknowledged."""
        for spool in self._spools:
            spool.discard()
