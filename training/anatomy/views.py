"""The training images, small and upright, with the masks that are known or guessed."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from node.evaluate.labels import LabelledImage
from pipeline.anatomy.segment import Net, largest_region, segment
from pipeline.grid import Grid, Orientation
from pipeline.outlines import fill_outline
from pipeline.records import Outline

_LONG_SIDE_PX = 448
_SUPERSAMPLING = 4
_LEAST_AGREEMENT = 0.94  # Dice between guesses on changed copies, below which a guess is not taught
_CRANIOCAUDAL = ("CC", "FB")


@dataclass(frozen=True, kw_only=True)
class View:
    picture: np.ndarray  # float32 from 0 to 1
    breast: np.ndarray | None  # float32 shares of each pixel; None where not known
    muscle: np.ndarray | None
    craniocaudal: bool  # then it has no muscle to speak of, and either end may be up
    muscle_is_labelled: bool


def view_of(image: LabelledImage) -> View:
    mammogram = image.load()
    pitch_mm = max(np.multiply(mammogram.pixels.shape, mammogram.spacing_mm)) / _LONG_SIDE_PX
    grid = Grid.over(mammogram, pitch_mm)
    picture = cv2.normalize(grid.resample(mammogram.pixels), None, 0, 1, cv2.NORM_MINMAX).clip(0, 1)
    breast, muscle = _shares(image.breast, grid), _shares(image.pectoral, grid)
    craniocaudal = muscle is None and mammogram.view in _CRANIOCAUDAL
    turn = _upright(picture, muscle)
    if craniocaudal:
        muscle = np.zeros_like(picture)
    return View(
        picture=turn.apply(picture).copy(),
        breast=None if breast is None else turn.apply(breast).copy(),
        muscle=None if muscle is None else turn.apply(muscle).copy(),
        craniocaudal=craniocaudal,
        muscle_is_labelled=image.pectoral is not None,
    )


def _shares(outline: Outline | None, grid: Grid) -> np.ndarray | None:
    if outline is None:
        return None
    fine = (grid.from_stored(outline) + 0.5) * _SUPERSAMPLING - 0.5
    mask = fill_outline(fine, (grid.shape[0] * _SUPERSAMPLING, grid.shape[1] * _SUPERSAMPLING))
    return cv2.resize(mask.astype(np.float32), grid.shape[::-1], interpolation=cv2.INTER_AREA)


def _upright(picture: np.ndarray, muscle: np.ndarray | None) -> Orientation:
    """Tissue ends abruptly at the chest wall and fades towards the nipple. A muscle's wide end is up."""
    bright = (picture > picture.mean()).astype(np.uint8)
    bulk = largest_region(cv2.morphologyEx(bright, cv2.MORPH_OPEN, np.ones((15, 15))).view(bool))
    heights = np.trim_zeros(bulk.sum(axis=0))
    left, right = heights[: len(heights) // 2].sum(), heights[(len(heights) + 1) // 2 :].sum()
    upside_down = muscle is not None and muscle[len(muscle) // 2 :].sum() > muscle.sum() / 2
    return Orientation(mirror_x=bool(right > left), mirror_y=bool(upside_down))


def with_guesses(view: View, net: Net) -> View:
    """Fills in the masks that are not known, where the net gives the same answer under three tone curves."""
    if view.breast is not None and view.muscle is not None:
        return view
    guesses = np.stack([segment(view.picture**gamma, net) for gamma in (0.7, 1.0, 1.5)])
    breast = _agreed(guesses[:, 0]) if view.breast is None else view.breast
    muscle = _agreed(guesses[:, 1]) if view.muscle is None else view.muscle
    return replace(view, breast=breast, muscle=muscle)


def _agreed(logits: np.ndarray) -> np.ndarray | None:
    agreed = largest_region(logits.mean(axis=0) > 0)
    dice = [2 * (mask & agreed).sum() / (mask.sum() + agreed.sum() + 1) for mask in logits > 0]
    return agreed.astype(np.float32) if min(dice) >= _LEAST_AGREEMENT else None
