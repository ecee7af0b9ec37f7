"""The training images, small and upright, with the masks that are known or guessed."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from node.batch.evaluate.labels import LabelledImage
from pipeline.anatomy import CRANIOCAUDAL_VIEWS
from pipeline.anatomy.segmentation import Net, largest_region, segment
from pipeline.grid import Grid, Orientation
from pipeline.outlines import fill_outline
from pipeline.records import Outline

_LONG_SIDE_PX = 640
_SUPERSAMPLING = 4
_LEAST_AGREEMENT = 0.94  # Dice between guesses on changed copies, below which a guess is not taught


@dataclass(frozen=True, kw_only=True)
class View:
    picture: np.ndarray  # uint16, over its whole range
    breast: np.ndarray | None  # how much of each pixel, from 0 to 255; None where not known
    muscle: np.ndarray | None
    craniocaudal: bool  # then no muscle is sought, and either end may be up
    oblique: bool  # neither is true of a lateral or an unknown view
    muscle_is_labelled: bool


def view_of(image: LabelledImage) -> View:
    mammogram = image.load()
    pitch_mm = max(np.multiply(mammogram.pixels.shape, mammogram.spacing_mm)) / _LONG_SIDE_PX
    grid = Grid.over(mammogram, pitch_mm)
    picture = cv2.normalize(grid.resample(mammogram.pixels), None, 0, 65535, cv2.NORM_MINMAX, cv2.CV_16U)
    breast, muscle = _shares(image.breast, grid), _shares(image.pectoral, grid)
    craniocaudal = muscle is None and mammogram.view in CRANIOCAUDAL_VIEWS
    turn = _upright(picture, muscle)
    return View(
        picture=turn.apply(picture).copy(),
        breast=None if breast is None else turn.apply(breast).copy(),
        muscle=None if muscle is None else turn.apply(muscle).copy(),
        craniocaudal=craniocaudal,
        oblique=muscle is not None or mammogram.view == "MLO",
        muscle_is_labelled=image.pectoral is not None,
    )


def drawn_view(rng: np.random.Generator) -> View:
    """Half an ellipse, as in the generated images that an installation is tried out with."""
    height = int(rng.integers(25, 140))
    axes = (min(190, int(height * rng.uniform(0.5, 1.4))), height)
    breast = cv2.ellipse(np.zeros((256, 200), np.uint8), (0, 128), axes, 0, 0, 360, 255, cv2.FILLED)
    picture = breast * np.uint16(200)
    return View(
        picture=picture,
        breast=breast,
        muscle=None,
        craniocaudal=True,
        oblique=False,
        muscle_is_labelled=False,
    )


def _shares(outline: Outline | None, grid: Grid) -> np.ndarray | None:
    if outline is None:
        return None
    fine = (grid.from_stored(outline) + 0.5) * _SUPERSAMPLING - 0.5
    mask = fill_outline(fine, (grid.shape[0] * _SUPERSAMPLING, grid.shape[1] * _SUPERSAMPLING))
    return cv2.resize(mask * np.uint8(255), grid.shape[::-1], interpolation=cv2.INTER_AREA)


def _upright(picture: np.ndarray, muscle: np.ndarray | None) -> Orientation:
    """Tissue ends abruptly at the chest wall and fades towards the nipple. A muscle's wide end is up."""
    bright = (picture > picture.mean()).astype(np.uint8)
    bulk = largest_region(cv2.morphologyEx(bright, cv2.MORPH_OPEN, np.ones((21, 21))).view(bool))
    heights = np.trim_zeros(bulk.sum(axis=0))
    left, right = heights[: len(heights) // 2].sum(), heights[(len(heights) + 1) // 2 :].sum()
    upside_down = muscle is not None and muscle[len(muscle) // 2 :].sum() > muscle.sum() / 2
    return Orientation(mirror_x=bool(right > left), mirror_y=bool(upside_down))


def with_guesses(view: View, net: Net) -> View:
    """Fills in the masks that are not known, where the net gives the same answer under three tone curves."""
    with_muscle = view.oblique and view.muscle is None
    if view.breast is not None and not with_muscle:
        return view
    guesses = np.stack(
        [
            segment(view.picture.astype(np.float32) ** gamma, net, with_muscle=with_muscle)
            for gamma in (0.7, 1.0, 1.5)
        ]
    )
    breast = _agreed(guesses[:, 0]) if view.breast is None else view.breast
    muscle = _agreed(guesses[:, 1]) if with_muscle else view.muscle
    return replace(view, breast=breast, muscle=muscle)


def _agreed(logits: np.ndarray) -> np.ndarray | None:
    agreed = largest_region(logits.mean(axis=0) > 0)
    dice = [2 * (mask & agreed).sum() / (mask.sum() + agreed.sum() + 1) for mask in logits > 0]
    return agreed * np.uint8(255) if min(dice) >= _LEAST_AGREEMENT else None
