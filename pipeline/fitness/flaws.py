"""Finds the cells of a breast in which a speck could not be seen.

Tissue has about as much detail at one size as at the next, on any unit and any grey scale. So the detail of a
speck's size is held against the coarser detail. Far less means that a speck is wiped out too, as by blur or
clipping. Far more means that something other than tissue would hide it, as noise or stripes do.
"""

from enum import StrEnum

import cv2
import numpy as np

from pipeline.anatomy.segmentation import largest_region
from pipeline.fitness.cells import CELL_MM, Cells, grown
from pipeline.outlines import fill_outline

SKIN_MM = 5.0  # so near the outline, the step to the air outweighs all detail
RIM_MM, RIM_LEVEL = 20.0, 0.25  # film shows the thin rim of a sound breast nearly as dark as the air
LEAST_CELLS = 8  # a smaller patch is a coarse calcification, a clip or a marker

# An implant is round, stands on the chest wall, leaves tissue around it, and is far brighter than that.
LEAST_IMPLANT_BASE, LEAST_IMPLANT_OF_HULL, MOST_IMPLANT, LEAST_IMPLANT_LEVEL = 0.3, 0.9, 0.85, 1.3

# These limits count once half of the breast is beyond one, as sound breasts pass them here and there.
LEAST_GRAIN = 0.53  # detail of 0.2 mm over that of 0.4 mm
GRAIN_PIXEL_MM = 0.17  # coarser pixels cannot show whether there is any
LEAST_FINE, MOST_FINE = 0.22, 1.7  # detail of 0.4 mm over that of 1.6 mm
LEAST_MIDDLE = 0.48  # detail of 0.8 mm, less white noise, over that of 1.6 mm
MOST_NOISE = 0.11  # white noise over the breast's brightness
MOST_STEP, MOST_JUMP = 0.055, 0.4  # over the breast's brightness
MOST_REPEATS = 0.7

# These count anywhere.
MOST_FINE_ANYWHERE, MOST_NOISE_ANYWHERE = 2.5, 0.17
MOST_BLANK, LEAST_BAND_CELLS = 0.4, 16
LEAST_OF_USUAL = 0.12  # detail of 0.4 mm over its upper quartile in the breast


class Flaw(StrEnum):
    """What the image does wrong. A cell with several is named for the first."""

    FEW_GREYS = "has too few grey levels"
    FLAT = "is blank or saturated"
    NOISY = "is drowned in noise or stripes"
    BLURRED = "is blurred"
    SOFT = "is not sharp"  # coarse specks still show, so this alone makes no image unfit


def judged_cells(cells: Cells, *, implant: bool, partial: bool) -> np.ndarray:
    """The breast without its skin, dark rim, implant and collimation."""
    padded = np.pad(cells.breast, 1).view(np.uint8)
    depth_mm = CELL_MM * cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1]
    judged = cells.breast if cells.breast.any() else np.ones_like(cells.breast)
    judged = _without(judged, depth_mm <= SKIN_MM)
    if implant:
        judged = _without(judged, _implant(cells, judged))
    is_dark = cells.level < RIM_LEVEL * np.quantile(cells.level[judged], 0.9)
    is_blank = cells.detail[1].max(axis=0) == 0
    judged = _without(judged, is_dark & (depth_mm <= np.where(is_blank, RIM_MM / 2, RIM_MM)))
    return _lit_field(cells, judged) if partial else judged


def _implant(cells: Cells, judged: np.ndarray) -> np.ndarray:
    """The largest bright part, if it has an implant's shape. Otherwise it may be damage, and none is in view."""
    low, high = np.quantile(cells.level[judged], (0.1, 0.98))
    bright = largest_region(cells.breast & (cells.level > (low + high) / 2))
    if not bright.any():
        return bright
    hull = fill_outline(cv2.convexHull(cv2.findNonZero(bright.view(np.uint8))), bright.shape)
    at_a_side = max(np.count_nonzero(np.rot90(bright, turns)[:2].any(axis=0)) for turns in range(4))
    is_implant = (
        at_a_side > LEAST_IMPLANT_BASE * np.sqrt(bright.sum())
        and bright.sum() > LEAST_IMPLANT_OF_HULL * hull.sum()
        and bright[judged].mean() < MOST_IMPLANT
        and cells.level[bright].mean() > LEAST_IMPLANT_LEVEL * np.median(cells.level[judged & ~bright])
    )
    return grown(bright) & is_implant


def _without(judged: np.ndarray, part: np.ndarray) -> np.ndarray:
    """Unless too little would be left to judge."""
    rest = judged & ~part
    return rest if rest.sum() >= LEAST_CELLS else judged


def _lit_field(cells: Cells, judged: np.ndarray) -> np.ndarray:
    """A close-up's outline can spill into the collimator's shadow, which lies around the tissue."""
    lively = largest_region(judged & ~_is_faint(cells.detail[1], judged))
    if lively.sum() < judged.sum() / 2:
        return judged
    return judged & fill_outline(cv2.convexHull(cv2.findNonZero(lively.view(np.uint8))), judged.shape)


def find_flaws(cells: Cells, judged: np.ndarray) -> dict[Flaw, np.ndarray]:
    """The judged cells that have each flaw. No cell has two."""
    grain, fine, middle, coarse = cells.detail
    brightness = max(float(np.quantile(cells.level[judged], 0.9)), 1e-15)
    nothing = 1e-5 * brightness
    near_fine, wide_fine, wide_coarse = _pooled(fine, 3), _pooled(fine, 5), _pooled(coarse, 5) + nothing

    # Smooth tissue, such as muscle, is not noisy just because it has little else to show.
    usual_coarse = np.median(coarse[:, judged], axis=1)[:, None, None]
    clutter = (near_fine / np.maximum(wide_coarse, usual_coarse)).max(axis=0)
    # Where the tissue has much contrast, noise shows only as grain that outweighs the fine detail.
    excess = np.sqrt(np.maximum(grain[:2] ** 2 - fine[:2] ** 2, 0)).mean(axis=0)
    noise = cv2.medianBlur(excess, 3) / brightness
    noisy = (clutter > MOST_FINE) | (noise > MOST_NOISE) | (cells.jumps > MOST_JUMP * brightness)

    # Noise that came after a blur passes for fine detail. White noise halves from each size to the next.
    tissue = np.sqrt(np.maximum(middle**2 - np.minimum(grain / 4, fine / 2) ** 2, 0))
    blurred = (
        (wide_fine < LEAST_FINE * wide_coarse).any(axis=0)
        | (cv2.medianBlur(tissue.mean(axis=0), 5) < LEAST_MIDDLE * wide_coarse.mean(axis=0))
        | (cells.repeats > MOST_REPEATS)
    )
    soft = (_pooled(grain[:2], 5) < LEAST_GRAIN * wide_fine[:2]).any(axis=0)

    blank_bands = _patches_of(LEAST_BAND_CELLS, judged & (cells.blank > MOST_BLANK))

    def widespread(mask: np.ndarray) -> np.ndarray:
        return mask & (mask[judged].mean() > 0.5)

    found = {
        Flaw.FEW_GREYS: widespread(cells.step > MOST_STEP * brightness),
        Flaw.FLAT: (near_fine.max(axis=0) < nothing) | blank_bands,
        Flaw.NOISY: widespread(noisy) | (clutter > MOST_FINE_ANYWHERE) | (noise > MOST_NOISE_ANYWHERE),
        Flaw.BLURRED: widespread(blurred) | _is_faint(fine, judged),
        Flaw.SOFT: widespread(soft) & (cells.pixel_mm < GRAIN_PIXEL_MM),
    }
    left = _patches_of(min(LEAST_CELLS, judged.sum() / 2), judged & np.any(list(found.values()), axis=0))
    for flaw, mask in found.items():
        found[flaw], left = left & mask, left & ~mask
    return found


def _is_faint(fine: np.ndarray, judged: np.ndarray) -> np.ndarray:
    usual = np.quantile(fine[:, judged], 0.75, axis=1)[:, None, None]
    return (_pooled(fine, 3) < LEAST_OF_USUAL * usual).any(axis=0)


def _pooled(planes: np.ndarray, side: int) -> np.ndarray:
    return np.array([cv2.medianBlur(plane, side) for plane in planes])


def _patches_of(least_cells: float, mask: np.ndarray) -> np.ndarray:
    _, labels = cv2.connectedComponents(mask.view(np.uint8))
    return mask & (np.bincount(labels.ravel()).take(labels.astype(int)) >= least_cells)
