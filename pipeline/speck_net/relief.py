"""The relief: how far each pixel rises over the tissue around it, in units of the noise around it.

That removes vendor, dose, bit depth, window and tone curve. Both are medians of what lies near, so an implant,
a clip or a paddle's edge changes the relief only beside itself.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from pipeline.anatomy import Anatomy
from pipeline.cutout import BLOCK_PX, WIDE_PX, Cutout, band_pass, cut_out, shrink
from pipeline.dead_lines import mend_dead_lines
from pipeline.records import Mammogram

PITCH_MM = 0.1
NOISE_BAND_PX = (0.7, 1.9)  # narrow, because at wider scales the gland's texture would pass for noise
HALF_HEIGHT = 24  # the rise, in noise units, that the relief shows as half of its range
CROWDED_NOISE = 1.3  # how much noisier a place may be than the 16 mm around it
LEAST_NOISE = 0.25  # of the breast's upper quartile: clipped and padded areas have no noise at all


@dataclass(frozen=True, kw_only=True)
class Relief(Cutout):
    heights: np.ndarray  # int8: the rise, squeezed so that metal and dead pixels stay in range


def make_relief(mammogram: Mammogram, anatomy: Anatomy) -> Relief:
    cutout = cut_out(mend_dead_lines(mammogram), anatomy, PITCH_MM)
    size = cutout.pixels.shape[::-1]
    level = cv2.blur(cv2.medianBlur(shrink(cutout.pixels, BLOCK_PX), 5), (3, 3))
    rise = cv2.resize(level, size)
    np.subtract(cutout.pixels, rise, out=rise)
    divisor = cv2.resize(HALF_HEIGHT * _local_noise(cutout), size)
    divisor += np.abs(rise)
    return Relief(**vars(cutout), heights=cv2.divide(rise, divisor, scale=127, dtype=cv2.CV_8S))


def steadied(anatomy: Anatomy, shape: tuple[int, ...]) -> Anatomy:
    """Turned so that the breast lies toward the top of the image.

    The nets' answers vary a little with a flip. Up and down are a guess on a CC view, which an implant can turn
    round; the outline's place stays.
    """
    turn = anatomy.orientation
    moments = cv2.moments(turn.move(anatomy.breast, shape).astype(np.float32))
    lies_low = moments["m01"] > moments["m00"] * (shape[turn.transpose] - 1) / 2
    return replace(anatomy, orientation=replace(turn, mirror_y=turn.mirror_y != lies_low))


def _local_noise(cutout: Cutout) -> np.ndarray:
    band = band_pass(cutout.pixels, NOISE_BAND_PX)
    magnitude = 1.25 * shrink(np.abs(band, out=band), BLOCK_PX)  # the deviation, were the detail Gaussian
    near = cv2.medianBlur(magnitude, 5)
    usual = float(np.quantile(near[cutout.breast], 0.75)) if cutout.breast.any() else 0.0
    floor = max(LEAST_NOISE * usual, 1e-5 * float(cutout.pixels.max()), 1e-20)
    # A flat area must not lower the noise of the tissue at its edge.
    near = np.where(near > floor, near, np.maximum(cv2.dilate(near, np.ones((9, 9), np.uint8)), floor))
    near = cv2.GaussianBlur(near, (0, 0), 1.5)
    # A lesion that is dense with specks must not pass for noise, so its surroundings set a ceiling.
    wide = shrink(near, WIDE_PX // BLOCK_PX)
    ceiling = cv2.dilate(cv2.medianBlur(wide, 5), np.ones((3, 3), np.uint8))
    return np.minimum(near, CROWDED_NOISE * cv2.resize(ceiling, near.shape[::-1]))
