"""Reads single values leniently: one that is absent or makes no sense is empty, never an error."""

import math
from collections.abc import Sequence

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.valuerep import PN_DELIMS, TEXT_VR_DELIMS


def raw(dataset: Dataset, keyword: str) -> bytes:
    """The value's bytes as the sender wrote them."""
    element = dataset.get_item(keyword_dict[keyword], keep_deferred=True)
    if element is None or element.VR == "SQ":
        return b""
    if isinstance(element, RawDataElement):
        return element.value or b""
    buffer = DicomBytesIO()
    buffer.is_implicit_VR = buffer.is_little_endian = True
    try:
        write_data_element(buffer, element, dataset.get("SpecificCharacterSet"))
    except (ValueError, TypeError, OSError, NotImplementedError):
        return b""
    return buffer.getvalue()[8:]


def texts(dataset: Dataset, keyword: str) -> list[str]:
    """The values of a code, number, date or UID, in upper case."""
    value = raw(dataset, keyword).decode("ascii", "replace").replace("\0", "").strip().upper()
    return [part.strip() for part in value.split("\\")] if value else []


def text(dataset: Dataset, keyword: str) -> str:
    return next(iter(texts(dataset, keyword)), "")


def words(dataset: Dataset, keyword: str) -> str:
    """A name or free text, in the dataset's character set."""
    value = raw(dataset, keyword)
    try:
        encodings = convert_encodings(texts(dataset, "SpecificCharacterSet"))
        decoded = decode_bytes(value, encodings, TEXT_VR_DELIMS | PN_DELIMS)
    except (LookupError, ValueError):
        decoded = value.decode("latin-1")
    return decoded.replace("\0", "").replace("\x1b$)A", "").strip()  # pydicom leaves GB 2312's escape in


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    try:
        # A decimal string has no thousands separator, so a comma can only be some locale's point.
        values = [float(part.replace(",", ".")) for part in texts(dataset, keyword)]
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def number(dataset: Dataset, keyword: str) -> float | None:
    return next(iter(numbers(dataset, keyword)), None)


def short(dataset: Dataset, keyword: str, *, signed: bool = False) -> int | None:
    """A 16-bit binary value."""
    element = dataset.get_item(keyword_dict[keyword], keep_deferred=True)
    if isinstance(element, RawDataElement) and len(element.value or b"") >= 2:
        return int.from_bytes(
            raw(dataset, keyword)[:2], "little" if element.is_little_endian else "big", signed=signed
        )
    return element.value if element is not None and isinstance(element.value, int) else None


def items(dataset: Dataset, keyword: str) -> Sequence[Dataset]:
    tag = keyword_dict[keyword]
    element = dataset.get_item(tag, keep_deferred=True)
    if element is None or not element.value:
        return ()
    try:
        element = dataset[tag]
    except Exception:  # a damaged sequence fails in as many ways as a damaged file
        return ()
    return element.value if element.VR == "SQ" else ()
