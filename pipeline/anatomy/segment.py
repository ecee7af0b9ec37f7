"""Segments an upright image twice: whole, and then in a window that fits the breast."""

from collections.abc import Callable

import cv2
import numpy as np

from pipeline.anatomy.inputs import OUTLINE_SHAPE, channels, resized

Net = Callable[[np.ndarray], np.ndarray]  # from a batch of channels to logits of breast and muscle
SURELY_NOT = -12.0
_MARGIN = 0.05  # of the breast's size, on each side
_LEAST_MUSCLE = 0.003  # as a share of the breast


def segment(upright: np.ndarray, net: Net) -> np.ndarray:
    """Logits of breast and muscle, as (2, rows, columns) of the picture."""
    first = _logits(upright, net)
    breast = largest_region(first[0] > 0)
    if not breast.any():
        return first
    window = window_around(breast, _MARGIN)
    logits = np.full_like(first, SURELY_NOT)
    logits[:, *window] = _logits(upright[window], net)
    return logits


def _logits(picture: np.ndarray, net: Net) -> np.ndarray:
    small = net(channels(resized(picture, OUTLINE_SHAPE))[None])[0]
    return np.stack([cv2.resize(plane, picture.shape[::-1]) for plane in small])


def largest_region(mask: np.ndarray) -> np.ndarray:
    """With its holes filled."""
    borders, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    region = np.zeros(mask.shape, np.uint8)
    if borders:
        cv2.drawContours(region, [max(borders, key=cv2.contourArea)], 0, 1, cv2.FILLED)
    return region.view(bool)


def window_around(mask: np.ndarray, margin: float) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    dx, dy = round(margin * width), round(margin * height)
    return slice(max(0, top - dy), top + height + dy), slice(max(0, left - dx), left + width + dx)


def regions(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One breast, and at most one muscle inside it."""
    breast = largest_region(logits[0] > 0)
    muscle = largest_region((logits[1] > 0) & breast)
    if np.count_nonzero(muscle) < _LEAST_MUSCLE * np.count_nonzero(breast):
        muscle[:] = False
    return breast, muscle
