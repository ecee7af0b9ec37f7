"""Prepares what the anatomy nets see. Training and serving share it."""

import cv2
import numpy as np

POSE_SHAPE = (64, 64)
OUTLINE_SHAPE = (256, 160)
LOG_GAIN, LOG_KNEE = 1.2, 30
_SAMPLES = 1024  # along each axis; every pixel of the nets' input still averages a dozen of them
_LEVELS = 4096


def sample(pixels: np.ndarray) -> np.ndarray:
    """Evenly spread pixels as float32. The same ones are taken however the image is flipped or turned."""
    rows, columns = (_spread(size) for size in pixels.shape)
    return np.nan_to_num(pixels.take(rows, axis=0).take(columns, axis=1).astype(np.float32), copy=False)


def _spread(size: int) -> np.ndarray:
    if size <= _SAMPLES:
        return np.arange(size)
    half = ((np.arange(_SAMPLES // 2) + 0.5) * size / _SAMPLES).astype(int)
    return np.concatenate([half, size - 1 - half[::-1]])


def resized(picture: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    shrinks = picture.shape[0] >= shape[0] and picture.shape[1] >= shape[1]
    return cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def channels(picture: np.ndarray) -> np.ndarray:
    """Brightness, rank and the rank's local contrast, as (3, rows, columns) around zero.

    None depends on the scale of the pixels, and the last two not on their tone curve.
    Brightness is logarithmic, because on film the skin is barely brighter than the air.
    """
    levels = cv2.normalize(picture - picture.min(), None, 0, _LEVELS - 1, cv2.NORM_MINMAX, cv2.CV_16U)
    counts = np.bincount(levels.ravel(), minlength=_LEVELS)
    shares = np.cumsum(counts) / levels.size
    low, high = np.searchsorted(shares, (0.005, 0.995))
    brightness = ((levels.astype(np.float32) - float(low)) / float(max(high - low, 1))).clip(0, 1)
    rank = (shares - counts / (2 * levels.size)).astype(np.float32).take(levels)
    side = len(picture) // 32 * 2 + 1
    contrast = np.tanh(10 * (rank - cv2.blur(cv2.blur(rank, (side, side)), (side, side))))
    return np.stack([LOG_GAIN * np.log1p(LOG_KNEE * brightness) - 2, 4 * rank - 2, 1.5 * contrast])
