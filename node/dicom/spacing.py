"""The size of a pixel in the breast (PS3.3 10.7.1, C.8.11.4 and C.8.11.5)."""

import math
from typing import NamedTuple

from pydicom import Dataset

from node.dicom.values import number, numbers, text

_MAX_FACTOR = 100.0  # keeps a nonsensical value finite


class Spacing(NamedTuple):
    mm: tuple[float, float]  # between rows, then between columns
    source: str  # the rule that gave it


def magnification_of(header: Dataset) -> float:
    """A value below 1 would put the breast behind the detector, so it counts as absent."""
    if (factor := number(header, "EstimatedRadiographicMagnificationFactor") or 0) >= 1:
        return min(factor, _MAX_FACTOR)
    to_detector = number(header, "DistanceSourceToDetector") or 0
    to_patient = number(header, "DistanceSourceToPatient") or 0
    return min(to_detector / to_patient, _MAX_FACTOR) if 0 < to_patient <= to_detector else 1.0


def spacing_of(header: Dataset) -> Spacing | None:
    stated = _pair(header, "PixelSpacing")
    imager = _pair(header, "ImagerPixelSpacing")
    scanned = _pair(header, "NominalScannedPixelSpacing")
    uncorrected = imager or scanned
    if stated and (
        text(header, "PixelSpacingCalibrationType") or (uncorrected and _differ(stated, uncorrected))
    ):
        return Spacing(stated, "PixelSpacing, calibrated")
    if imager:
        factor = magnification_of(header)
        source = "ImagerPixelSpacing" + (
            f", divided by a magnification of {factor:.4g}" if factor != 1 else ""
        )
        return Spacing((imager[0] / factor, imager[1] / factor), source)
    if stated:
        return Spacing(stated, "PixelSpacing, calibration unknown")
    return Spacing(scanned, "NominalScannedPixelSpacing") if scanned else None


def _pair(header: Dataset, keyword: str) -> tuple[float, float] | None:
    values = numbers(header, keyword)
    is_a_size = len(values) in (1, 2) and all(1e-6 < value < 1e6 for value in values)
    return (values[0], values[-1]) if is_a_size else None


def _differ(first: tuple[float, float], second: tuple[float, float]) -> bool:
    """By more than the rounding of one number written twice."""
    return not all(math.isclose(a, b, rel_tol=0.002) for a, b in zip(first, second, strict=True))
