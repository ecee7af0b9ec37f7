"""The demo's other two machines: a modality that sends files, and a PACS that keeps what it gets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from pydicom.filereader import read_file_meta_info
from pydicom.uid import ExplicitVRLittleEndian
from pynetdicom import _config, build_context, evt

from node.analysis.results.classes import SOP_CLASSES
from node.dicom.network.association import PeerError, new_entity, status_code
from node.errors import NodeError

AE_TITLE = "DEMO_PACS"
_NAMES = {sop_class: kind for kind, sop_class in reversed(SOP_CLASSES.items())}


@contextmanager
def receiving_pacs(folder: Path) -> Iterator[int]:
    """Gives its port."""

    def keep(event: evt.Event) -> int:
        kind = _NAMES.get(str(event.request.AffectedSOPClassUID), "other")
        (folder / f"{kind}-{uuid4().hex[:8]}.dcm").write_bytes(event.encoded_dataset())
        return 0

    folder.mkdir(parents=True)
    server = new_entity(AE_TITLE, 60).start_server(
        ("127.0.0.1", 0),
        block=False,
        contexts=[build_context(sop_class, ExplicitVRLittleEndian) for sop_class in _NAMES],
        evt_handlers=[(evt.EVT_C_STORE, keep)],
    )
    assert server
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()


def sendable(file: Path) -> tuple[str, str]:
    """The file's SOP class and transfer syntax."""
    try:
        meta = read_file_meta_info(file)
        assert meta.MediaStorageSOPInstanceUID and meta.MediaStorageSOPClassUID and meta.TransferSyntaxUID
    except Exception:  # pydicom raises all kinds
        raise NodeError(
            f"{file} is not a DICOM file with its meta header, so no modality could send it; "
            "`mammonode analyze` reads pictures and bare datasets too"
        ) from None
    return meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID


def send_files(files: list[Path], port: int, called_ae: str) -> Iterator[Path]:
    """Sends on one association, as a modality does, and yields each file once it is acknowledged."""
    _config.STORE_SEND_CHUNKED_DATASET = True  # the bytes as they are, damaged or not
    contexts = [build_context(*pair) for pair in set(map(sendable, files))]
    association = new_entity("DEMO_MODALITY", 60).associate("127.0.0.1", port, contexts, ae_title=called_ae)
    try:
        for file in files:
            if code := status_code(association.send_c_store(file)):
                raise PeerError(f"The node refused {file} with 0x{code:04X}")
            yield file
    finally:
        association.release()
