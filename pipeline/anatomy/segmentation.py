"""Segments an upright image three times: whole, then close to the breast, then close to the muscle."""

from collections.abc import Callable

import cv2
import numpy as np

from pipeline.anatomy.inputs import OUTLINE_SHAPE, channels, resized

Net = Callable[[np.ndarray], np.ndarray]  # from a batch of channels to logits of breast and muscle
_SURELY_NOT = -12.0
_MARGIN = 0.05  # of the breast's size, on each side
_LEAST_MUSCLE = 0.003  # as a share of the breast


def segment(upright: np.ndarray, net: Net, *, with_muscle: bool) -> np.ndarray:
    """Logits of breast and muscle, as (2, rows, columns) of the picture."""
    whole = _logits(upright, np.s_[:, :], net)
    breast = largest_region(whole[0] > 0)
    if not breast.any():  # it may be too small to be seen from afar
        breast = brightest_region(upright)
    close = _logits(upright, window_around(breast, _MARGIN), net) if breast.any() else whole
    if not with_muscle:
        return np.stack([close[0], np.full_like(close[1], _SURELY_NOT)])
    # Each scale makes mistakes of its own where the muscle fades out, so all three have a say.
    votes = [whole[1], close[1]]
    breast, muscle = regions(np.stack([close[0], whole[1] + close[1]]))
    if muscle.any():
        votes.append(_logits(upright, muscle_window(breast, muscle), net)[1])
    return np.stack([close[0], sum(votes) / len(votes)])


def _logits(picture: np.ndarray, window: tuple[slice, slice], net: Net) -> np.ndarray:
    part = picture[window]
    logits = np.full((2, *picture.shape), _SURELY_NOT, np.float32)
    for plane, small in zip(logits, net(channels(resized(part, OUTLINE_SHAPE))[None])[0], strict=True):
        plane[window] = cv2.resize(small, part.shape[::-1])
    return logits


def largest_region(mask: np.ndarray) -> np.ndarray:
    """With its holes filled."""
    borders, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    region = np.zeros(mask.shape, np.uint8)
    if borders:
        cv2.drawContours(region, [max(borders, key=cv2.contourArea)], 0, 1, cv2.FILLED)
    return region.view(bool)


def brightest_region(picture: np.ndarray) -> np.ndarray:
    """Where a breast is, if it covers only a few hundredths of the picture."""
    return largest_region(picture > picture.mean() + picture.std())


def window_around(mask: np.ndarray, margin: float) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    dx, dy = round(margin * width), round(margin * height)
    return slice(max(0, top - dy), top + height + dy), slice(max(0, left - dx), left + width + dx)


def muscle_window(breast: np.ndarray, muscle: np.ndarray) -> tuple[slice, slice]:
    """The muscle with some of the tissue beside and below it."""
    left, top, width, height = cv2.boundingRect(breast.view(np.uint8))
    x, y, across, down = cv2.boundingRect(muscle.view(np.uint8))
    return slice(top, y + down + round(0.2 * height)), slice(left, x + across + round(0.2 * width))


def regions(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One breast, and at most one muscle inside it."""
    breast = largest_region(logits[0] > 0)
    muscle = largest_region((logits[1] > 0) & breast)
    # Nothing lies between the muscle and the chest wall.
    muscle = np.logical_or.accumulate(muscle[:, ::-1], axis=1)[:, ::-1] & breast
    if np.count_nonzero(muscle) < _LEAST_MUSCLE * np.count_nonzero(breast):
        muscle[:] = False
    return breast, muscle
