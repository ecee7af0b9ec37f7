"""Reads a file up to its pixels, within limits on what a header may cost."""

import io
import zlib
from contextlib import suppress
from typing import BinaryIO, NamedTuple, cast

from pydicom import Dataset, FileMetaDataset
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_dataset, read_partial
from pydicom.uid import DeflatedExplicitVRLittleEndian

from node.dicom.values import text, words
from node.errors import NodeError

MAX_DEPTH = 32  # real objects nest about ten sequences
MAX_ELEMENTS = 100_000
MAX_DEFLATED_HEADER_BYTES = 4 << 20
_MAX_VALUE_BYTES = 1 << 20  # longer values are stepped over: nothing that we read is that long
SIGNATURE_BYTES = 132
UNDEFINED_LENGTH = 0xFFFFFFFF
_STUDY_UID, _PIXEL_DATA = 0x0020000D, 0x7FE00010
_PAST_THE_STUDY = (0x00210000, 0x0020000F)  # with the side, and with only the study and series UIDs
_ITEM_TAGS = {True: b"\xfe\xff\x00\xe0", False: b"\xff\xfe\xe0\x00"}  # by whether little endian


class UnreadableError(NodeError):
    """The file is not DICOM, is damaged, or is past a limit."""


class NotDicomError(UnreadableError):
    def __init__(self) -> None:
        super().__init__("Not a DICOM file")


_TOO_DEEP = f"The header nests sequences more than {MAX_DEPTH} deep"
_TOO_MANY = f"The header has more than {MAX_ELEMENTS:,} elements"


class Uids(NamedTuple):
    """One that is absent, or not there in full, is empty."""

    sop_class: str = ""
    sop_instance: str = ""
    study: str = ""


class _Metered:
    """Stops a parser that reads without end, or that believes a length beyond the end of the file."""

    def __init__(self, file: BinaryIO) -> None:
        self.seek, self.tell, self._read = file.seek, file.tell, file.read
        self._size = file.seek(0, io.SEEK_END)
        self.reads_left = 2 * MAX_ELEMENTS  # one for a tag, one for its value
        file.seek(0)

    def read(self, count: int) -> bytes:
        self.reads_left -= 1
        if self.reads_left < 0:
            raise UnreadableError(_TOO_MANY)
        return self._read(min(count, self._size))


def looks_like_dicom(start: bytes) -> bool:
    """By the prefix after the preamble, or else by the first group: file meta or identification."""
    return start[128:SIGNATURE_BYTES] == b"DICM" or start.startswith((b"\x02\x00", b"\x08\x00", b"\x00\x08"))


def read_header(file: BinaryIO, max_value_bytes: int | None = _MAX_VALUE_BYTES) -> Dataset:
    """The elements before the pixels. The preamble and the file meta group may be missing."""
    return locate_pixels(file, max_value_bytes)[0]


def salvage_header(file: BinaryIO) -> Dataset:
    """The header, or of a damaged one as much as tells its study, whose reports must show the failure."""
    try:
        return read_header(file)
    except UnreadableError:
        for end_tag in _PAST_THE_STUDY:
            with suppress(UnreadableError):
                header = locate_pixels(file, end_tag=end_tag)[0]
                if text(header, "StudyInstanceUID"):
                    return header
        raise


def peek_at_uids(start: bytes | bytearray) -> Uids:
    """From the start of a file that is damaged, or is still arriving."""
    for last_tag in (_STUDY_UID, 0):  # failing the dataset, its file meta information
        with suppress(Exception):  # cut off at any byte, it fails in any way
            return _uids_in(_read_through(last_tag, start))
    return Uids()


def _read_through(last_tag: int, start: bytes | bytearray) -> Dataset:
    return read_partial(io.BytesIO(start), lambda tag, vr, length: tag > last_tag)


def _uids_in(header: Dataset) -> Uids:
    def whole(keyword: str) -> str:
        return "" if _is_cut(header.get_item(keyword)) else words(header, keyword)

    sop_class, sop_instance = (
        whole(keyword) or str(header.file_meta.get(f"MediaStorage{keyword}") or "")
        for keyword in ("SOPClassUID", "SOPInstanceUID")
    )
    return Uids(sop_class, sop_instance, whole("StudyInstanceUID"))


def locate_pixels(
    file: BinaryIO, max_value_bytes: int | None = _MAX_VALUE_BYTES, end_tag: int = _PIXEL_DATA
) -> tuple[Dataset, int, int]:
    """The header, and two offsets: of the dataset in the file, and of the pixel data element.

    In a deflated file the second counts inflated bytes from the start of the dataset.
    """

    def at_end(tag: int, vr: str | None, length: int) -> bool:
        return int(tag) >= end_tag

    metered = _Metered(file)
    try:
        meta = _read_meta(cast(BinaryIO, metered))
        start = file.tell()
        if text(meta, "TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
            inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(
                file.read(MAX_DEFLATED_HEADER_BYTES), MAX_DEFLATED_HEADER_BYTES
            )
            metered = _Metered(io.BytesIO(inflated))
            header = read_dataset(cast(BinaryIO, metered), False, True, stop_when=at_end)
            header.file_meta = FileMetaDataset(meta)
            if metered.tell() >= MAX_DEFLATED_HEADER_BYTES:
                raise UnreadableError(
                    f"The header inflates to more than {MAX_DEFLATED_HEADER_BYTES >> 20} MB"
                )
        else:
            file.seek(0)
            header = read_partial(cast(BinaryIO, metered), at_end, max_value_bytes, force=True)
        _check_whole(header)
        _check_nesting(header)
    except (UnreadableError, MemoryError):
        raise
    except Exception as error:  # pydicom raises all kinds, and its messages may quote values
        if isinstance(error, RecursionError) or isinstance(error.__context__, RecursionError):
            raise UnreadableError(_TOO_DEEP) from None
        raise UnreadableError(
            _TOO_MANY if metered.reads_left < 0 else "The DICOM header is damaged"
        ) from None
    return header, start, metered.tell()


def _read_meta(file: BinaryIO) -> Dataset:
    start = file.read(SIGNATURE_BYTES)
    if not looks_like_dicom(start):
        raise NotDicomError
    file.seek(SIGNATURE_BYTES if start[128:] == b"DICM" else 0)
    return read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag >> 16 != 2)


def _check_whole(header: Dataset) -> None:
    """pydicom stops without a word where a file ends."""
    last = next(reversed(list(header.values())), None)
    if last is None or _is_cut(last):
        raise UnreadableError("The file ends in the middle of its header")


def _is_cut(element: object) -> bool:
    return (
        isinstance(element, RawDataElement)
        and element.value is not None
        and len(element.value) < element.length < UNDEFINED_LENGTH
    )


def _check_nesting(header: Dataset) -> None:
    pending, items = [(header, 0)], 0
    while pending:
        dataset, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise UnreadableError(_TOO_DEEP)
        for element in list(dataset.values()):
            if isinstance(element, RawDataElement):
                # Parsing is slow, and a value cannot nest deeper than it has items.
                marker = _ITEM_TAGS[element.is_little_endian]
                if not element.value or not element.value.startswith(marker):
                    continue
                count = element.value.count(marker)
                if items + count > MAX_ELEMENTS:
                    raise UnreadableError(_TOO_MANY)
                if depth + count <= MAX_DEPTH:
                    continue
                element = dataset[element.tag]
            if element.VR == "SQ":
                items += len(element.value)
                pending += [(item, depth + 1) for item in element.value]
