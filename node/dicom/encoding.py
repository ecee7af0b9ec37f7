"""Encodes nested dictionaries as DICOM, in explicit VR little endian.

A report repeats the same few codes thousands of times. Having pydicom encode each distinct element once
is some thirty times quicker than building and writing a tree of datasets.
"""

import hashlib
import struct
import uuid
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.encaps import itemize_fragment
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.sr.coding import Code
from pydicom.uid import ExplicitVRLittleEndian
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STR_VR

from node import VERSION

# By keyword. A list holds a sequence's items, and a tuple several values. Each value must be valid for its VR,
# but for bytes, which are encoded already: pixels, or a sender's own names and UIDs.
Attributes = Mapping[str, Any]

IMPLEMENTATION_UID = "2.25.139418937410286402713455916280541930377"
IMPLEMENTATION_NAME = f"MAMMONODE_{VERSION}"


class Verbatim(str):
    """A peer's or a user's own value for `dataset_of`, which must go out as it came, valid or not."""


class Unsigned(bytes):
    """The encoded numbers of an element that may be US or SS, where they are US."""


def encode(attributes: Attributes) -> bytes:
    parts = []
    for keyword in sorted(attributes, key=keyword_dict.__getitem__):
        value = attributes[keyword]
        if isinstance(value, list):
            value = b"".join([itemize_fragment(encode(item)) for item in value])
        is_small = not isinstance(value, bytes | tuple) or len(value) < 256
        parts.append((_cached_element if is_small else _element)(keyword, value))
    return b"".join(parts)


def encode_file(attributes: Attributes) -> bytes:
    meta = encode(
        {
            "FileMetaInformationVersion": b"\0\1",
            "MediaStorageSOPClassUID": attributes.get("SOPClassUID"),
            "MediaStorageSOPInstanceUID": attributes.get("SOPInstanceUID"),
            "TransferSyntaxUID": ExplicitVRLittleEndian,
            "ImplementationClassUID": IMPLEMENTATION_UID,
            "ImplementationVersionName": IMPLEMENTATION_NAME,
        }
    )
    length = encode({"FileMetaInformationGroupLength": len(meta)})
    return b"".join([bytes(128), b"DICM", length, meta, encode(attributes)])


def attributes_of(dataset: Dataset) -> dict[str, Any]:
    return {element.keyword: _plain(element) for element in dataset}


def dataset_of(attributes: Attributes) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        value = list(map(dataset_of, value)) if isinstance(value, list) else value
        dataset.add(_checked(keyword, value))
    return dataset


def code_sequence(code: Code) -> list[Attributes]:
    return [
        {
            "CodeValue": code.value,
            "CodingSchemeDesignator": code.scheme_designator,
            "CodeMeaning": code.meaning,
        }
    ]


def decimal(value: float) -> str:
    """Fits the 16 characters of a decimal string."""
    return f"{value:.8g}"


def derived_uid(*parts: object) -> str:
    """The same UID for the same parts."""
    return f"2.25.{uuid.UUID(bytes=hashlib.sha256(repr(parts).encode()).digest()[:16], version=4).int}"


def _plain(element: DataElement) -> Any:
    if element.VR == "SQ":
        return [attributes_of(item) for item in element.value]
    return tuple(element.value) if element.VM > 1 else element.value


def _vr(keyword: str) -> str:
    """Of "OB or OW" and "US or SS", the last."""
    return dictionary_VR(keyword_dict[keyword])[-2:]


def _checked(keyword: str, value: Any) -> DataElement:
    mode = config.IGNORE if isinstance(value, Verbatim) else config.RAISE
    values = list(value) if isinstance(value, tuple) else value
    try:
        return DataElement(keyword_dict[keyword], _vr(keyword), values, validation_mode=mode)
    except (ValueError, TypeError, OverflowError):  # pydicom's message quotes the value
        raise ValueError(f"The value of {keyword} is not a valid {_vr(keyword)}") from None


def _element(keyword: str, value: Any) -> bytes:
    tag, vr = keyword_dict[keyword], "US" if isinstance(value, Unsigned) else _vr(keyword)
    if isinstance(value, bytes):
        padding = (b" " if vr in STR_VR and vr != "UI" else b"\0") * (len(value) % 2)
        layout = "<HH2s2xL" if vr in EXPLICIT_VR_LENGTH_32 else "<HH2sH"
        start = struct.pack(layout, tag >> 16, tag & 0xFFFF, vr.encode(), len(value) + len(padding))
        return b"".join([start, value, padding])
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    write_data_element(buffer, _checked(keyword, value))
    return buffer.getvalue()


_cached_element = lru_cache(maxsize=4096, typed=True)(_element)
