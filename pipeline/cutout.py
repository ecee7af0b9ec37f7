"""The part of an image that holds the breast, turned upright and resampled to a method's own pitch."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.anatomy import Anatomy
from pipeline.grid import Grid
from pipeline.outlines import fill_outline
from pipeline.records import Mammogram

BLOCK_PX = 8  # the breast, and whatever else varies slowly, is known per block
WIDE_PX = 32  # the cut's corner and size are multiples of it
MARGIN_PX = 24


@dataclass(frozen=True, kw_only=True)
class Cutout:
    grid: Grid
    origin: np.ndarray  # (x, y) on the grid of pixels[0, 0]
    pixels: np.ndarray  # float32
    breast: np.ndarray  # per block, boolean

    def to_stored(self, points: np.ndarray) -> np.ndarray:
        return self.grid.to_stored(points + self.origin)

    def from_stored(self, points: np.ndarray) -> np.ndarray:
        return self.grid.from_stored(points) - self.origin


def cut_out(mammogram: Mammogram, anatomy: Anatomy, pitch_mm: float) -> Cutout:
    grid = Grid.over(mammogram, pitch_mm, anatomy.orientation)
    outline = grid.from_stored(anatomy.breast)
    # The cut follows whole blocks of the grid, so that a slightly different outline moves no sample.
    origin = np.maximum(outline.min(axis=0) - MARGIN_PX, 0) // WIDE_PX * WIDE_PX
    size = np.ceil((outline.max(axis=0) + MARGIN_PX - origin) / WIDE_PX).astype(int) * WIDE_PX
    pixels = _resample(mammogram, grid, pitch_mm, origin, size)
    pixels -= pixels.min()  # an offset costs float32 its precision
    breast = fill_outline((outline - origin + 0.5) / BLOCK_PX - 0.5, tuple(size[::-1] // BLOCK_PX))
    return Cutout(grid=grid, origin=origin, pixels=pixels, breast=breast)


def band_pass(pixels: np.ndarray, sigmas_px: tuple[float, float]) -> np.ndarray:
    """The difference of two Gaussian blurs of these widths."""
    band, background = (cv2.GaussianBlur(pixels, (2 * round(2.6 * s) + 1,) * 2, s) for s in sigmas_px)
    return np.subtract(band, background, out=band)


def shrink(pixels: np.ndarray, factor: int) -> np.ndarray:
    """Block means, for a power of two. OpenCV halves several times faster than it shrinks in one step."""
    for _ in range(factor.bit_length() - 1):
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return pixels


def cut_patches(pixels: np.ndarray, centers: np.ndarray, side: int) -> np.ndarray:
    """(n, side, side) squares around whole `(x, y)` points, mirrored where they reach past the edge."""
    corners = centers - side // 2
    inside = ((corners >= 0) & (corners + side <= pixels.shape[::-1])).all(axis=1)
    patches = np.empty((len(centers), side, side), pixels.dtype)
    if inside.any():
        windows = np.lib.stride_tricks.sliding_window_view(pixels, (side, side))
        patches[inside] = windows[corners[inside, 1], corners[inside, 0]]
    last = np.array(pixels.shape[::-1])[:, None] - 1
    steps = last - np.abs((corners[~inside, :, None] + np.arange(side)) % (2 * last) - last)
    patches[~inside] = pixels[steps[:, 1, :, None], steps[:, 0, None, :]]
    return patches


def _resample(
    mammogram: Mammogram, grid: Grid, pitch_mm: float, origin: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """A part of the grid. Only the stored pixels under it are touched, which halves the time."""
    ends = grid.to_stored(np.array([origin - 4, origin + size + 4]))
    (left, top), (right, bottom) = (
        np.floor(ends.min(axis=0)).astype(int),
        np.ceil(ends.max(axis=0)).astype(int),
    )
    part = mammogram.pixels[top : bottom + 1, left : right + 1]
    down, across = (_averaging_kernel(pitch_mm / spacing_mm) for spacing_mm in mammogram.spacing_mm)
    smooth = cv2.sepFilter2D(part, cv2.CV_32F, across, down)
    corner, one_right, one_down = grid.from_stored([(left, top), (left + 1, top), (left, top + 1)]) - origin
    affine = np.column_stack([one_right - corner, one_down - corner, corner])
    return cv2.warpAffine(smooth, affine, size.tolist(), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def _averaging_kernel(reduction: float) -> np.ndarray:
    """Blurs a finer pixel to about the width of a working one, so that its noise does not alias."""
    variance_px = max(reduction**2 - 1, 0) / 10
    if variance_px < 0.5:  # a sampled Gaussian this narrow has the wrong variance
        return np.array([variance_px / 2, 1 - variance_px, variance_px / 2], np.float32)
    return cv2.getGaussianKernel(2 * round(2.5 * variance_px**0.5) + 1, variance_px**0.5, cv2.CV_32F)
