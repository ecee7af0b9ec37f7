"""A bare sender and a bare archive on loopback, which stand in for a modality and a PACS."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydicom.uid import ExplicitVRLittleEndian
from pynetdicom import _config, build_context, evt

from node.dicom.network.association import status_code, unless_ended
from node.dicom.network.entity import new_entity
from node.dicom.network.statuses import SUCCESS

_TIMEOUT_SECONDS = 60


@contextmanager
def plain_archive(
    ae_title: str, classes: Iterable[str], keep: Callable[[str, bytes], object]
) -> Iterator[int]:
    """Gives its port. `keep` gets each object's SOP class and file."""

    def on_store(event: evt.Event) -> int:
        keep(str(event.request.AffectedSOPClassUID), event.encoded_dataset())
        return SUCCESS

    server = new_entity(ae_title, _TIMEOUT_SECONDS).start_server(
        ("127.0.0.1", 0),
        block=False,
        contexts=[build_context(sop_class, ExplicitVRLittleEndian) for sop_class in classes],
        evt_handlers=[(evt.EVT_C_STORE, on_store)],
    )
    assert server
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()


@contextmanager
def plain_sender(
    calling_ae: str, called_ae: str, port: int, contexts: Iterable[tuple[str, str]]
) -> Iterator[Callable[[Path], int]]:
    """Proposes pairs of a SOP class and a syntax. Gives a function that sends a file and returns the status."""
    _config.STORE_SEND_CHUNKED_DATASET = True  # the bytes as they are, damaged or not
    proposed = [build_context(*pair) for pair in contexts]
    association = new_entity(calling_ae, _TIMEOUT_SECONDS).associate(
        "127.0.0.1", port, proposed, ae_title=called_ae
    )

    def send(file: Path) -> int:
        with unless_ended():
            return status_code(association.send_c_store(file))

    try:
        yield send
    finally:
        association.release()
