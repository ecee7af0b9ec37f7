"""Finds single calcifications: every bright peak is a candidate, and a net judges and measures it."""

from dataclasses import dataclass, fields
from typing import Self

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from models.loader import Model
from pipeline.anatomy import Anatomy
from pipeline.field import BLOCK_PX, PITCH_MM, Field, cut_patches, make_field
from pipeline.records import Mammogram, NotAnalyzableError
from pipeline.size_rules import SizeLimits

FINE_BAND_PX = (0.6, 1.6)  # narrow, because at wider scales the gland's texture drowns the finest specks
MIN_CONTRAST = 3.1  # in units of the local noise
MIN_SCORE = 0.1
BATCH = 128  # small enough to stay in the processor's cache
MAX_PEAKS = 200_000
MAX_SPECKS = 20_000


@dataclass(frozen=True, kw_only=True)
class Specks:
    """One row for each, on the field's grid."""

    points: np.ndarray
    score: np.ndarray
    contrast: np.ndarray
    length_mm: np.ndarray
    width_mm: np.ndarray
    angle_deg: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(**{column.name: getattr(self, column.name)[rows] for column in fields(self)})

    @property
    def fine(self) -> np.ndarray:
        """Which may form a cluster. l_max bounds the width, so that fine rods pass."""
        area_px = np.pi / 4 * self.length_mm * self.width_mm / PITCH_MM**2
        return SizeLimits.for_spacing(PITCH_MM).admit(self.width_mm / PITCH_MM, area_px)


def speck_field(mammogram: Mammogram, anatomy: Anatomy) -> Field:
    """Training must use this too: an evened tone curve gives the skin a grain that the nets must know."""
    return make_field(mammogram, anatomy, FINE_BAND_PX, even_tone=True)


def find_specks(field: Field, net: Model) -> Specks:
    peaks = find_peaks(field)
    _refuse_over(MAX_PEAKS, len(peaks), "bright points")
    side = net.session.get_inputs()[0].shape[-1]
    batches = [
        net.run(speck_patches(field, peaks[i : i + BATCH], side))[0] for i in range(0, len(peaks), BATCH)
    ]
    logit, dx, dy, log_length, log_width, cos, sin = np.concatenate([np.empty((0, 7)), *batches]).T
    specks = Specks(
        points=peaks + np.column_stack([dx, dy]),
        score=expit(logit),
        contrast=field.band[peaks[:, 1], peaks[:, 0]],
        length_mm=np.exp(np.maximum(log_length, log_width)),
        width_mm=np.exp(log_width),
        angle_deg=np.degrees(np.arctan2(sin, cos)) / 2,
    )
    specks = _one_per_body(specks[specks.score >= MIN_SCORE])
    _refuse_over(MAX_SPECKS, len(specks.score), "specks")
    return specks


def find_peaks(field: Field) -> np.ndarray:
    """The whole `(x, y)` of each local maximum in the breast that stands out from the noise."""
    around = cv2.dilate(field.band, np.ones((3, 3), np.uint8))
    y, x = np.divmod(
        np.flatnonzero(field.band >= np.maximum(around, MIN_CONTRAST, out=around)), around.shape[1]
    )
    peaks = np.column_stack([x, y])
    # The outline is known to a block, and must not shave a speck off the chest wall.
    near_breast = cv2.dilate(field.breast.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    in_image = (peaks + field.origin < field.grid.shape[::-1]).all(axis=1)
    return peaks[near_breast[y // BLOCK_PX, x // BLOCK_PX] & in_image]


def speck_patches(field: Field, peaks: np.ndarray, side: int) -> np.ndarray:
    """(n, 1, side, side): the rise over the tissue in noise units, squeezed into -1 to 1."""
    blocks = peaks[:, 1] // BLOCK_PX, peaks[:, 0] // BLOCK_PX
    rise = cut_patches(field.pixels, peaks, side)
    rise -= field.level[blocks][:, None, None]
    divisor = np.abs(rise)
    divisor += 24 * field.noise[blocks][:, None, None]
    return np.divide(rise, divisor, out=rise)[:, None]


def _one_per_body(specks: Specks) -> Specks:
    """A rod or a coarse body has several peaks, which all point to its middle. The best one stays."""
    specks = specks[np.argsort(-specks.score, kind="stable")]
    better, worse = KDTree(specks.points).query_pairs(1.5 / PITCH_MM, output_type="ndarray").T
    apart_mm = np.linalg.norm(specks.points[better] - specks.points[worse], axis=1) * PITCH_MM
    radius_mm = np.maximum(np.sqrt(specks.width_mm * specks.length_mm) / 2, 0.18)
    repeats = worse[apart_mm < np.maximum(radius_mm[better], radius_mm[worse])]
    return specks[np.setdiff1d(np.arange(len(specks.score)), repeats)]


def _refuse_over(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise NotAnalyzableError(
            f"The image has {count:,} {what}, and the limit is {limit:,}: "
            "it is not a mammogram, or the detector is faulty"
        )
