"""The DICOM port: accepts connections, each in a thread of its own, and drains them at the end."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pynetdicom import _config, build_context
from pynetdicom.presentation import PresentationContext
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from node.dicom.network.entity import new_entity, tune
from node.dicom.network.incoming import Incoming
from node.dicom.network.receiver import Receiver
from node.dicom.network.services import COMMITMENT, VERIFICATION
from node.dicom.network.tls import tls_context
from node.errors import NodeError
from node.settings.model import Dicom

GREETING_SECONDS = 10  # for the TLS handshake, and again for the first byte
MAX_CONNECTIONS = 300  # with a file each, still under the 1024 descriptors that select() can watch
DRAIN_SECONDS = 20

_config.UNRESTRICTED_STORAGE_SERVICE = True  # private and future storage classes too


class CannotListenError(NodeError):
    """The port is taken, or the address is not this machine's."""


def service_contexts() -> list[PresentationContext]:
    """What is offered beside storage."""
    commitment = build_context(COMMITMENT)
    commitment.scu_role = commitment.scp_role = True  # the archive calls back with the roles reversed
    return [build_context(VERIFICATION), commitment]


class _Connection(RequestHandler):
    server: "_Server"

    def handle(self) -> None:
        receiver = self.server.receiver
        # pynetdicom would count a bare connection as an association, so it only meets peers that speak.
        if not self._greet():
            return
        tune(self.request, self.server.ae.network_timeout)
        association = self._create_association()
        association.daemon = association.dul.daemon = True
        with receiver.session(self.client_address[0]) as session:
            Incoming(association, session, receiver.record_commitment)
            association.start()
            association.join()
            with suppress(OSError):
                self.request.shutdown(socket.SHUT_RDWR)
            association.dul.kill_dul()
            association.dul.join()

    def finish(self) -> None:
        self.request.close()

    def _greet(self) -> bool:
        self.request.settimeout(GREETING_SECONDS)
        try:
            if not self.request.recv(1, socket.MSG_PEEK):
                return False
        except OSError:
            return False
        if self.server.tls:
            try:  # here and not in the accept loop, where one silent client would block all others
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
            except OSError as error:
                cause = getattr(error, "reason", None) or type(error).__name__
                self.server.receiver.note_refusal(self.client_address[0], f"TLS failed: {cause}")
                return False
        return True


class _Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, dicom: Dicom, receiver: Receiver) -> None:
        self.receiver = receiver
        self.tls = tls_context(dicom.tls, server=True) if dicom.tls else None
        self.connections: set[Any] = set()
        entity = new_entity(dicom.ae_title, dicom.timeout_seconds)
        entity.maximum_associations = dicom.max_associations
        contexts = service_contexts()
        super().__init__(
            entity, (dicom.host, dicom.port), dicom.ae_title, contexts, request_handler=_Connection
        )

    def verify_request(self, request: Any, client_address: Any) -> bool:
        is_full = len(self.connections) >= MAX_CONNECTIONS
        reason = self.receiver.why_refused(client_address[0]) or (is_full and "too many connections are open")
        if reason:
            self.receiver.note_refusal(client_address[0], reason)
        else:
            self.connections.add(request)
        return not reason

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self.connections.discard(request)


@contextmanager
def listening(
    dicom: Dicom, receiver: Receiver, start_thread: Callable[[str, Callable[[], None]], object]
) -> Iterator[None]:
    try:
        server = _Server(dicom, receiver)
    except OSError as error:
        raise CannotListenError(f"dicom: cannot listen on {dicom.host}:{dicom.port}: {error}") from None
    server.ae._servers.append(server)  # `shutdown` expects to find it there
    start_thread("DICOM listener", server.serve_forever)
    try:
        yield
    finally:
        server.shutdown()
        deadline = time.monotonic() + DRAIN_SECONDS
        for association in server.active_associations:
            association.join(max(deadline - time.monotonic(), 0))
        for association in server.active_associations:
            association.abort(block=False)
