"""Where in a breast a speck could be seen.

Tissue has about as much detail at one size as at the next, on any unit and any grey scale. So the detail of a
speck's size is held against the coarser detail. Far less means that a speck is wiped out too, as by blur or
clipping. Far more means that something other than tissue would hide it, as noise or stripes do.
"""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from pipeline.anatomy.segmentation import largest_region
from pipeline.cutout import shrink
from pipeline.outlines import as_outline, fill_outline, simplify
from pipeline.records import Mammogram, Outline

CELL_MM, CELL_PX = 3.2, 16
SKIN_MM = 5.0  # so near the outline, the step to the air outweighs all detail
RIM_MM, RIM_LEVEL = 20.0, 0.25  # film shows the thin rim of a sound breast nearly as dark as the air
LEAST_CELLS = 8  # a smaller patch is a coarse calcification, a clip or a marker

LEAST_FINE = 0.22  # detail of 0.4 mm over that of 1.6 mm
LEAST_MIDDLE = 0.48  # detail of 0.8 mm, less white noise, over that of 1.6 mm
MOST_FINE, MOST_FINE_ANYWHERE = 1.7, 2.5
LEAST_OF_USUAL = 0.12  # fine detail over its upper quartile in the breast
MOST_OF_BRIGHTNESS = 0.25  # fine detail over the breast's brightness
LEAST_GRAIN, GRAIN_PIXEL_MM = 0.53, 0.17  # detail of 0.2 mm over that of 0.4 mm, if pixels are fine enough
MOST_REPEATS = 0.7
MOST_STEP = 0.055  # between neighbouring grey levels, over the breast's brightness

_GOLDEN = 0.618034
_CURVATURES = [
    np.array(kernel, np.float32)
    for kernel in ([[1, -2, 1]], [[1], [-2], [1]], np.diag([1, -2, 1]), np.diag([1, -2, 1])[::-1])
]


class Flaw(StrEnum):
    """In the order in which they are named, if a place has several."""

    COARSE_GREYS = "has too few grey levels"
    FLAT = "is blank or saturated"
    NOISY = "is drowned in noise or stripes"
    BLURRED = "is blurred"
    SOFT = "is not sharp"  # coarse specks still show, so this alone makes no image unfit


@dataclass(frozen=True, kw_only=True)
class Cells:
    """The box around a breast, in squares of about `CELL_MM`."""

    corner: np.ndarray  # (x, y) in the stored image
    size: np.ndarray  # of a cell, in stored pixels
    pixel_mm: float  # the longer side of a stored pixel
    breast: np.ndarray
    level: np.ndarray  # over the darkest of the box
    step: np.ndarray  # from that level to the next one in use
    repeats: np.ndarray  # the share of its pixels that equal the one 0.2 mm on, in the worse direction
    detail: np.ndarray  # by size (0.2, 0.4, 0.8 and 1.6 mm), direction, row and column

    def outlines(self, mask: np.ndarray) -> tuple[Outline, ...]:
        fine = cv2.resize(mask.view(np.uint8), None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST)
        borders, _ = cv2.findContours(fine, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        rounded = (np.array(simplify(border, 2.5)) for border in borders)
        return tuple(as_outline((each + 0.5) / 4 * self.size + self.corner - 0.5) for each in rounded)


def measure(mammogram: Mammogram, breast: Outline) -> Cells:
    outline = np.array(breast)
    corner, end = np.floor(outline.min(axis=0)).astype(int), np.ceil(outline.max(axis=0)).astype(int) + 1
    box = mammogram.pixels[corner[1] : end[1], corner[0] : end[0]]
    counts = np.maximum(np.rint((end - corner) * mammogram.spacing_mm[::-1] / CELL_MM), 1).astype(int)
    size = (end - corner) / counts
    picture, detail = _reduced(box, counts * CELL_PX), []
    for cell_px in (16, 8, 4, 2):
        detail.append([shrink(np.abs(cv2.filter2D(picture, -1, each)), cell_px) for each in _CURVATURES])
        picture = shrink(picture, 2)
    stride = max(int(np.sqrt(box.size) / 128), 1)
    greys = np.unique(box[::stride, ::stride]).astype(np.float32)
    gaps = np.diff(greys, prepend=greys[0], append=greys[-1])
    return Cells(
        corner=corner,
        size=size,
        pixel_mm=max(mammogram.spacing_mm),
        breast=fill_outline((outline - corner + 0.5) / size - 0.5, picture.shape),
        level=picture - mammogram.pixels[::32, ::32].min(),
        step=gaps[np.searchsorted(greys, picture).clip(1, len(greys) - 1)],
        repeats=_repeats(box, counts, mammogram.spacing_mm),
        detail=np.array(detail),
    )


def _reduced(box: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Halving is several times faster than averaging by any other factor."""
    while min(box.shape[::-1] / size) > 1.9:
        box = shrink(box, 2)
    return cv2.resize(np.asarray(box, np.float32), size.tolist(), interpolation=cv2.INTER_CUBIC)


def _repeats(box: np.ndarray, counts: np.ndarray, spacing_mm: tuple[float, float]) -> np.ndarray:
    """Of four by four pixels a cell, at uneven places, which no pattern of blocks can slip through."""
    down, across = np.minimum(
        np.maximum(np.rint(0.2 / np.array(spacing_mm)), 1), np.array(box.shape) - 1
    ).astype(int)
    rows, columns = (
        ((np.arange(4 * count) + np.arange(4 * count) * _GOLDEN % 1) * room / (4 * count)).astype(int)
        for count, room in zip(counts[::-1], np.subtract(box.shape, (down, across)), strict=True)
    )
    here = box[np.ix_(rows, columns)]
    same = (box[np.ix_(rows + down, columns)] == here, box[np.ix_(rows, columns + across)] == here)
    return np.maximum(*(cv2.blur(shrink(each.astype(np.float32), 4), (3, 3)) for each in same))


def judged_cells(cells: Cells, *, implant: bool) -> np.ndarray:
    """The breast without its skin, a dark rim and an implant, or all of it if little else is left."""
    depth_mm = CELL_MM * cv2.distanceTransform(np.pad(cells.breast, 1).view(np.uint8), cv2.DIST_L2, 3)
    depth_mm = depth_mm[1:-1, 1:-1]
    bright = cells.level > RIM_LEVEL * np.quantile(cells.level[cells.breast], 0.9)
    black = (cells.detail[1].max(axis=0) == 0) & (depth_mm > RIM_MM / 2)
    judged = (depth_mm > SKIN_MM) & (bright | black | (depth_mm > RIM_MM))
    if implant:
        judged = (depth_mm > SKIN_MM) & ~_implant(cells)
    return judged if judged.sum() >= LEAST_CELLS else cells.breast


def _implant(cells: Cells) -> np.ndarray:
    low, high = np.quantile(cells.level[cells.breast], (0.1, 0.98))
    bright = cells.breast & (cells.level > (low + high) / 2)
    return grown(largest_region(bright))


def find_flaws(cells: Cells, judged: np.ndarray) -> dict[Flaw, np.ndarray]:
    """The cells with each flaw. A cell has one at most."""
    grain, fine, middle, coarse = cells.detail
    tissue = np.sqrt(np.maximum(middle**2 - np.minimum(grain / 4, fine / 2) ** 2, 0)).mean(axis=0)
    near_fine, wide_fine, wide_coarse = _pooled(fine, 3), _pooled(fine, 5), _pooled(coarse, 5)
    brightness = np.quantile(cells.level[judged], 0.9)
    nothing = max(1e-5 * brightness, 1e-20)
    usual_fine = np.quantile(fine[:, judged], 0.75, axis=1)[:, None, None] + nothing
    usual_coarse = np.median(coarse[:, judged], axis=1)[:, None, None] + nothing
    sharpness = (wide_fine / (wide_coarse + nothing)).min(axis=0)
    texture = _pooled(tissue[None], 5)[0] / (wide_coarse.mean(axis=0) + nothing)
    clutter = (near_fine / np.maximum(wide_coarse, usual_coarse)).max(axis=0)
    soft = (sharpness < LEAST_FINE) | (texture < LEAST_MIDDLE) | (cells.repeats > MOST_REPEATS)
    noisy = (clutter > MOST_FINE) | (near_fine.max(axis=0) > MOST_OF_BRIGHTNESS * brightness)
    crispness = (_pooled(grain[:2], 5) / (wide_fine[:2] + nothing)).min(axis=0)
    faint = (near_fine / usual_fine).min(axis=0) < LEAST_OF_USUAL
    found = {
        Flaw.COARSE_GREYS: _if_usual(cells.step > MOST_STEP * brightness, judged),
        Flaw.FLAT: near_fine.max(axis=0) < nothing,
        Flaw.NOISY: _if_usual(noisy, judged) | (clutter > MOST_FINE_ANYWHERE),
        Flaw.BLURRED: _if_usual(soft, judged) | faint,
        Flaw.SOFT: _if_usual(crispness < LEAST_GRAIN, judged) & (cells.pixel_mm < GRAIN_PIXEL_MM),
    }
    left = _without_small_patches(judged & np.logical_or.reduce(list(found.values())))
    for flaw, mask in found.items():
        found[flaw], left = mask & left, ~mask & left
    return found


def _if_usual(flawed: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """Sound breasts pass the close limits here and there, but not over half of their area."""
    return flawed & (flawed[judged].mean() > 0.5)


def _pooled(planes: np.ndarray, side: int) -> np.ndarray:
    return np.array([cv2.medianBlur(plane, side) for plane in planes])


def _without_small_patches(mask: np.ndarray) -> np.ndarray:
    _, labels = cv2.connectedComponents(mask.view(np.uint8))
    return mask & (np.bincount(labels.ravel()) >= LEAST_CELLS)[labels]


def grown(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
