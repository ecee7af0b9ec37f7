"""The size of a pixel in the breast (PS3.3 10.7.1, C.8.11.4 and C.8.11.5)."""

import math
import re
from typing import NamedTuple

from pydicom import Dataset

from node.dicom.enhanced import holder_of
from node.dicom.values import number, numbers, text, texts

SPACING_ATTRIBUTES = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
FACTOR_ATTRIBUTES = (
    "EstimatedRadiographicMagnificationFactor",
    "DistanceSourceToDetector",
    "DistanceSourceToPatient",
)
MAX_CONTACT_FACTOR = 1.2  # contact views reach about 1.07
_MAX_FACTOR = 100.0  # keeps a nonsensical value finite
_FINEST_DETECTOR_MM = 0.043  # CR plates are read at 43.75 µm, and detectors have 50 µm or more
_TWO_DECIMALS = re.compile(r"(\d*[.,]\d+)\s*[,;/X ]\s*(\d*[.,]\d+)")


class Spacing(NamedTuple):
    mm: tuple[float, float]  # between rows, then between columns
    source: str  # the rule that gave it
    is_in_breast: bool = False  # known to allow for magnification


def magnification_of(header: Dataset) -> float:
    """A value below 1 would put the breast behind the detector, so it counts as absent."""
    factor, to_detector, to_patient = (
        number(holder_of(header, each), each) or 0 for each in FACTOR_ATTRIBUTES
    )
    ratio = to_detector / to_patient if 0 < to_patient <= to_detector else 1.0
    is_stated = factor > 1 or (factor == 1 and ratio <= MAX_CONTACT_FACTOR)  # some units always write 1
    return min(factor if is_stated else ratio, _MAX_FACTOR)


def spacing_of(header: Dataset) -> Spacing | None:
    stated, imager, scanned = (_pair(header, keyword) for keyword in SPACING_ATTRIBUTES)
    uncorrected = imager or scanned
    if stated and holder_of(header, "PixelSpacing") is not header:
        return Spacing(stated, "PixelSpacing of the frame", is_in_breast=True)
    if stated and (
        text(header, "PixelSpacingCalibrationType") or (uncorrected and _differ(stated, uncorrected))
    ):
        # Near the detector's own spacing, it allows for a contact view at most.
        most_mm = max(uncorrected[0] / MAX_CONTACT_FACTOR, _FINEST_DETECTOR_MM) if uncorrected else math.inf
        return Spacing(stated, "PixelSpacing, calibrated", is_in_breast=stated[0] < most_mm)
    factor = magnification_of(header)
    if imager:
        return _divided(imager, "ImagerPixelSpacing", factor)
    if scanned and factor > MAX_CONTACT_FACTOR:
        return _divided(scanned, "NominalScannedPixelSpacing", factor)
    if stated:
        return Spacing(stated, "PixelSpacing, calibration unknown", max(stated) < _FINEST_DETECTOR_MM)
    return Spacing(scanned, "NominalScannedPixelSpacing") if scanned else None


def unreadable_spacing(header: Dataset) -> str | None:
    """The keyword of a spacing that is written, and is no size."""
    written = (each for each in SPACING_ATTRIBUTES if any(texts(holder_of(header, each), each)))
    return next((keyword for keyword in written if not _pair(header, keyword)), None)


def _divided(mm: tuple[float, float], source: str, factor: float) -> Spacing:
    source += f", divided by a magnification of {factor:.4g}" if factor != 1 else ""
    return Spacing((mm[0] / factor, mm[1] / factor), source, is_in_breast=factor > MAX_CONTACT_FACTOR)


def _pair(header: Dataset, keyword: str) -> tuple[float, float] | None:
    holder = holder_of(header, keyword)
    values = numbers(holder, keyword)
    if not values and (both := _TWO_DECIMALS.fullmatch("\\".join(texts(holder, keyword))[:64])):
        values = [float(each.replace(",", ".")) for each in both.groups()]  # parted by something else than \
    is_a_size = len(values) in (1, 2) and all(1e-6 < value < 1e6 for value in values)
    return (values[0], values[-1]) if is_a_size else None


def _differ(first: tuple[float, float], second: tuple[float, float]) -> bool:
    """By more than the rounding of one number written twice."""
    return not all(math.isclose(a, b, rel_tol=0.002) for a, b in zip(first, second, strict=True))
