"""The paper's anatomy, from a stored image to outlines in it."""

import cv2
import numpy as np

from pipeline.anatomy import Anatomy
from pipeline.cnn_wavelet.breast import PITCH_MM, find_breast, unit_scale
from pipeline.cnn_wavelet.pectoral import RAMP_STRENGTHS, find_pectoral, upright, without_ramps
from pipeline.cnn_wavelet.variant import SHIPPED, CnnWaveletVariant
from pipeline.grid import Grid
from pipeline.outlines import as_outline, outline_of
from pipeline.records import Mammogram, NotAnalyzableError, Outline, ShowStage


def segment(
    mammogram: Mammogram,
    *,
    oblique: bool,
    show_stage: ShowStage | None = None,
    variant: CnnWaveletVariant = SHIPPED,
) -> Anatomy:
    image = unit_scale(Grid.over(mammogram, PITCH_MM).resample(mammogram.pixels))
    breast = find_breast(image, variant)
    turn = upright((image * breast)[_box(breast)], breast[_box(breast)])
    grid = Grid.over(mammogram, PITCH_MM, turn)
    image, breast = np.ascontiguousarray(turn.apply(image)), np.ascontiguousarray(turn.apply(breast))
    cropped = (image * breast)[_box(breast)]
    stages = {"median-filtered": image, "breast-mask": breast, "breast-cropped": cropped}
    muscle = np.zeros_like(breast)
    if oblique:
        region, muscle[_box(breast)] = find_pectoral(cropped, variant)
        stages |= {
            "ramps-subtracted": without_ramps(cropped, RAMP_STRENGTHS[-1]),
            "region-grown": region,
            "muscle-removed": cropped * ~muscle[_box(breast)],
        }
    if show_stage:
        for name, picture in stages.items():
            show_stage(name, picture)
    if (outline := _outline(breast, grid)) is None:
        raise NotAnalyzableError("No breast stands out from the background")
    return Anatomy(breast=outline, pectoral=_outline(muscle, grid), orientation=turn)


def _box(mask: np.ndarray) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def _outline(mask: np.ndarray, grid: Grid) -> Outline | None:
    """A mask that reaches the grid's border reaches the image's, which is half a coarse pixel further."""
    if (outline := outline_of(mask)) is None:
        return None
    points, last = np.array(outline), np.array(mask.shape[::-1]) - 1
    return as_outline(grid.to_stored(points - 0.5 * (points == 0) + 0.5 * (points == last)))
