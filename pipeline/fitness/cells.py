"""Measures the box around a breast in small squares: how bright each is, and how much detail of each size it has."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.cutout import shrink
from pipeline.outlines import as_outline, fill_outline, simplify
from pipeline.records import Mammogram, Outline

PITCH_MM, CELL_PX = 0.2, 16
CELL_MM = PITCH_MM * CELL_PX
_GREY_SAMPLES = 128  # along each axis
_PROBES = 4  # along each side of a cell
_GOLDEN_RATIO = 1.618034
_CURVATURES = [  # across, down and along both diagonals
    np.array(kernel, np.float32)
    for kernel in ([[1, -2, 1]], [[1], [-2], [1]], np.diag([1, -2, 1]), np.diag([1, -2, 1])[::-1])
]


@dataclass(frozen=True, kw_only=True)
class Cells:
    corner: np.ndarray  # (x, y) in the stored image
    size: np.ndarray  # of a cell, in stored pixels
    pixel_mm: float  # the longer side of a stored pixel
    breast: np.ndarray
    level: np.ndarray  # over the air
    step: np.ndarray  # between the grey values in use around that level
    repeats: np.ndarray  # the share of pixels that equal the one a pitch further on, in the worse direction
    blank: np.ndarray  # the share with one grey value all around, which shows narrow bands too
    jumps: np.ndarray  # between neighbouring stored pixels, in the worse direction
    detail: np.ndarray  # by size (0.2, 0.4, 0.8 and 1.6 mm), direction, row and column

    def outlines(self, mask: np.ndarray) -> tuple[Outline, ...]:
        """In the stored image. Quarters of cells let a border run along the cells' edges."""
        quarters = cv2.resize(mask.view(np.uint8), None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST)
        borders, _ = cv2.findContours(quarters, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        rounded = (np.array(simplify(border, tolerance_px=2.5)) for border in borders)
        return tuple(as_outline((each + 0.5) / 4 * self.size + self.corner - 0.5) for each in rounded)


def measure_cells(mammogram: Mammogram, breast: Outline) -> Cells:
    outline = np.array(breast)
    corner, end = np.floor(outline.min(axis=0)).astype(int), np.ceil(outline.max(axis=0)).astype(int) + 1
    box = mammogram.pixels[corner[1] : end[1], corner[0] : end[0]]
    counts = np.maximum(np.rint((end - corner) * mammogram.spacing_mm[::-1] / CELL_MM), 1).astype(int)
    size = (end - corner) / counts
    picture, detail = _reduced(box, counts * CELL_PX), []
    blank = _blank_share(picture)
    while (cell_px := len(picture) // int(counts[1])) > 1:
        detail.append([shrink(np.abs(cv2.filter2D(picture, -1, each)), cell_px) for each in _CURVATURES])
        picture = shrink(picture, 2)
    darkest = float(mammogram.pixels[::32, ::32].min())
    air = min(darkest, 0) if mammogram.partial else darkest  # a close-up may show none
    pitch_px = np.rint(PITCH_MM / np.array(mammogram.spacing_mm)).astype(int)
    return Cells(
        corner=corner,
        size=size,
        pixel_mm=max(mammogram.spacing_mm),
        breast=fill_outline((outline - corner + 0.5) / size - 0.5, picture.shape),
        level=picture - air,
        step=_steps(box, picture),
        repeats=_worst_mean(_differences(box, counts, pitch_px) == 0),
        blank=blank,
        jumps=_worst_mean(_differences(box, counts, np.array([1, 1]))),
        detail=np.array(detail),
    )


def _reduced(box: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Halving is several times faster than averaging by any other factor."""
    while min(box.shape[::-1] / size) > 1.9:
        box = shrink(box, 2)
    return cv2.resize(np.asarray(box, np.float32), size.tolist(), interpolation=cv2.INTER_CUBIC)


def _blank_share(picture: np.ndarray) -> np.ndarray:
    halved = shrink(picture, 2)
    spread = cv2.morphologyEx(halved, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return shrink((spread <= 1e-5 * np.abs(halved)).astype(np.float32), CELL_PX // 2)


def _steps(box: np.ndarray, levels: np.ndarray) -> np.ndarray:
    down, across = np.maximum(np.array(box.shape) // _GREY_SAMPLES, 1)
    greys = np.unique(box[::down, ::across].astype(np.float32))
    gaps = np.diff(greys, prepend=greys[0])
    return gaps[np.searchsorted(greys, levels).clip(1, len(greys) - 1)]


def _differences(box: np.ndarray, counts: np.ndarray, apart_px: np.ndarray) -> np.ndarray:
    """Between stored pixels, down and across, at a few probes in each cell. Averaging would hide these."""
    down, across = apart_px.clip(1, np.array(box.shape) - 1)
    rows, columns = _uneven(counts[1], len(box) - down), _uneven(counts[0], box.shape[1] - across)
    others = np.array([box[np.ix_(rows + down, columns)], box[np.ix_(rows, columns + across)]], np.float32)
    return np.abs(others - box[np.ix_(rows, columns)].astype(np.float32))


def _worst_mean(probes: np.ndarray) -> np.ndarray:
    return np.max([cv2.blur(shrink(each.astype(np.float32), _PROBES), (3, 3)) for each in probes], axis=0)


def _uneven(cells: int, pixels: int) -> np.ndarray:
    """Evenly spaced probes could all fall on the seams between blocks."""
    probes = np.arange(_PROBES * cells)
    return ((probes + probes * _GOLDEN_RATIO % 1) * pixels / len(probes)).astype(int)


def grown(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
