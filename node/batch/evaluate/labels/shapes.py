"""Boxes, circles and painted regions as outlines."""

from collections.abc import Collection, Mapping, Sequence

import cv2
import numpy as np

from pipeline.outlines import as_outline, simplify
from pipeline.records import Outline
from pipeline.scoring import Box

# The ways to give a place by numbers. The first that fits counts: beside corners, a width is the image's.
FORMS = (
    ("left", "top", "right", "bottom"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
    ("x", "y", "radius"),
    ("centerx", "centery", "radius"),
    ("centerx", "centery", "width", "height"),
    ("x", "y", "width", "height"),
    ("left", "top", "width", "height"),
    ("xmin", "ymin", "width", "height"),
)
FORMS_IN_WORDS = "x, y, width and height, or left, top, right and bottom"
_CIRCLE = np.exp(2j * np.pi * np.arange(24) / 24)


def form_among(names: Collection[str]) -> tuple[str, ...] | None:
    return next((form for form in FORMS if all(name in names for name in form)), None)


def outline_from(numbers: Mapping[str, float]) -> Outline:
    """The keys are one of the `FORMS`, in its order."""
    x, y, *rest = numbers.values()
    if all(0 <= number <= 1 for number in numbers.values()):
        raise ValueError("a place is given in pixels, not in shares of the image; leave it empty for none")
    if any(numbers.get(size, 1) <= 0 for size in ("width", "height", "radius")):
        raise ValueError("a width, height or radius must be over 0")
    if "radius" in numbers:
        return as_outline(np.c_[_CIRCLE.real, _CIRCLE.imag] * rest[0] + (x, y))
    if "centerx" in numbers:
        x, y = x - rest[0] / 2, y - rest[1] / 2
    right, bottom = (x + rest[0], y + rest[1]) if "width" in numbers else rest
    if right <= x or bottom <= y:
        raise ValueError("a box is [left, top, right, bottom], not a corner and a size")
    return corners_of((x, y, right, bottom))


def corners_of(box: Box) -> Outline:
    left, top, right, bottom = box
    return (left, top), (right, top), (right, bottom), (left, bottom)


def box_around(points: Outline | np.ndarray) -> Box:
    (left, top), (right, bottom) = np.min(points, axis=0).tolist(), np.max(points, axis=0).tolist()
    return left, top, right, bottom


def borders_of(painted: np.ndarray) -> list[np.ndarray]:
    """The points on the border of each region, top down."""
    borders, _ = cv2.findContours(painted.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [border.reshape(-1, 2) for border in reversed(borders)]


def outline_around(parts: Sequence[np.ndarray]) -> Outline:
    """One part's own border, or the hull of several."""
    points = np.concatenate(parts).astype(np.float32)
    border = points if len(parts) == 1 else cv2.convexHull(points)
    return simplify(border, 0.5) if cv2.contourArea(border) else corners_of(box_around(points))
