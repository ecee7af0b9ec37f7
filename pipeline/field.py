"""The breast as the two published methods take it, with the local noise that contrast is measured against.

Dividing by that noise is what removes vendor, dose, bit depth, window and tone curve.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.anatomy import Anatomy
from pipeline.cutout import BLOCK_PX, WIDE_PX, Cutout, band_pass, cut_out, shrink
from pipeline.records import Mammogram

PITCH_MM = 0.12
BAND_SIGMAS_PX = (0.75, 3.0)


@dataclass(frozen=True, kw_only=True)
class Field(Cutout):
    band: np.ndarray  # the detail of a speck's size, in units of the local noise
    noise: np.ndarray  # per block
    level: np.ndarray  # per block: the brightness of the tissue, without its specks


def make_field(
    mammogram: Mammogram, anatomy: Anatomy, sigmas_px: tuple[float, float] = BAND_SIGMAS_PX
) -> Field:
    cutout = cut_out(mammogram, anatomy, PITCH_MM)
    level = cv2.medianBlur(shrink(cutout.pixels, BLOCK_PX), 3)
    band = band_pass(cutout.pixels, sigmas_px)
    noise = _local_noise(band, cutout.breast, floor=1e-4 * float(level.max()) + 1e-20)
    band /= cv2.resize(noise, band.shape[::-1])
    return Field(**vars(cutout), band=band, noise=noise, level=level)


def _local_noise(band: np.ndarray, breast: np.ndarray, floor: float) -> np.ndarray:
    magnitude = 1.25 * shrink(np.abs(band), BLOCK_PX)  # the deviation, were the detail Gaussian
    near = cv2.GaussianBlur(cv2.medianBlur(magnitude, 5), (0, 0), 1.5)
    typical = float(np.median(near[breast])) if breast.any() else 0.0
    # A lesion that is dense with specks must not pass for noise, so the 2 cm around it set a ceiling.
    wide = cv2.medianBlur(shrink(np.where(breast, near, np.maximum(near, typical)), WIDE_PX // BLOCK_PX), 5)
    ceiling = 1.3 * cv2.resize(wide, near.shape[::-1])
    # Clipped and padded areas have no noise at all.
    return np.maximum(np.minimum(near, ceiling), max(0.3 * typical, floor))
