"""Finds and decodes the pixel data. Every size is checked before anything is allocated for it."""

import hashlib
import io
import math
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydicom import Dataset, uid

from node.dicom.bits import stated_bits, stored_values
from node.dicom.codecs import DECODERS, END_OF_IMAGE, LossyError, decode_frame
from node.dicom.header import UNDEFINED_LENGTH, UnreadableError, locate_pixels
from node.dicom.syntaxes import LOSSLESS_SYNTAXES, MAYBE_LOSSY_SYNTAXES, syntax_of
from node.dicom.values import number, short, text

MAX_PIXELS = 64_000_000  # the largest detectors have 28 million, and a film scanned at 43.5 µm has 39
MAX_FRAGMENTS = 100_000
_ITEM, _END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_CUT_SHORT = "The pixel data is cut short"


class PixelElement(NamedTuple):
    value: memoryview
    is_encapsulated: bool
    is_big_endian: bool
    is_words: bool  # OW, whose bytes are swapped in pairs even if a pixel has only one


@dataclass(frozen=True)
class DicomFile:
    header: Dataset
    data: memoryview
    dataset_offset: int
    pixels_offset: int

    @classmethod
    def parse(cls, data: bytes | bytearray | memoryview) -> "DicomFile":
        stream = io.BytesIO(data)  # shares the memory of `bytes`; another buffer is copied until it closes
        with stream:
            header, dataset_offset, pixels_offset = locate_pixels(stream)
        return cls(header, memoryview(data).cast("B"), dataset_offset, pixels_offset)

    @property
    def shape(self) -> tuple[int, int]:
        return short(self.header, "Rows") or 0, short(self.header, "Columns") or 0

    @cached_property
    def frames(self) -> np.ndarray:
        """The stored values by frame, row and column. Plain ones are a read-only view of the file."""
        syntax, bits = syntax_of(self.header), short(self.header, "BitsAllocated")
        shape = (int(number(self.header, "NumberOfFrames") or 1), *self.shape)
        if min(shape) < 1:
            raise UnreadableError("The header does not give the image's size")
        if math.prod(shape) > MAX_PIXELS:
            raise UnreadableError(f"The image has more than {MAX_PIXELS:,} pixels")
        if syntax in MAYBE_LOSSY_SYNTAXES and (self._is_flagged_lossy or shape[0] > 1):
            raise LossyError
        if syntax not in (*LOSSLESS_SYNTAXES, *MAYBE_LOSSY_SYNTAXES):
            raise UnreadableError("The transfer syntax is not one that this software decodes")
        if bits not in (8, 16) or short(self.header, "SamplesPerPixel") not in (1, None):
            raise UnreadableError("The pixels are not grey values of 8 or 16 bits")
        dtype = np.dtype(f"u{bits // 8}")
        element = self.pixel_element(math.prod(shape) * dtype.itemsize)
        if syntax in DECODERS and element.value[:4] == _ITEM:  # whether or not its length is left undefined
            return stored_values(
                _decode(syntax, _fragments(element.value, syntax), shape, dtype), self.header
            )
        if element.is_encapsulated or syntax in DECODERS:
            raise UnreadableError("The pixel data is not in the form that its transfer syntax states")
        return stored_values(_plain(element, shape, dtype), self.header)

    @property
    def is_lossy(self) -> bool:
        """By the header's flag, or where the syntax allows both, by the stream."""
        syntax = syntax_of(self.header)
        if self._is_flagged_lossy or syntax not in MAYBE_LOSSY_SYNTAXES:
            return self._is_flagged_lossy
        try:
            self.frames  # noqa: B018
        except UnreadableError as error:
            return isinstance(error, LossyError) or syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
        return False

    @property
    def has_more_bits(self) -> bool:
        """Than the header states. They were kept."""
        return bool(int(self.frames.max()) >> stated_bits(self.header, 8 * self.frames.itemsize) > 0)

    @property
    def pixel_sha256(self) -> str | None:
        """Of the stored values, whatever their syntax; of the encoded bytes if they cannot be decoded."""
        with suppress(UnreadableError):
            digest = hashlib.sha256(struct.pack("<3L", *self.frames.shape))
            digest.update(self.frames.data)
            return digest.hexdigest()
        with suppress(UnreadableError):
            value = self.pixel_element().value
            return hashlib.sha256(
                self.data[self.dataset_offset :] if self._is_deflated else value
            ).hexdigest()
        return None

    def pixel_element(self, expected_bytes: int = 0) -> PixelElement:
        """Of a deflated file, no more is inflated than the expected bytes, and enough to notice an excess."""
        data = self.data
        if self._is_deflated:
            data = _inflate(data[self.dataset_offset :], self.pixels_offset + expected_bytes + (1 << 18))
        element = data[self.pixels_offset :]
        order = ">" if syntax_of(self.header) == uid.ExplicitVRBigEndian else "<"
        if len(element) < 12 or struct.unpack_from(f"{order}HH", element) != (0x7FE0, 0x0010):
            raise UnreadableError("The file ends before its pixel data")
        vr = bytes(element[4:8])
        start = 12 if vr in (b"OW\0\0", b"OB\0\0", b"UN\0\0") else 8
        (length,) = struct.unpack_from(f"{order}L", element, start - 4)
        return PixelElement(
            element[start : start + length], length == UNDEFINED_LENGTH, order == ">", vr[:2] == b"OW"
        )

    @property
    def _is_flagged_lossy(self) -> bool:
        return text(self.header, "LossyImageCompression") in ("01", "1")

    @property
    def _is_deflated(self) -> bool:
        return syntax_of(self.header) == uid.DeflatedExplicitVRLittleEndian


def _inflate(data: memoryview, limit: int) -> memoryview:
    try:
        return memoryview(zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, limit))
    except zlib.error:
        raise UnreadableError("The deflated pixel data is damaged") from None


def _plain(element: PixelElement, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    value = element.value
    if element.is_big_endian and (element.is_words or dtype.itemsize == 2):
        value = np.frombuffer(value, np.uint16, len(value) // 2).byteswap().data.cast("B")
    excess = len(value) - math.prod(shape) * dtype.itemsize
    if excess < 0:
        raise UnreadableError(_CUT_SHORT)
    if excess >= max(min(shape[1:]) * dtype.itemsize, 2):
        # A whole row or column too many: the stated size is wrong, and the image would come out sheared.
        raise UnreadableError("The pixel data is longer than the header's rows and columns allow")
    return np.require(np.frombuffer(value, dtype, math.prod(shape)).reshape(shape), requirements="A")


def _fragments(value: memoryview, syntax: str) -> list[memoryview]:
    """The items after the offset table (PS3.5 A.4), without copying them."""
    found: list[memoryview] = []
    offset = 0
    while value[offset : offset + 4] == _ITEM and offset + 8 <= len(value):
        (length,) = struct.unpack_from("<L", value, offset + 4)
        found.append(value[offset + 8 : offset + 8 + length])
        offset += 8 + length
        if len(found) > MAX_FRAGMENTS:
            raise UnreadableError(f"The pixel data has more than {MAX_FRAGMENTS:,} fragments")
    if found and not any(found[0][:4]):  # an offset table is empty or starts at 0; some senders leave it out
        del found[0]
    if found and offset <= len(value):
        # The delimiter may be missing too. RLE has no end marker, and its decoder counts the pixels.
        is_delimited = value[offset : offset + 4] == _END_OF_ITEMS
        if is_delimited or syntax == uid.RLELossless or END_OF_IMAGE in bytes(found[-1][-4:]):
            return found
    is_cut = offset + 8 > len(value)
    raise UnreadableError(_CUT_SHORT if is_cut else "The compressed pixel data is damaged")


def _decode(
    syntax: str, fragments: list[memoryview], shape: tuple[int, int, int], dtype: np.dtype
) -> np.ndarray:
    if shape[0] == 1:
        return decode_frame(syntax, b"".join(fragments), shape[1:], dtype)[None]
    if len(fragments) != shape[0]:
        raise UnreadableError("The frames are not one fragment each")
    return np.stack([decode_frame(syntax, bytes(fragment), shape[1:], dtype) for fragment in fragments])
