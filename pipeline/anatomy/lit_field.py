"""Finds the tissue in a spot or magnified view by its texture, which air and the collimator's shadow lack."""

import cv2
import numpy as np

from pipeline.anatomy.segmentation import largest_region, window_around

_SIDE_PX = 384  # of the picture that is looked at, in which a detector's noise has averaged out
_EDGE_TRACE_PX = 11  # the width of the detail that a sharp edge leaves
_MEDIAN_PX = 17
_LIVELY_SHARE = 0.015  # the smallest field covers twice this share of the largest detector
_LEAST_TEXTURE = 0.1  # of that of the liveliest part
_AIR = 0.15  # of the way from the darkest pixel to the tissue


def textured(samples: np.ndarray) -> np.ndarray:
    """One region without holes, in the shape of the samples."""
    small = cv2.resize(samples, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    detail = np.abs(cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 1.6))
    # The median filter takes 8 bits. A logarithm fits any range into them, and leaves medians as they are.
    levels = (255 + 16 * np.log2(np.maximum(detail / max(detail.max(), 1e-20), 2**-15.9))).astype(np.uint8)
    texture = cv2.medianBlur(levels, _MEDIAN_PX)
    least = max(np.quantile(texture, 1 - _LIVELY_SHARE) + 16 * np.log2(_LEAST_TEXTURE), 1)
    region = cv2.erode(largest_region(texture > least).view(np.uint8), _square(_EDGE_TRACE_PX))
    return cv2.resize(region, samples.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT).view(bool)


def lit_window(tissue: np.ndarray) -> tuple[slice, slice]:
    """What is left without the collimator's shadow."""
    return window_around(tissue, margin=0) if tissue.any() else np.s_[0:, 0:]


def completed(breast: np.ndarray, tissue: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The outline net knows whole breasts. It stops at a paddle's wall, and spills into a white shadow."""
    if not tissue.any():
        return breast
    darkest = samples[tissue].min()
    is_air = samples <= darkest + _AIR * (np.quantile(samples[tissue], 0.75) - darkest)
    # The opening takes away the paddle's wall where it crosses air.
    missed = cv2.morphologyEx((tissue & ~is_air).view(np.uint8), cv2.MORPH_OPEN, _square(len(samples) // 24))
    is_shadow = samples >= samples.max()
    is_shadow[lit_window(tissue)] = False
    return largest_region((breast | missed.view(bool)) & ~is_shadow)


def _square(side: int) -> np.ndarray:
    return np.ones((side | 1, side | 1), np.uint8)
