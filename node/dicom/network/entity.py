"""pynetdicom as this package needs it: quiet, quick, and with a time-out on everything."""

import logging
import socket
import threading
import warnings
from contextlib import suppress

from pynetdicom import AE, _config
from pynetdicom._validators import validate_ae
from pynetdicom.association import Association
from pynetdicom.dul import DULServiceProvider
from pynetdicom.fsm import InvalidEventError

from node.dicom.encoding import IMPLEMENTATION_NAME

MAX_PDU = 1 << 20  # the default of 16 kB halves the speed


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


def why_not_connected(association: Association) -> str | None:
    return vars(association.dul).get("cause")


class _KeepCause(logging.Handler):
    """pynetdicom tells only its log why a connection failed. That log may quote datasets, so it ends here."""

    def emit(self, record: logging.LogRecord) -> None:
        thread, message = threading.current_thread(), str(record.msg)
        if isinstance(thread, DULServiceProvider) and message.startswith("TCP Initialisation Error"):
            vars(thread)["cause"] = message.partition(": ")[2]


def _run_until_aborted(thread: DULServiceProvider) -> None:
    """The thread ends with this error when a peer aborts just as we send; the association is over anyway."""
    with suppress(InvalidEventError):
        threading.Thread.run(thread)


def _check_title(value: str) -> tuple[bool, str]:
    """pynetdicom holds a peer's software version to this rule too, and some pad theirs with NULs."""
    return validate_ae(value.rstrip("\0"))


_config.VALIDATORS["AE"] = _check_title
DULServiceProvider.run = _run_until_aborted  # type: ignore[assignment]
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
logging.getLogger("pynetdicom").addHandler(_KeepCause(logging.ERROR))
logging.getLogger("pynetdicom").propagate = False
warnings.filterwarnings("ignore", module="pynetdicom")
