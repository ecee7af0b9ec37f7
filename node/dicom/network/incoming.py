"""Turns the events of one incoming association into calls of a `Session`."""

from typing import Any, cast

from pydicom import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import create_file_meta, encode_file_meta

from node.dicom.network.commitment import OnReport, answer_report
from node.dicom.network.negotiation import choose_syntax
from node.dicom.network.receiver import Session, Sink, StoreAnswer
from node.dicom.network.services import COMMITMENT, VERIFICATION
from node.dicom.network.statuses import CANNOT_UNDERSTAND
from node.dicom.network.streaming import PduReader, StreamedData

_PERMANENTLY, _BY_THE_USER = 1, 1  # of a rejection, PS3.8 9.3.4


class Incoming:
    def __init__(self, association: Association, session: Session[Any], on_report: OnReport) -> None:
        self._association, self._session = association, session
        self._reader = PduReader(association, self._start_object, self._on_bad_request)
        association.bind(evt.EVT_REQUESTED, self._on_request)
        association.bind(evt.EVT_REJECTED, self._on_rejected)
        association.bind(evt.EVT_C_STORE, self._on_store)
        association.bind(evt.EVT_N_EVENT_REPORT, answer_report, [on_report])

    def _on_request(self, _event: evt.Event) -> None:
        request = self._association.requestor.primitive
        assert request
        contexts = request.presentation_context_definition_list
        storage = [each for each in contexts if each.abstract_syntax not in (VERIFICATION, COMMITMENT)]
        only_reports = not storage and any(each.abstract_syntax == COMMITMENT for each in contexts)
        if rejection := self._session.rejection(*self._reader.titles, only_reports=only_reports):
            self._association.acse.send_reject(_PERMANENTLY, _BY_THE_USER, int(rejection))
            self._association.kill()
            return
        for context in storage:  # the services negotiate as usual, as they take no compressed syntax
            if context.transfer_syntax:
                context.transfer_syntax = [choose_syntax(context.transfer_syntax)]

    def _on_rejected(self, _event: evt.Event) -> None:
        self._session.note_refusal("too many associations are open")

    def _on_bad_request(self) -> None:
        self._session.note_refusal("its association request cannot be read")

    def _start_object(self, message: C_STORE_RQ) -> Sink:
        meta = create_file_meta(
            sop_class_uid=message.command_set.AffectedSOPClassUID,
            sop_instance_uid=message.command_set.AffectedSOPInstanceUID,
            transfer_syntax=self._association._accepted_cx[message.context_id or 0].transfer_syntax[0],
        )
        start = bytes(128) + b"DICM" + encode_file_meta(meta)
        sink: Sink = self._session.start_object()
        sink.write(start)
        return sink

    def _on_store(self, event: evt.Event) -> Dataset:
        code, comment = self._finish_object(cast(C_STORE, event.request))
        status = Dataset()
        status.Status = code
        if comment:
            status.ErrorComment = comment[:64]
        return status

    def _finish_object(self, request: C_STORE) -> StoreAnswer:
        if not isinstance(request.DataSet, StreamedData):
            return StoreAnswer(CANNOT_UNDERSTAND, "The request has no data")
        timeout, self._association.network_timeout = self._association.network_timeout, None
        try:
            return self._session.finish_object(
                request.DataSet.sink, str(request.AffectedSOPClassUID), str(request.AffectedSOPInstanceUID)
            )
        finally:
            # The time that we took is not the sender's silence.
            self._association.dul._idle_timer.restart()
            self._association.network_timeout = timeout
