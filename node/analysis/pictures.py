"""Turns a PNG, PGM, TIFF or JPEG into DICOM, so that one path analyzes both and results can cite it."""

import hashlib
import io

import cv2
import numpy as np
from PIL import Image
from pydicom import uid

from node.dicom.encoding import decimal, derived_uid, encode_file
from node.dicom.header import UnreadableError
from node.dicom.patient import REQUIRED_ATTRIBUTES
from node.dicom.pixels import MAX_PIXELS

_DAMAGED = "The picture is damaged or cut short"
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"P2", b"P5", b"P6")


def is_picture(data: bytes) -> bool:
    """By content. A DICOM file's preamble may itself look like a TIFF."""
    return data.startswith(_SIGNATURES) and data[128:132] != b"DICM"


def picture_as_dicom(data: bytes, spacing_mm: float, view: str | None) -> bytes:
    """A Secondary Capture in a study of its own, with no patient. The same picture gets the same UIDs."""
    pixels = decode_picture(data)
    key = (hashlib.sha256(data).hexdigest(), spacing_mm, view)
    return encode_file(
        dict.fromkeys([*REQUIRED_ATTRIBUTES, "PatientOrientation", "Laterality"])
        | {
            "SOPClassUID": uid.SecondaryCaptureImageStorage,
            "StudyInstanceUID": derived_uid("study", key),
            "SeriesInstanceUID": derived_uid("series", key),
            "SOPInstanceUID": derived_uid("image", key),
            "Modality": "MG",
            "BodyPartExamined": "BREAST",
            "ViewPosition": view and view.encode("ascii", "replace"),  # as the user spells it
            "PixelSpacing": (decimal(spacing_mm),) * 2,
            "ConversionType": "WSD",
            "SeriesNumber": 1,
            "InstanceNumber": 1,
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "Rows": pixels.shape[0],
            "Columns": pixels.shape[1],
            "BitsAllocated": 8 * pixels.itemsize,
            "BitsStored": 8 * pixels.itemsize,
            "HighBit": 8 * pixels.itemsize - 1,
            "PixelRepresentation": 0,
            "PixelData": pixels.tobytes(),
        }
    )


def decode_picture(data: bytes) -> np.ndarray:
    too_large = UnreadableError(f"The picture has more than {MAX_PIXELS:,} pixels, or a side over 65,535")
    try:
        with Image.open(io.BytesIO(data)) as picture:  # reads the size without the pixels
            if picture.width * picture.height > MAX_PIXELS or max(picture.size) > 0xFFFF:
                raise too_large
            if picture.format == "TIFF" and getattr(picture, "is_animated", False):
                raise UnreadableError("The TIFF has several pages; give one picture a file")
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise UnreadableError(_DAMAGED) from None
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise UnreadableError(_DAMAGED)
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    finite = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    return cv2.normalize(finite, finite, 0, 0xFFFF, cv2.NORM_MINMAX).round().astype(np.uint16)
