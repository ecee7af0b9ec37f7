"""The Deflated transfer syntax (PS3.5 A.5) for our own files: still DICOM, and a mask shrinks to kilobytes."""

import struct
import zlib

from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian

from node.dicom.encoding import encode

_PREFIX = bytes(128) + b"DICM"
_META_START = len(_PREFIX) + 12  # after the element that gives the rest of the group's length
_PLAIN = encode({"TransferSyntaxUID": ExplicitVRLittleEndian})
_DEFLATED = encode({"TransferSyntaxUID": DeflatedExplicitVRLittleEndian})
_RAW = -zlib.MAX_WBITS  # without zlib's own header
_PICTURE_BYTES = 16 << 20  # above this, the best compression would take seconds


def deflated(file: bytes) -> bytes:
    """`file` is as `encode_file` writes it."""
    meta, body = _split(file)
    packed = zlib.compress(body, 1 if len(body) > _PICTURE_BYTES else 6, _RAW)
    return _join(meta.replace(_PLAIN, _DEFLATED), packed + bytes(len(packed) % 2))


def inflated(file: bytes) -> bytes:
    """The very bytes that `deflated` was given. A file that is not deflated comes back as it is."""
    meta, body = _split(file)
    if _DEFLATED not in meta:
        return file
    return _join(meta.replace(_DEFLATED, _PLAIN), zlib.decompress(body, _RAW))


def _split(file: bytes) -> tuple[bytes, memoryview]:
    end = _META_START + struct.unpack_from("<L", file, _META_START - 4)[0]
    return file[_META_START:end], memoryview(file)[end:]


def _join(meta: bytes, body: bytes) -> bytes:
    return b"".join([_PREFIX, encode({"FileMetaInformationGroupLength": len(meta)}), meta, body])
