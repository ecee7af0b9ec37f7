"""Finds the pectoral muscle by region growing and a cubic fit.

The image is cropped to the breast. Once it is upright, the muscle fills the top left corner, and its
edge is a column for each row.
"""

from collections.abc import Iterator
from itertools import takewhile

import cv2
import numpy as np
from numpy.polynomial import Polynomial
from scipy.ndimage import map_coordinates

from pipeline.cnn_wavelet.variant import SHIPPED, CnnWaveletVariant
from pipeline.grid import ORIENTATIONS, Orientation

SEED = (10, 10)
THRESHOLD_STEP = 0.01
LEAST_UNIFORMITY = 70.0
SETTLED_UNIFORMITY = 2.0
RUN_PX = 10

RAMP_STRENGTHS = (0.15, 0.5)  # gentle for a digital image, steep for film
LARGEST_SHARE = 0.4  # of the breast's box; a larger region has leaked into the breast
LEAST_EDGE_ROWS = 20
EDGE_TILT = (-1.3, -0.08)  # columns a row
SNAPPED_ROUNDS = 4
SNAP_REACHES_PX = (12, 6, 3)


def upright(image: np.ndarray, breast: np.ndarray) -> Orientation:
    """The paper mirrors the fuller half to the left. Images also come turned, so this tries all 8 ways."""

    def fit(turn: Orientation) -> float:
        mask, grey = turn.apply(breast), turn.apply(image)
        rows, columns = mask.shape
        chest_wall, top = mask[:, : columns // 10 + 1], mask[: rows // 10 + 1]
        corner = grey[: rows // 5 + 1, : columns // 5 + 1]
        sag = np.average(np.arange(rows), weights=mask[:, columns // 2 :].sum(axis=1)) / rows
        return 3 * chest_wall.mean() + top.mean() + corner.mean() + 3 * sag + rows / (rows + columns)

    return max(ORIENTATIONS, key=fit)


def without_ramps(image: np.ndarray, strength: float) -> np.ndarray:
    """The paper's P: the image less a background that rises from its top left corner along both axes."""
    down, across = (np.linspace(0, 1, side, dtype=np.float32) for side in image.shape)
    return (image - strength * image.max() * (down[:, None] + across)).clip(0)


def find_pectoral(image: np.ndarray, variant: CnnWaveletVariant = SHIPPED) -> tuple[np.ndarray, np.ndarray]:
    """The region that was grown, and the muscle's mask. `image` is upright and 0 outside the breast."""
    muscle = np.zeros(image.shape, bool)
    if min(image.shape) < LEAST_EDGE_ROWS:
        return muscle, muscle
    grow = _grow_until_uniform if variant.stop_by == "uniformity" else _grow_until_leak
    fits = [(region, edge) for region in grow(image, variant) if (edge := _fit_edge(region)) is not None]
    if not fits:
        return muscle, muscle
    slopes = _slopes(image)
    fits.sort(key=lambda fit: -_edge_strength(fit[1], slopes))
    if variant.snap_to_edge:
        fits = [(region, _snap(edge, slopes)) for region, edge in fits[:SNAPPED_ROUNDS]]
    region, edge = max(fits, key=lambda fit: _edge_strength(fit[1], slopes))
    # The muscle ends at the foot of its edge, a pixel past the steepest point.
    muscle[: len(edge)] = np.arange(image.shape[1]) <= edge[:, None] + 1
    return region, muscle & (image > 0)


def _rounds(remainder: np.ndarray, start: float, variant: CnnWaveletVariant) -> Iterator[np.ndarray]:
    """The region around the seed in each round, as the threshold falls."""
    corner = cv2.blur(remainder[: 4 * SEED[1], : 2 * SEED[0]], (5, 5))
    seed = SEED if variant.fixed_seed else cv2.minMaxLoc(corner)[3]
    for threshold in np.arange(min(start, remainder[seed[1], seed[0]]), 0, -THRESHOLD_STEP):
        above = (remainder >= threshold).view(np.uint8)
        cv2.floodFill(above, None, seed, 2)
        yield above == 2


def _grow_until_uniform(image: np.ndarray, variant: CnnWaveletVariant) -> Iterator[np.ndarray]:
    """The one round at which the paper stops."""
    remainder = without_ramps(image, 1.0)
    kept, before = np.zeros(image.shape, bool), np.inf
    for region in _rounds(remainder, remainder.sum() / max(np.count_nonzero(remainder), 1), variant):
        uniformity = 100 * (1 - remainder[region].std() / remainder[region].mean())
        if uniformity < LEAST_UNIFORMITY and kept.any():
            break
        kept = region
        if abs(uniformity - before) < SETTLED_UNIFORMITY:
            break
        before = uniformity
    yield kept


def _grow_until_leak(image: np.ndarray, variant: CnnWaveletVariant) -> Iterator[np.ndarray]:
    """Every round that could be the muscle; the strength of its edge chooses among them."""
    for strength in RAMP_STRENGTHS:
        remainder = cv2.GaussianBlur(without_ramps(image, strength), (0, 0), 1.5)
        yield from takewhile(lambda region: region.mean() <= LARGEST_SHARE, _rounds(remainder, 1, variant))


def _fit_edge(region: np.ndarray) -> np.ndarray | None:
    """Closes the region's holes, takes its perimeter less the straight runs, and fits the cubic to that."""
    closed = cv2.dilate(region.view(np.uint8), np.ones((5, 5), np.uint8))
    perimeter = closed - cv2.erode(closed, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    for line in ((1, RUN_PX), (RUN_PX, 1)):
        perimeter -= cv2.erode(perimeter, np.ones(line, np.uint8))
    rows = np.flatnonzero(perimeter.any(axis=1))
    if len(rows) < LEAST_EDGE_ROWS:
        return None
    columns = region.shape[1] - 1 - perimeter[rows, ::-1].argmax(axis=1) - 2  # the dilation added two
    return _cubic(rows, columns, np.ones(len(rows)), region.shape[0])


def _cubic(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, height: int) -> np.ndarray | None:
    """The curve's column in each row, down to the chest wall. Points far off the curve count less."""
    trust = np.ones(len(rows))
    for _ in range(3):
        curve = Polynomial.fit(rows, columns, 3, w=weights * trust)
        trust = 1 / np.sqrt(1 + ((curve(rows) - columns) / 2) ** 2)
    # The muscle narrows downward. Where the cubic turns back or runs out of points, a line takes over.
    lower = np.arange(rows[-1] // 3, rows[-1] + 1)
    last = lower[np.argmax(np.append(curve.deriv()(lower[:-1]) > -0.05, True))]
    tilt = min((curve(last) - curve(last * 0.7)) / (last * 0.3), -0.15)
    every = np.arange(height)
    edge = np.where(every <= last, curve(every), curve(last) + tilt * (every - last))
    edge = edge[: np.argmax(np.append(edge, -1) < 0)]
    return edge if len(edge) >= LEAST_EDGE_ROWS else None


def _slopes(image: np.ndarray) -> np.ndarray:
    """The darkening along x and y, saturated so that a long faint edge beats a short bright one."""
    dy, dx = np.gradient(-cv2.GaussianBlur(image, (0, 0), 1.5))
    off_the_skin = cv2.erode((image > 0).view(np.uint8), np.ones((21, 21), np.uint8))
    return np.stack([dx, dy]) * off_the_skin / (np.hypot(dx, dy) + 0.002)


def _across(edge: np.ndarray, slopes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The darkening across the edge, in each of its rows and at each offset from it."""
    tilt = np.gradient(edge)[:, None]
    at = np.broadcast_arrays(np.arange(len(edge))[:, None], edge[:, None] + offsets)
    dx, dy = (map_coordinates(slope, at, order=1) for slope in slopes)
    return (dx - tilt * dy) / np.hypot(1, tilt)


def _edge_strength(edge: np.ndarray, slopes: np.ndarray) -> float:
    tilt = np.gradient(edge)
    plausible = (tilt > EDGE_TILT[0]) & (tilt < EDGE_TILT[1])
    return float((_across(edge, slopes, np.zeros(1))[:, 0] * plausible - 0.05).sum() / np.sqrt(len(edge)))


def _snap(edge: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Moves each row's point to the strongest edge nearby, and fits the cubic again."""
    for reach in SNAP_REACHES_PX:
        offsets = np.arange(-reach, reach + 1)
        strength = cv2.blur(_across(edge, slopes, offsets), (1, 15))
        columns = edge + offsets[strength.argmax(axis=1)]
        fitted = _cubic(np.arange(len(edge)), columns, strength.max(axis=1).clip(0.01) ** 2, slopes.shape[1])
        edge = edge if fitted is None else fitted
    return edge
