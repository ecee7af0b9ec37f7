"""Associations that we open. Each way in which one can fail is a PeerError that names the cause."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import NamedTuple

import pynetdicom
from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context, evt
from pynetdicom.dimse_messages import N_EVENT_REPORT_RSP

from node.dicom.network.commitment import OnReport, answer_report, commitment_request
from node.dicom.network.entity import MAX_PDU, new_entity, tune, why_not_connected
from node.dicom.network.services import COMMITMENT, COMMITMENT_INSTANCE, FIND, MOVE
from node.dicom.network.tls import tls_context
from node.errors import NodeError
from node.settings.peers import Destination

_SLOW_LINK_BYTES_PER_SECOND = 1e6
_LOW_PRIORITY = 2


class PeerError(NodeError):
    """The peer cannot be reached, or takes nothing at the moment."""


class MoveAnswer(NamedTuple):
    code: int
    failed_objects: int


class Association:
    """Each request returns the peer's status code. Ask `accepts` before it."""

    def __init__(self, association: pynetdicom.Association, timeout_seconds: float) -> None:
        self._association, self._timeout_seconds = association, timeout_seconds

    def accepts(self, sop_class: str, syntax: str | None = None) -> bool:
        return any(
            context.abstract_syntax == sop_class and syntax in (None, *context.transfer_syntax)
            for context in self._association.accepted_contexts
        )

    def echo(self) -> int:
        with unless_ended():
            return status_code(self._association.send_c_echo())

    def store(self, file: bytes) -> int:
        """`file` is in explicit VR little endian."""
        dataset = dcmread(BytesIO(file))
        if not self.accepts(dataset.SOPClassUID, ExplicitVRLittleEndian):
            _make_implicit(dataset)
            dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
        # pynetdicom starts this clock before it sends, so a large object needs time to travel too.
        self._association.dimse_timeout = self._timeout_seconds + len(file) / _SLOW_LINK_BYTES_PER_SECOND
        with unless_ended():
            return status_code(self._association.send_c_store(dataset))

    def find(self, query: Dataset) -> Iterator[tuple[int, Dataset | None]]:
        with unless_ended():
            for status, match in self._association.send_c_find(query, FIND, priority=_LOW_PRIORITY):
                yield status_code(status), match

    def move(self, query: Dataset, to_ae: str) -> MoveAnswer:
        with unless_ended():
            *_, (status, _) = self._association.send_c_move(query, to_ae, MOVE, priority=_LOW_PRIORITY)
        return MoveAnswer(status_code(status), status.get("NumberOfFailedSuboperations") or 0)

    def request_commitment(
        self, transaction_uid: str, instances: Iterable[tuple[str, str]], on_report: OnReport
    ) -> int:
        """Waits a moment for the report, which some archives send on this association."""
        answered = threading.Event()

        def on_sent(event: evt.Event) -> None:
            if isinstance(event.message, N_EVENT_REPORT_RSP):
                answered.set()

        self._association.bind(evt.EVT_N_EVENT_REPORT, answer_report, [on_report])
        self._association.bind(evt.EVT_DIMSE_SENT, on_sent)
        request = commitment_request(transaction_uid, instances)
        with unless_ended():
            status, _ = self._association.send_n_action(request, 1, COMMITMENT, COMMITMENT_INSTANCE)
        if not (code := status_code(status)):
            answered.wait(0.5)
        return code


@contextmanager
def associate(calling_ae: str, peer: Destination, classes: Iterable[str]) -> Iterator[Association]:
    """Gives an association that accepts nothing if the peer answered but takes none of the classes."""
    assert peer.host and peer.port and peer.ae_title
    where = f"{peer.ae_title} at {peer.host}:{peer.port}"
    syntaxes = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
    try:
        association = new_entity(calling_ae, peer.timeout_seconds).associate(
            peer.host,
            peer.port,
            [build_context(sop_class, list(syntaxes)) for sop_class in sorted(set(classes))],
            ae_title=peer.ae_title,
            max_pdu=MAX_PDU,
            tls_args=(tls_context(peer.tls, server=False), peer.host) if peer.tls else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, _on_open)],
        )
    except (OSError, UnicodeError) as error:
        raise PeerError(f"Cannot connect to {where}: {error}") from None
    if association.is_rejected:
        answer = association.acceptor.primitive
        raise PeerError(f"{where} rejected the association: {answer.reason_str if answer else 'no reason'}")
    if not association.is_established and not association.rejected_contexts:
        cause = (
            why_not_connected(association) or "it hung up or gave no DICOM answer; do both ends agree on TLS?"
        )
        raise PeerError(f"Cannot connect to {where}: {cause}")
    try:
        yield Association(association, peer.timeout_seconds)
    except BaseException:
        association.abort()
        raise
    association.release()


@contextmanager
def unless_ended() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, OSError):  # the first is pynetdicom's word for an association that has ended
        raise PeerError("The peer broke off") from None


def status_code(answer: Dataset) -> int:
    if "Status" not in answer:  # pynetdicom's sign of a time-out or an abort
        raise PeerError("The peer broke off, or did not answer in time")
    return int(answer.Status)


def _on_open(event: evt.Event) -> None:
    tune(event.assoc.dul.socket.socket, event.assoc.network_timeout)  # type: ignore[union-attr,arg-type]


def _make_implicit(dataset: Dataset) -> None:
    """Has pydicom copy each value's bytes. To convert, it would decode them, which can alter a name or an ID."""
    for element in list(dataset.values()):
        if element.VR == "SQ":
            for item in dataset[element.tag].value:
                _make_implicit(item)
    dataset.set_original_encoding(True, True, dataset.original_character_set)
