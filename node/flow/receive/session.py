"""One incoming association: lets it in or not, and answers its C-STORE requests."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from pydicom import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import create_file_meta, encode_file_meta

from node.flow.receive.access import RefusalLog, senders_at
from node.flow.receive.intake import Intake, Origin
from node.flow.receive.negotiation import choose_syntax
from node.flow.receive.spool import OutOfResourcesError, Spool, TooLargeError
from node.flow.receive.streaming import PduReader, SpooledData
from node.flow.receive.transfers import Transfer, TransferWatch
from node.records import Identity
from node.settings.model import Settings

log = logging.getLogger("mammonode")

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000  # PS3.4 B.2.3
_UNKNOWN_CALLING_AE, _UNKNOWN_CALLED_AE = (1, 1, 3), (1, 1, 7)  # PS3.8 9.3.4


@dataclass(frozen=True, kw_only=True)
class Reception:
    """What every association shares."""

    settings: Settings
    intake: Intake
    transfers: TransferWatch
    refusals: RefusalLog
    on_commitment: Callable[[evt.Event], tuple[int, None]]


class Session:
    def __init__(self, reception: Reception, association: Association, transfer: Transfer) -> None:
        self._reception, self._association, self._transfer = reception, association, transfer
        self._address = str(association.requestor.address)
        self._spools: set[Spool] = set()
        PduReader(association, self._start_object)
        association.bind(evt.EVT_REQUESTED, self._on_request)
        association.bind(evt.EVT_REJECTED, self._on_rejected)
        association.bind(evt.EVT_C_STORE, self._on_store)
        association.bind(evt.EVT_N_EVENT_REPORT, reception.on_commitment)

    def close(self) -> None:
        """Drops what was cut off part-way; it was never acknowledged."""
        for spool in self._spools:
            spool.discard()

    def _on_request(self, _event: evt.Event) -> None:
        settings, request = self._reception.settings, self._association.requestor.primitive
        assert request
        self._transfer.sender = request.calling_ae_title
        if settings.senders:
            if request.calling_ae_title not in {
                sender.ae_title for sender in senders_at(settings, self._address)
            }:
                return self._reject(_UNKNOWN_CALLING_AE, "no sender has this AE title at this address")
            if request.called_ae_title != settings.dicom.ae_title:
                return self._reject(_UNKNOWN_CALLED_AE, f"it did not call {settings.dicom.ae_title}")
        for context in request.presentation_context_definition_list:
            if context.transfer_syntax:
                context.transfer_syntax = [choose_syntax(context.transfer_syntax)]
        return None

    def _reject(self, diagnosis: tuple[int, int, int], reason: str) -> None:
        self._association.acse.send_reject(*diagnosis)
        self._refused(reason)
        self._association.kill()

    def _on_rejected(self, _event: evt.Event) -> None:
        self._refused("too many associations are open")

    def _refused(self, reason: str) -> None:
        self._reception.refusals.note(self._address, self._transfer.sender, reason)

    def _start_object(self, message: C_STORE_RQ) -> Spool:
        meta = create_file_meta(
            sop_class_uid=message.command_set.AffectedSOPClassUID,
            sop_instance_uid=message.command_set.AffectedSOPInstanceUID,
            transfer_syntax=self._association._accepted_cx[message.context_id or 0].transfer_syntax[0],
        )
        start = bytes(128) + b"DICM" + encode_file_meta(meta)
        self._spools.add(spool := self._reception.intake.spool())
        spool.write(start)
        self._transfer.arriving = spool
        return spool

    def _on_store(self, event: evt.Event) -> Dataset:
        request = cast(C_STORE, event.request)
        if not isinstance(request.DataSet, SpooledData):
            return _status(CANNOT_UNDERSTAND, "The request has no data")
        spool = request.DataSet.spool
        origin = Origin(sender=self._transfer.sender, address=self._address, via="C-STORE")
        announced = Identity(
            sop_class_uid=str(request.AffectedSOPClassUID),
            sop_instance_uid=str(request.AffectedSOPInstanceUID),
        )
        timeout, self._association.network_timeout = self._association.network_timeout, None
        try:
            receipt = self._reception.intake.accept(spool, origin, announced=announced)
        except (OutOfResourcesError, TooLargeError) as error:
            self._refused(str(error))
            return _status(
                CANNOT_UNDERSTAND if isinstance(error, TooLargeError) else OUT_OF_RESOURCES, str(error)
            )
        except Exception:
            log.exception("Cannot take an object from %r", origin.sender)
            return _status(OUT_OF_RESOURCES, "An internal error; see the node's log")
        else:
            self._transfer.carried(receipt.identity.study_uid)
            return _status(SUCCESS)
        finally:
            self._spools.discard(spool)
            if self._transfer.arriving is spool:
                self._transfer.arriving = None
            # The time that we took is not the sender's silence.
            self._association.dul._idle_timer.restart()
            self._association.network_timeout = timeout


def _status(code: int, comment: str | None = None) -> Dataset:
    status = Dataset()
    status.Status = code
    if comment:
        status.ErrorComment = comment[:64]
    return status
