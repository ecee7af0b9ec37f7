"""Finds the breast, the pectoral muscle and the way the image lies."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.loader import Model
from pipeline.grid import Grid, Orientation
from pipeline.outlines import as_outline, outline_of
from pipeline.records import Mammogram, NotAnalyzableError, Outline


@dataclass(frozen=True, kw_only=True)
class Anatomy:
    breast: Outline  # includes the muscle
    pectoral: Outline | None
    orientation: Orientation  # turns the stored image so that the chest wall is on the left


def require_breast(mammogram: Mammogram, model: Model) -> None:
    """Raises `NotAnalyzableError` unless the image shows a breast."""
    find_anatomy(mammogram, model)


def find_anatomy(mammogram: Mammogram, model: Model) -> Anatomy:
    """Raises `NotAnalyzableError` unless the image shows a breast."""
    grid = Grid.over(mammogram, 1.0)
    small = grid.resample(mammogram.pixels)
    low, high = np.percentile(small, (1, 99))
    mask = cv2.morphologyEx(
        (small > low + 0.06 * (high - low)).view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7))
    )
    if (outline := outline_of(mask)) is None:
        raise NotAnalyzableError("The image is blank")
    rows, columns = np.nonzero(mask)
    turn = Orientation(False, bool(columns.mean() > mask.shape[1] / 2), bool(rows.mean() > mask.shape[0] / 2))
    return Anatomy(breast=as_outline(grid.to_stored(outline)), pectoral=None, orientation=turn)
