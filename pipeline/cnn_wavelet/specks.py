"""Locates the calcifications in the tiles that the CNN kept: top-hat, wavelet, Otsu and the four rules."""

import warnings
from functools import cache

import cv2
import numpy as np
import pywt
from skimage.filters import threshold_otsu

from pipeline.bodies import Bodies, measure_bodies
from pipeline.cnn_wavelet.tiles import STRIDE_PX, TILE_PX
from pipeline.cnn_wavelet.variant import SHIPPED, CnnWaveletVariant
from pipeline.cutout import cut_patches
from pipeline.field import Field
from pipeline.records import ShowStage

DISK = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))  # just wider than l_max
WAVELET, LEVEL = "bior3.5", 4
I_MIN = 190
WHITE = 2.8  # the contrast, in units of the local noise, that stands for 255
BRIGHT_TAIL = (1.0, 4.0)  # in the same units
_CENTRE = slice(TILE_PX // 2 - STRIDE_PX // 2, TILE_PX // 2 + STRIDE_PX // 2)


def find_specks(
    field: Field,
    centers: np.ndarray,
    show_stage: ShowStage | None = None,
    variant: CnnWaveletVariant = SHIPPED,
) -> Bodies:
    """Each tile fills in its central square of one mask, so a speck that straddles tiles is found once."""
    noise = cv2.resize(field.noise, field.pixels.shape[::-1])
    mosaics = np.zeros((4, *field.pixels.shape), np.float32)
    for center in centers:
        tile, tile_noise, band = (
            cut_patches(a, center[None], TILE_PX)[0] for a in (field.pixels, noise, field.band)
        )
        top_hat = cv2.morphologyEx(cv2.GaussianBlur(tile, (5, 5), 0.75), cv2.MORPH_TOPHAT, DISK)
        smooth = approximation(top_hat)
        detail = smooth if variant.approximation_is == "signal" else top_hat - smooth
        binary = _binarise(detail / tile_noise, variant)
        grey = _intensity(tile, band, field, variant)
        left, top = center - STRIDE_PX // 2
        square = mosaics[:, top : top + STRIDE_PX, left : left + STRIDE_PX]
        stages = np.stack([stage[_CENTRE, _CENTRE] for stage in (top_hat, detail, binary, grey)])
        square[:] = stages[:, : square.shape[1], : square.shape[2]]
    top_hats, details, binaries, greys = mosaics
    bodies, labels = measure_bodies(binaries > 0, greys)
    bodies = bodies[bodies.speck_sized & (bodies.mean >= I_MIN)]
    if show_stage:
        show_stage("top-hat", top_hats)
        show_stage("wavelet", details.clip(0))
        show_stage("otsu", binaries > 0)
        show_stage("size-rules", np.isin(labels, bodies.label))
    return bodies


def approximation(tile: np.ndarray) -> np.ndarray:
    """The tile at full size, reconstructed from the wavelet's approximation coefficients alone."""
    smoother = _approximation_matrix()
    return smoother @ tile @ smoother.T


@cache
def _approximation_matrix() -> np.ndarray:
    """The transform is linear and separable, so its effect on the identity does it for every tile."""
    with warnings.catch_warnings(action="ignore"):  # PyWavelets advises level 3 at most for 101 pixels
        coarse, *details = pywt.wavedec(np.eye(TILE_PX, dtype=np.float32), WAVELET, level=LEVEL, axis=0)
    return pywt.waverec([coarse, *map(np.zeros_like, details)], WAVELET, axis=0)[:TILE_PX]


def _binarise(contrast: np.ndarray, variant: CnnWaveletVariant) -> np.ndarray:
    """Specks are a hundredth of a tile, so over all its pixels Otsu's method would only halve the noise."""
    low, high = BRIGHT_TAIL
    values = contrast if variant.otsu_over == "tile" else contrast[contrast > low].clip(max=high)
    return contrast > (threshold_otsu(values, 64) if values.size else low)


def _intensity(tile: np.ndarray, band: np.ndarray, field: Field, variant: CnnWaveletVariant) -> np.ndarray:
    """The picture that I_min reads, on a scale of 0 to 255."""
    if variant.i_min_reads == "contrast":
        return band * (255 / WHITE)
    low, high = (tile.min(), tile.max()) if variant.i_min_reads == "tile" else (0, field.level.max())
    return (tile - low) * 255 / ((high - low) or 1)
