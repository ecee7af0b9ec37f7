"""Encodes nested dictionaries as DICOM, in explicit VR little endian.

A report repeats the same few codes thousands of times. Having pydicom encode each distinct element once
is some thirty times quicker than building and writing a tree of datasets.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydicom import DataElement
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.encaps import itemize_fragment
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import BaseTag
from pydicom.uid import ExplicitVRLittleEndian

from node import VERSION

# By keyword. A list holds a sequence's items, a tuple several values, and bytes a value that is encoded already.
Attributes = Mapping[str, Any]

IMPLEMENTATION_UID = "2.25.139418937410286402713455916280541930377"
IMPLEMENTATION_NAME = f"MAMMONODE_{VERSION}"


def encode(attributes: Attributes) -> bytes:
    parts = []
    for keyword in sorted(attributes, key=keyword_dict.__getitem__):
        value = attributes[keyword]
        if isinstance(value, list):
            value = b"".join([itemize_fragment(encode(item)) for item in value])
        is_small = not isinstance(value, bytes | tuple) or len(value) < 512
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


def raw_element(keyword: str, value: bytes) -> RawDataElement:
    """An element that pydicom writes byte for byte."""
    tag = BaseTag(keyword_dict[keyword])
    vr = dictionary_VR(tag)
    value += (b"\0" if vr == "UI" else b" ") * (len(value) % 2)
    return RawDataElement(tag, vr, len(value), value, 0, False, True)


def _element(keyword: str, value: Any) -> bytes:
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    if isinstance(value, bytes):
        write_data_element(buffer, raw_element(keyword, value))
    else:
        value = list(value) if isinstance(value, tuple) else value
        write_data_element(buffer, DataElement(keyword, dictionary_VR(keyword), value))
    return buffer.getvalue()


_cached_element = lru_cache(maxsize=4096, typed=True)(_element)
