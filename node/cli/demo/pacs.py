"""The demo's other two machines: a modality that sends files, and a PACS that keeps what it gets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from pydicom.filereader import read_file_meta_info

from node.analysis.results.classes import SOP_CLASSES
from node.dicom.network.association import PeerError
from node.dicom.network.plain_peers import plain_archive, plain_sender
from node.errors import NodeError

AE_TITLE = "DEMO_PACS"
_NAMES = {sop_class: kind for kind, sop_class in reversed(SOP_CLASSES.items())}


@contextmanager
def receiving_pacs(folder: Path) -> Iterator[int]:
    """Gives its port."""

    def keep(sop_class: str, file: bytes) -> None:
        (folder / f"{_NAMES.get(sop_class, 'other')}-{uuid4().hex[:8]}.dcm").write_bytes(file)

    folder.mkdir(parents=True)
    with plain_archive(AE_TITLE, _NAMES, keep) as port:
        yield port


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
    with plain_sender("DEMO_MODALITY", called_ae, port, set(map(sendable, files))) as send:
        for file in files:
            if code := send(file):
                raise PeerError(f"The node refused {file} with 0x{code:04X}")
            yield file
