"""Finds tissue that lies outside the breast's outline, where no method searches.

The outline is of one piece. A blank band, or an image that is wrapped around, parts the breast into several.
"""

import cv2
import numpy as np

from pipeline.cutout import shrink
from pipeline.fitness.cells import CELL_MM, grown
from pipeline.fitness.shape import Gap
from pipeline.outlines import as_outline, fill_outline
from pipeline.records import Mammogram, Outline

LEAST_LEVEL = 0.5  # of the breast's usual brightness
LEAST_DETAIL, MOST_DETAIL = 0.4, 2.5  # of the breast's usual; a film's label has none, or far more
LEAST_SHARE, LEAST_CELLS = 0.06, 40
_CELL_PX = 4


def find_strays(mammogram: Mammogram, breast: Outline) -> list[Gap]:
    shape = np.array(mammogram.pixels.shape)
    counts = np.maximum(np.rint(shape * mammogram.spacing_mm / CELL_MM), 1).astype(int)
    size = (shape / counts)[::-1]
    rows, columns = (
        np.linspace(0, shape[axis] - 1, 2 * _CELL_PX * counts[axis], dtype=int) for axis in (0, 1)
    )
    picture = shrink(mammogram.pixels[rows].take(columns, axis=1).astype(np.float32), 2)
    level = shrink(picture - picture.min(), _CELL_PX)
    detail = cv2.medianBlur(shrink(np.abs(cv2.Laplacian(picture, -1)), _CELL_PX), 3)
    inside = fill_outline((np.array(breast) + 0.5) / size - 0.5, level.shape)
    if not inside.any():
        return []
    usual_level, usual_detail = np.median(level[inside]), np.median(detail[inside])
    is_tissue = (level > LEAST_LEVEL * usual_level) & (detail > LEAST_DETAIL * usual_detail)
    is_tissue &= (detail < MOST_DETAIL * usual_detail) & ~grown(inside)
    patches = cv2.morphologyEx(is_tissue.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    gaps = []
    for border in cv2.findContours(patches, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cells = cv2.contourArea(border) + cv2.arcLength(border, closed=True) / 2 + 1
        share = cells / (cells + np.count_nonzero(inside))
        if share > LEAST_SHARE and cells >= LEAST_CELLS:
            gaps.append(
                Gap(share=share, region=as_outline((cv2.convexHull(border)[:, 0] + 0.5) * size - 0.5))
            )
    return gaps
