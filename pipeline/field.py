"""The breast on the working grid, with the local noise that every contrast is measured against.

Dividing by that noise is what removes vendor, dose, bit depth, window and tone curve.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.anatomy import Anatomy
from pipeline.grid import Grid
from pipeline.outlines import fill_outline
from pipeline.records import Mammogram

PITCH_MM = 0.12
BLOCK_PX = 8  # the noise, the level and the breast are known per block
WIDE_PX = 32
MARGIN_PX = 24
BAND_SIGMAS_PX = (0.75, 3.0)
TONE_STEPS = 16
MAX_TONE_GAIN = 8


@dataclass(frozen=True, kw_only=True)
class Field:
    grid: Grid
    origin: np.ndarray  # (x, y) on the grid of pixels[0, 0]
    pixels: np.ndarray  # float32, cut to the breast
    band: np.ndarray  # the detail of a speck's size, in units of the local noise
    noise: np.ndarray  # per block
    level: np.ndarray  # per block: the brightness of the tissue, without its specks
    breast: np.ndarray  # per block, boolean

    def to_stored(self, points: np.ndarray) -> np.ndarray:
        return self.grid.to_stored(points + self.origin)

    def from_stored(self, points: np.ndarray) -> np.ndarray:
        return self.grid.from_stored(points) - self.origin


def make_field(
    mammogram: Mammogram,
    anatomy: Anatomy,
    sigmas_px: tuple[float, float] = BAND_SIGMAS_PX,
    *,
    even_tone: bool = False,
) -> Field:
    """The band is the difference of two Gaussian blurs of these widths. See `_evened` for the tone."""
    grid = Grid.over(mammogram, PITCH_MM, anatomy.orientation)
    outline = grid.from_stored(anatomy.breast)
    # The cut follows whole blocks of the grid, so that a slightly different outline moves no sample.
    origin = np.maximum(outline.min(axis=0) - MARGIN_PX, 0) // WIDE_PX * WIDE_PX
    size = np.ceil((outline.max(axis=0) + MARGIN_PX - origin) / WIDE_PX).astype(int) * WIDE_PX
    pixels = _resample(mammogram, grid, origin, size)
    pixels -= pixels.min()  # an offset costs float32 its precision
    breast = fill_outline((outline - origin + 0.5) / BLOCK_PX - 0.5, tuple(size[::-1] // BLOCK_PX))
    if even_tone and breast.any():
        pixels = _evened(pixels, _band(pixels, sigmas_px), breast)
    level = cv2.medianBlur(shrink(pixels, BLOCK_PX), 3)
    band = _band(pixels, sigmas_px)
    noise = _local_noise(band, breast, floor=1e-4 * float(level.max()) + 1e-20)
    band /= cv2.resize(noise, band.shape[::-1])
    return Field(grid=grid, origin=origin, pixels=pixels, band=band, noise=noise, level=level, breast=breast)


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


def _resample(mammogram: Mammogram, grid: Grid, origin: np.ndarray, size: np.ndarray) -> np.ndarray:
    """A part of the grid. Only the stored pixels under it are touched, which halves the time."""
    ends = grid.to_stored(np.array([origin - 4, origin + size + 4]))
    (left, top), (right, bottom) = (
        np.floor(ends.min(axis=0)).astype(int),
        np.ceil(ends.max(axis=0)).astype(int),
    )
    part = mammogram.pixels[top : bottom + 1, left : right + 1]
    down, across = (_averaging_kernel(spacing_mm) for spacing_mm in mammogram.spacing_mm)
    smooth = cv2.sepFilter2D(part, cv2.CV_32F, across, down)
    corner, one_right, one_down = grid.from_stored([(left, top), (left + 1, top), (left, top + 1)]) - origin
    affine = np.column_stack([one_right - corner, one_down - corner, corner])
    return cv2.warpAffine(smooth, affine, size.tolist(), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def _averaging_kernel(spacing_mm: float) -> np.ndarray:
    """Blurs a finer pixel to about the width of a working one, so that its noise does not alias."""
    variance_px = max((PITCH_MM / spacing_mm) ** 2 - 1, 0) / 10
    if variance_px < 0.5:  # a sampled Gaussian this narrow has the wrong variance
        return np.array([variance_px / 2, 1 - variance_px, variance_px / 2], np.float32)
    return cv2.getGaussianKernel(2 * round(2.5 * variance_px**0.5) + 1, variance_px**0.5, cv2.CV_32F)


def _band(pixels: np.ndarray, sigmas_px: tuple[float, float]) -> np.ndarray:
    band, background = (cv2.GaussianBlur(pixels, (2 * round(2.6 * s) + 1,) * 2, s) for s in sigmas_px)
    return np.subtract(band, background, out=band)


def _evened(pixels: np.ndarray, band: np.ndarray, breast: np.ndarray) -> np.ndarray:
    """Under the tone curve that makes the noise the same at every brightness, whatever curve they came with.

    A steep curve makes a bright strand far noisier than the fat beside it, too finely for the local noise
    to follow, and its grain would pass for specks.
    """
    levels, noise = shrink(pixels, BLOCK_PX)[breast], shrink(np.abs(band), BLOCK_PX)[breast]
    parts = np.array_split(np.argsort(levels), min(TONE_STEPS, len(levels)))
    knots, noise = np.array([(np.median(levels[part]), np.median(noise[part])) for part in parts]).T
    typical, top = np.median(noise), float(pixels.max())
    if typical <= 1e-6 * top:
        return pixels
    slope = (typical / np.maximum(noise, typical / MAX_TONE_GAIN)).clip(1 / MAX_TONE_GAIN)
    curve = np.cumsum(np.exp(np.interp(np.linspace(0, top, 2**16), knots, np.log(slope)))) * (top / 2**16)
    return curve.astype(np.float32).take((pixels * ((2**16 - 1) / top)).astype(np.uint16))


def _local_noise(band: np.ndarray, breast: np.ndarray, floor: float) -> np.ndarray:
    magnitude = 1.25 * shrink(np.abs(band), BLOCK_PX)  # the deviation, were the detail Gaussian
    near = cv2.GaussianBlur(cv2.medianBlur(magnitude, 5), (0, 0), 1.5)
    typical = float(np.median(near[breast])) if breast.any() else 0.0
    # A lesion that is dense with specks must not pass for noise, so the 2 cm around it set a ceiling.
    wide = cv2.medianBlur(shrink(np.where(breast, near, np.maximum(near, typical)), WIDE_PX // BLOCK_PX), 5)
    ceiling = 1.3 * cv2.resize(wide, near.shape[::-1])
    # Clipped and padded areas have no noise at all.
    return np.maximum(np.minimum(near, ceiling), max(0.3 * typical, floor))
