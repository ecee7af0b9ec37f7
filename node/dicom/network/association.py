"""Opens associations to peers, and turns pynetdicom's silent failures into errors that name the cause."""

import logging
import socket
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, _config, build_context, evt
from pynetdicom.association import Association
from pynetdicom.dul import DULServiceProvider

from node.dicom.encoding import IMPLEMENTATION_NAME
from node.dicom.network.tls import tls_context
from node.errors import NodeError
from node.settings.peers import Destination

MAX_PDU = 1 << 20  # the default of 16 kB halves the speed


class PeerError(NodeError):
    """The peer cannot be reached, or takes nothing at the moment."""


class _KeepCause(logging.Handler):
    """pynetdicom tells only its log why a connection failed. That log may quote datasets, so it ends here."""

    def emit(self, record: logging.LogRecord) -> None:
        thread, message = threading.current_thread(), str(record.msg)
        if isinstance(thread, DULServiceProvider) and message.startswith("TCP Initialisation Error"):
            vars(thread)["cause"] = message.partition(": ")[2]


_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
logging.getLogger("pynetdicom").addHandler(_KeepCause(logging.ERROR))
logging.getLogger("pynetdicom").propagate = False


def new_entity(ae_title: str, timeout_seconds: float) -> AE:
    entity = AE(ae_title)
    entity.implementation_version_name = IMPLEMENTATION_NAME
    entity.maximum_pdu_size = MAX_PDU
    entity.dimse_timeout = entity.network_timeout = timeout_seconds
    entity.acse_timeout = entity.connection_timeout = min(timeout_seconds, 15)
    return entity


def tune(connection: socket.socket, timeout_seconds: float | None) -> None:
    """pynetdicom leaves sockets blocking for ever, and waiting 40 ms before each short message."""
    connection.settimeout(timeout_seconds)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


@contextmanager
def associate(
    calling_ae: str, peer: Destination, classes: Iterable[str], handlers: Sequence[Any] = ()
) -> Iterator[Association]:
    """Gives an association that is not established if the peer answered but accepts none of the classes."""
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
            evt_handlers=[(evt.EVT_CONN_OPEN, _on_open), *handlers],
        )
    except (OSError, UnicodeError) as error:
        raise PeerError(f"Cannot connect to {where}: {error}") from None
    if association.is_rejected:
        answer = association.acceptor.primitive
        raise PeerError(f"{where} rejected the association: {answer.reason_str if answer else 'no reason'}")
    if not association.is_established and not association.rejected_contexts:
        cause = vars(association.dul).get(
            "cause", "it hung up or gave no DICOM answer; do both ends agree on TLS?"
        )
        raise PeerError(f"Cannot connect to {where}: {cause}")
    try:
        yield association
    except BaseException:
        association.abort()
        raise
    association.release()


def _on_open(event: evt.Event) -> None:
    tune(event.assoc.dul.socket.socket, event.assoc.network_timeout)  # type: ignore[union-attr,arg-type]


def accepts(association: Association, sop_class: str, syntax: str | None = None) -> bool:
    return any(
        context.abstract_syntax == sop_class and syntax in (None, *context.transfer_syntax)
        for context in association.accepted_contexts
    )


def status_code(answer: Dataset) -> int:
    if "Status" not in answer:  # pynetdicom's sign of a time-out or an abort
        raise PeerError("The peer broke off, or did not answer in time")
    return int(answer.Status)
