"""Finds single calcifications: a net looks at every place of the relief, and judges and measures it."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Self

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, logit

from models.loader import Model
from pipeline.cutout import BLOCK_PX, WIDE_PX
from pipeline.records import NotAnalyzableError
from pipeline.size_rules import SizeLimits
from pipeline.speck_net.relief import PITCH_MM, Relief

CELL_PX = 2  # the net answers once for each cell
STRIP_PX = 12 * WIDE_PX  # a strip at a time keeps the memory small
OVERLAP_PX = WIDE_PX
NOTHING = -20.0  # the logit of a cell that was not looked at
MIN_SCORE = 0.02  # far too faint to list alone, but many together tell of a lesion
LEAST_RADIUS_MM = 0.2
MAX_SPECKS = 50_000


class Answer(IntEnum):
    """What the speck net says of a cell, and of the body that covers it."""

    LOGIT = 0
    TO_MIDDLE_X = 1  # in pixels
    TO_MIDDLE_Y = 2
    LOG_LENGTH = 3  # of millimetres
    LOG_WIDTH = 4
    AXIS_COS = 5  # of twice the angle, times the logarithm of the elongation
    AXIS_SIN = 6
    LOOKALIKE_LOGIT = 7  # of being part of an artery, a shell, a scratch or the like


@dataclass(frozen=True, kw_only=True)
class Specks:
    """One row for each, on the relief's grid."""

    points: np.ndarray
    score: np.ndarray
    height: np.ndarray  # of the relief, from -1 to 1
    lookalike_logit: np.ndarray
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


def find_specks(relief: Relief, net: Model) -> tuple[Specks, np.ndarray]:
    """The specks, best first, and the answers for every cell."""
    # The outline is known to a block, and must not shave a speck off the chest wall.
    near_breast = cv2.dilate(relief.breast.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    answers = _answers(relief.heights, near_breast, net)
    logits = answers[Answer.LOGIT]
    around = np.maximum(cv2.dilate(logits, np.ones((3, 3), np.uint8)), np.float32(logit(MIN_SCORE)))
    y, x = np.divmod(np.flatnonzero(logits >= around), logits.shape[1])
    cells = np.column_stack([x, y])
    in_image = (CELL_PX * cells + relief.origin < relief.grid.shape[::-1]).all(axis=1)
    x, y = cells[near_breast[y * CELL_PX // BLOCK_PX, x * CELL_PX // BLOCK_PX] & in_image].T
    if len(x) > MAX_SPECKS:
        raise NotAnalyzableError(
            f"The image has {len(x):,} bright points, and the limit is {MAX_SPECKS:,}: "
            "it is not a mammogram, or the detector is faulty"
        )
    said = answers[:, y, x].astype(float)
    pixels_of_cells = relief.heights.reshape(-1, CELL_PX, logits.shape[1], CELL_PX)[y, :, x, :]
    specks = Specks(
        points=cell_centers(np.column_stack([x, y])) + said[[Answer.TO_MIDDLE_X, Answer.TO_MIDDLE_Y]].T,
        score=expit(said[Answer.LOGIT]),
        height=pixels_of_cells.max(axis=(1, 2)) / 127,
        lookalike_logit=said[Answer.LOOKALIKE_LOGIT],
        length_mm=np.exp(np.maximum(said[Answer.LOG_LENGTH], said[Answer.LOG_WIDTH])),
        width_mm=np.exp(said[Answer.LOG_WIDTH]),
        angle_deg=np.degrees(np.arctan2(said[Answer.AXIS_SIN], said[Answer.AXIS_COS])) / 2,
    )
    return _one_per_body(specks), answers


def cell_centers(cells: np.ndarray) -> np.ndarray:
    return CELL_PX * cells + (CELL_PX - 1) / 2


def _answers(heights: np.ndarray, wanted: np.ndarray, net: Model) -> np.ndarray:
    """Each strip goes as far from the chest wall as the wanted blocks do."""
    answers = np.zeros((len(Answer), *np.floor_divide(heights.shape, CELL_PX)), np.float32)
    answers[[Answer.LOGIT, Answer.LOOKALIKE_LOGIT]] = NOTHING
    for top in range(0, len(heights), STRIP_PX):
        columns = np.flatnonzero(wanted[top // BLOCK_PX : (top + STRIP_PX) // BLOCK_PX].any(axis=0))
        if len(columns):
            start, right = max(top - OVERLAP_PX, 0), (columns[-1] * BLOCK_PX // WIDE_PX + 2) * WIDE_PX
            strip = heights[start : top + STRIP_PX + OVERLAP_PX, :right]
            said = net.run(np.ascontiguousarray(strip)[None, None])[0][0]
            own = said[:, (top - start) // CELL_PX :][:, : STRIP_PX // CELL_PX]
            answers[:, top // CELL_PX : top // CELL_PX + own.shape[1], : own.shape[2]] = own
    return answers


def _one_per_body(specks: Specks) -> Specks:
    """A rod or a coarse body has several peaks, which all point to its middle. The best one stays."""
    specks = specks[np.argsort(-specks.score, kind="stable")]
    better, worse = KDTree(specks.points).query_pairs(2 / PITCH_MM, output_type="ndarray").T
    dx, dy = (specks.points[worse] - specks.points[better]).T * PITCH_MM

    def within(rows: np.ndarray) -> np.ndarray:
        apart = (dx + 1j * dy) * np.exp(-1j * np.radians(specks.angle_deg[rows]))
        along, across = (
            np.maximum(mm[rows] / 2, LEAST_RADIUS_MM) for mm in (specks.length_mm, specks.width_mm)
        )
        return np.hypot(apart.real / along, apart.imag / across) < 1

    return specks[np.setdiff1d(np.arange(len(specks.score)), worse[within(better) | within(worse)])]
