"""Turns masks into outlines and back. A vertex at `(c, r)` is the centre of `mask[r, c]`."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pipeline.records import Outline

MAX_VERTICES = 300
_FRACTION_BITS = 4  # OpenCV draws at fixed-point coordinates


def as_outline(points: ArrayLike) -> Outline:
    """Plain floats, to a hundredth of a pixel."""
    return tuple((x, y) for x, y in np.asarray(points, np.float64).reshape(-1, 2).round(2).tolist())


def outline_of(mask: np.ndarray, tolerance_px: float = 0.5) -> Outline | None:
    """The simplified border of the mask's largest region, or None if no region has an area."""
    borders, _ = cv2.findContours((mask != 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(borders, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) == 0:
        return None
    return simplify(largest, tolerance_px)


def simplify(points: ArrayLike, tolerance_px: float) -> Outline:
    """Drops vertices within the tolerance, which grows until `MAX_VERTICES` remain at most."""
    polygon = np.asarray(points, np.float32).reshape(-1, 2)
    while len(kept := cv2.approxPolyDP(polygon, tolerance_px, closed=True)) > MAX_VERTICES:
        tolerance_px *= 1.3
    return as_outline(kept if len(kept) >= 3 else polygon)


def fill_outline(outline: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray:
    """The boolean mask of the pixels in or on the outline; all false for None."""
    mask = np.zeros(shape, np.uint8)
    if outline is not None:
        vertices = np.rint(np.asarray(outline) * 2**_FRACTION_BITS).astype(np.int32)
        cv2.fillPoly(mask, [vertices], 1, shift=_FRACTION_BITS)
    return mask.view(bool)


def area_of(outline: ArrayLike) -> float:
    """In the square of the vertices' unit."""
    return cv2.contourArea(np.asarray(outline, np.float32))
