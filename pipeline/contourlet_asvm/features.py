"""Describes each candidate region by the paper's grey, shape, texture and gradient features."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from skimage.feature import graycomatrix, graycoprops, hog, local_binary_pattern
from skimage.measure import regionprops

from pipeline.contourlet_asvm.candidates import Candidates
from pipeline.cutout import cut_patches
from pipeline.field import Field

GREY = ("maximum", "minimum", "mean", "variance")
SHAPE = (
    *("area", "convex area", "perimeter", "major axis", "minor axis"),
    *("aspect ratio", "equivalent diameter", "area over convex area"),
)
CO_OCCURRENCE = ("ASM", "entropy", "correlation", "contrast")
LBP_BINS = 10  # the rotation-invariant uniform patterns of eight neighbours
HOG_FEATURES = 200  # 5x5 cells of 8 orientations, normalised as one block
FEATURE_COUNT = len(GREY) + len(SHAPE) + len(CO_OCCURRENCE) + LBP_BINS + HOG_FEATURES

WINDOW_PX = 21
GREY_RADIUS_PX = 5
GREY_LEVELS = 12
_BLOCK = slice(WINDOW_PX // 2 - 8, WINDOW_PX // 2 + 8)  # the 16x16 block of the texture features
_DISK = np.hypot(*(np.indices((WINDOW_PX, WINDOW_PX)) - WINDOW_PX // 2)) <= GREY_RADIUS_PX


def describe(field: Field, candidates: Candidates) -> np.ndarray:
    """(n, FEATURE_COUNT). Grey values are in units of the local noise, so no scanner's scale shows."""
    bodies = candidates.bodies
    if not len(bodies):
        return np.empty((0, FEATURE_COUNT), np.float32)
    centers = np.rint(bodies.points).astype(int)
    windows = cut_patches(field.band, centers, WINDOW_PX)
    regions = cut_patches(candidates.labels, centers, WINDOW_PX) == bodies.label[:, None, None]
    blocks = windows[:, _BLOCK, _BLOCK]
    columns: list[ArrayLike] = [
        _grey(windows),
        [_shape(region) for region in regions],
        _co_occurrence(blocks),
        _patterns(blocks),
    ]
    return np.hstack([*columns, [_gradients(window) for window in windows]]).astype(np.float32)


def _grey(windows: np.ndarray) -> np.ndarray:
    """Compressed, so that a bright body lies no further from a speck than a speck does from noise."""
    disks = windows[:, _DISK]
    return np.arcsinh(np.column_stack([disks.max(1), disks.min(1), disks.mean(1), disks.var(1)]))


def _shape(region: np.ndarray) -> tuple[float, ...]:
    tight = region[region.any(axis=1)][:, region.any(axis=0)]
    return _shape_of(tight.tobytes(), tight.shape)


@lru_cache(maxsize=20_000)  # small regions come in few shapes, and measuring one is slow
def _shape_of(pixels: bytes, shape: tuple[int, int]) -> tuple[float, ...]:
    (region,) = regionprops(np.frombuffer(pixels, np.uint8).reshape(shape))
    major, minor = region.axis_major_length, region.axis_minor_length
    sizes = region.area, region.area_convex, region.perimeter, major, minor
    return *sizes, max(minor, 1) / major, region.equivalent_diameter_area, region.solidity


def _co_occurrence(blocks: np.ndarray) -> np.ndarray:
    """Of neighbouring pixels, pooled over four directions."""
    levels = (2.5 * np.arcsinh(blocks / 2) + 4.5).clip(0, GREY_LEVELS - 1).astype(np.uint8)
    angles = np.arange(4) * np.pi / 4
    counts = np.concatenate([graycomatrix(block, [1], angles, GREY_LEVELS) for block in levels], axis=2)
    pooled = counts.sum(axis=3, keepdims=True)
    return np.hstack([graycoprops(pooled + pooled.swapaxes(0, 1), name) for name in CO_OCCURRENCE])


def _patterns(blocks: np.ndarray) -> np.ndarray:
    """The blocks are stacked into one image for speed; their rims, which would mix, are left out."""
    stacked = np.rint(blocks * 8).astype(np.int32).reshape(-1, blocks.shape[2])
    codes = local_binary_pattern(stacked, 8, 1, "uniform").reshape(blocks.shape)[:, 1:-1, 1:-1]
    return (codes[..., None] == np.arange(LBP_BINS)).mean(axis=(1, 2))


def _gradients(window: np.ndarray) -> np.ndarray:
    return hog(window, orientations=8, pixels_per_cell=(4, 4), cells_per_block=(5, 5), block_norm="L2")
