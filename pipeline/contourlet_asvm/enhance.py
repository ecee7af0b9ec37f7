"""Removes noise in the contourlet domain, and keeps the specks."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from pipeline.contourlet_asvm.contourlet import Contourlet, decompose, reconstruct, sub_bands

LEVELS = 2
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


@dataclass(frozen=True, kw_only=True)
class ContourletVariant:
    """Where the paper can be read in two ways. The defaults ship; docs/methods.md measures the others."""

    median_of: Literal["values", "magnitudes"] = "magnitudes"
    noise_medians: float = 1.0  # a coefficient under this many local medians is noise
    dots_go_by: Literal["opening", "neighbours", "nothing"] = "neighbours"
    classes_of: Literal["grey", "detail"] = "detail"
    classes: int = 6


SHIPPED = ContourletVariant()


def enhance(pixels: np.ndarray, variant: ContourletVariant = SHIPPED) -> tuple[np.ndarray, np.ndarray]:
    """The enhanced image, as its low-pass part and its detail."""
    transform = decompose(pixels, LEVELS)
    for level in transform.levels:
        _clean(level, variant)
    detail = reconstruct(replace(transform, low_pass=np.zeros_like(transform.low_pass)))
    return _low_pass(transform), detail


def _clean(level: np.ndarray, variant: ContourletVariant) -> None:
    for band in sub_bands(level):
        # A speck is too small to raise the median of the magnitudes, which thus measures the noise.
        typical = cv2.medianBlur(np.abs(band), 5)
        if variant.median_of == "values":
            band[:] = cv2.medianBlur(np.ascontiguousarray(band), 3)
        band *= np.abs(band) > variant.noise_medians * typical
    kept = (level != 0).view(np.uint8)
    if variant.dots_go_by == "opening":
        level *= cv2.morphologyEx(kept, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    elif variant.dots_go_by == "neighbours":
        level *= cv2.dilate(kept, _NEIGHBOURS)


def _low_pass(transform: Contourlet) -> np.ndarray:
    smooth = transform.low_pass
    for _ in transform.levels:
        smooth = cv2.pyrUp(smooth)
    return smooth[: transform.shape[0], : transform.shape[1]]
