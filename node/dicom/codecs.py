"""Decodes one compressed frame. The decoders believe a stream's own size, so it is checked first."""

import struct
from collections.abc import Callable

import imagecodecs
import numpy as np
from pydicom import uid

from node.dicom.header import UnreadableError

Shape = tuple[int, int]

_LOSSLESS_JPEG_FRAME, _JPEG_LS_FRAME, _START_OF_SCAN = 0xC3, 0xF7, 0xDA
END_OF_IMAGE = b"\xff\xd9"
_CODING_STYLE = 0x52
_MAX_TILES = 4096  # OpenJPEG allocates for each one before it reads any
_CUT_SHORT = "The compressed pixel data is cut short"
_LEAST_SHARE = 0.98  # of our own lossless stream's length; encoders differ by less, or write longer ones


class LossyError(UnreadableError):
    def __init__(self) -> None:
        super().__init__("The pixel data is lossy")


def decode_frame(syntax: str, stream: bytes, shape: Shape, dtype: np.dtype) -> np.ndarray:
    """The frame's cells, unsigned."""
    try:
        frame = DECODERS[syntax](stream, shape, dtype)
    except (RuntimeError, ValueError, IndexError, struct.error) as error:
        raise UnreadableError(f"The compressed pixel data cannot be decoded: {error}") from None
    return frame.view(dtype) if frame.itemsize == dtype.itemsize else frame.astype(dtype)


def _jpeg(stream: bytes, shape: Shape, dtype: np.dtype) -> np.ndarray:
    precision, _ = _check_jpeg(stream, _LOSSLESS_JPEG_FRAME, shape, dtype)
    frame = imagecodecs.jpeg8_decode(stream)
    # Where the data runs out before its end marker, libjpeg-turbo silently fills the rest with mid-grey.
    if (frame[-1] == 1 << (precision - 1)).all():
        raise UnreadableError(_CUT_SHORT)
    return frame


def _jpeg_ls(stream: bytes, shape: Shape, dtype: np.dtype) -> np.ndarray:
    _, scan = _check_jpeg(stream, _JPEG_LS_FRAME, shape, dtype)
    if stream[scan + 7]:  # NEAR, the error that the encoder allowed itself
        raise LossyError
    return imagecodecs.jpegls_decode(stream)


def _jpeg_2000(stream: bytes, shape: Shape, dtype: np.dtype) -> np.ndarray:
    stream = _codestream(stream)
    right, bottom, left, top, tile_width, tile_height, _, _, components, depth = struct.unpack_from(
        ">8LHB", stream, 8
    )
    _check_size((bottom - top, right - left), components, (depth & 0x7F) + 1, shape, dtype)
    if right * bottom > _MAX_TILES * tile_width * tile_height:
        raise UnreadableError(f"The JPEG 2000 stream has more than {_MAX_TILES} tiles")
    if (
        stream[_find_marker(stream, {_CODING_STYLE}) + 13] != 1
    ):  # the coding style must name the reversible wavelet
        raise LossyError
    return imagecodecs.jpeg2k_decode(stream).reshape(shape)  # unlike OpenJPH, OpenJPEG notices a cut


def _whole_jpeg_2000(stream: bytes, shape: Shape, dtype: np.dtype) -> np.ndarray:
    """A reversible stream may have been cut to a rate. It is then shorter than its own pixels need."""
    stream = _codestream(stream)
    frame = _jpeg_2000(stream, shape, dtype)
    levels = stream[_find_marker(stream, {_CODING_STYLE}) + 9]
    whole = imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True, resolutions=levels + 1)
    if len(stream) + 256 < _LEAST_SHARE * len(whole):  # its headers may be shorter, too
        raise LossyError
    return frame


def _codestream(stream: bytes) -> bytes:
    return stream[max(stream.find(b"\xff\x4f\xff\x51"), 0) :]  # some senders wrap it in a JP2 file


def _rle(stream: bytes, shape: Shape, dtype: np.dtype) -> np.ndarray:
    count, *offsets = struct.unpack_from("<16L", stream)
    if count != dtype.itemsize:
        raise ValueError(f"{count} RLE segments for {dtype.itemsize} bytes a pixel")
    size = shape[0] * shape[1]
    cells = np.empty((size, count), np.uint8)
    plane = bytearray(size + 128)  # room for the padding that some encoders add
    for index, (start, end) in enumerate(zip(offsets[:count], [*offsets[1:count], None], strict=True)):
        decoded = imagecodecs.packbits_decode(stream[start:end], out=plane)
        if len(decoded) < size:
            raise UnreadableError(_CUT_SHORT)
        cells[:, count - 1 - index] = np.frombuffer(decoded, np.uint8, size)  # the high byte comes first
    return cells.view(dtype.newbyteorder("<")).reshape(shape)


def _check_jpeg(stream: bytes, frame_marker: int, shape: Shape, dtype: np.dtype) -> tuple[int, int]:
    """The precision, and the offset of the scan header."""
    frame = _find_marker(stream, {_JPEG_LS_FRAME, *range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC})
    if stream[frame + 1] != frame_marker:
        raise UnreadableError("The JPEG stream is not of the lossless kind that its transfer syntax states")
    precision, rows, columns, components = struct.unpack_from(">BHHB", stream, frame + 4)
    _check_size((rows, columns), components, precision, shape, dtype)
    scan = _find_marker(stream, {_START_OF_SCAN})
    if stream.rfind(END_OF_IMAGE) < scan:
        raise UnreadableError(_CUT_SHORT)
    return precision, scan


def _find_marker(stream: bytes, wanted: set[int]) -> int:
    offset = 0
    for _ in range(10_000):
        prefix, marker, length = struct.unpack_from(">BBH", stream, offset)
        if prefix != 0xFF:
            break
        if marker in wanted:
            return offset
        # A fill byte, or the start of an image, has no length.
        offset += 1 if marker == 0xFF else 2 if marker in (0xD8, 0x4F) else 2 + length
    raise ValueError("its markers are damaged")


def _check_size(found: Shape, components: int, precision: int, shape: Shape, dtype: np.dtype) -> None:
    if found != shape or components != 1 or precision > 8 * dtype.itemsize:
        raise UnreadableError("The compressed pixel data does not have the size that the header states")


DECODERS: dict[str, Callable[[bytes, Shape, np.dtype], np.ndarray]] = {
    uid.JPEGLossless: _jpeg,
    uid.JPEGLosslessSV1: _jpeg,
    uid.JPEGLSLossless: _jpeg_ls,
    uid.JPEG2000Lossless: _jpeg_2000,
    uid.HTJ2KLossless: _jpeg_2000,
    uid.HTJ2KLosslessRPCL: _jpeg_2000,
    uid.RLELossless: _rle,
    # These may be lossy, and are decoded if the stream is not.
    uid.JPEG2000: _whole_jpeg_2000,
    uid.HTJ2K: _whole_jpeg_2000,
    uid.JPEGLSNearLossless: _jpeg_ls,
    uid.JPEGExtended12Bit: _jpeg,
    uid.JPEGBaseline8Bit: _jpeg,
}
