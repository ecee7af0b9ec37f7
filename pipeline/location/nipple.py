"""Finds the nipple: the place on the skin line that lies furthest forward, stands out and is dense."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates
from scipy.spatial import KDTree
from scipy.special import softmax

from pipeline.location.body import Body, body_of, every_mm, in_mm
from pipeline.records import Findings, Mammogram, Point

# The weights are log-odds, fitted to model-labelled nipples on images of the training split.
_PER_MM_FORWARD = 0.38
_PER_MM_OF_BUMP = 2.4
_BANDS = ((-5, -1, 1.7), (-1, 4, 0.7), (4, 9, 0.8))  # from and to in mm under the skin, and the weight

_NEAR_MM, _LEAST_BELIEF = 15.0, 0.6
_LEAST_HEIGHT_MM = 10.0
_EDGE_MM, _MAX_CUT_MM = 1.0, 25
_DAMAGE_MM = 5.0


def find_nipple(mammogram: Mammogram, findings: Findings) -> Point | None:
    """The middle of its base. None if the front of the breast is not in the image, or two places compete."""
    if mammogram.partial:  # its outline may be that of a paddle or a collimator
        return None
    body = body_of(findings, mammogram.spacing_mm)
    if body.height_mm(body.outline).max() < _LEAST_HEIGHT_MM or _front_is_cut(body, mammogram):
        return None
    skin = _without_bumps(body.outline)
    outward, heights = _outward(_smooth(skin, 5)), body.height_mm(skin)
    front = (outward @ body.facing > 0.4) & (heights > 0.4 * heights.max())
    if not front.any():
        return None
    odds = (
        _PER_MM_FORWARD * (skin @ body.facing)
        + _PER_MM_OF_BUMP * _bumps_mm(body.outline, skin, outward)
        + _density_odds(mammogram, skin, outward, front)
    )
    places, belief = skin[front], softmax(odds[front])
    near = np.linalg.norm(places - places[belief.argmax()], axis=1) <= _NEAR_MM
    nipple = np.average(places[near], axis=0, weights=belief[near])
    if belief[near].sum() < _LEAST_BELIEF or _is_damaged(nipple, findings, mammogram):
        return None
    x, y = (nipple / mammogram.spacing_mm[::-1]).clip(0, np.subtract(mammogram.pixels.shape[::-1], 1))
    return round(float(x), 1), round(float(y), 1)


def _front_is_cut(body: Body, mammogram: Mammogram) -> bool:
    corners = in_mm(np.subtract([(1, 1), mammogram.pixels.shape[::-1]], 1), mammogram.spacing_mm)
    on_edge = body.outline @ body.forward > (corners @ body.forward).max() - _EDGE_MM
    return int(np.count_nonzero(on_edge)) > _MAX_CUT_MM


def _is_damaged(nipple: np.ndarray, findings: Findings, mammogram: Mammogram) -> bool:
    """Where a part of the image is lost, the outline follows the damage and not the skin."""
    regions = findings.unsearched.regions if findings.unsearched else ()
    polygons = (in_mm(region, mammogram.spacing_mm).astype(np.float32) for region in regions)
    return any(cv2.pointPolygonTest(polygon, nipple.tolist(), True) > -_DAMAGE_MM for polygon in polygons)


def _without_bumps(line: np.ndarray) -> np.ndarray:
    for _ in range(3):
        smooth = _smooth(line, 8)
        smooth += _smooth(line - smooth, 8)  # smoothing once would shrink the curve
        outward = _outward(smooth)
        line = every_mm(line - outward * np.sum((line - smooth) * outward, axis=1, keepdims=True).clip(0))
    return _smooth(line, 3)


def _bumps_mm(outline: np.ndarray, skin: np.ndarray, outward: np.ndarray) -> np.ndarray:
    nearest, heights = KDTree(skin).query(outline)[1], np.zeros(len(skin))
    np.maximum.at(heights, nearest, np.sum((outline - skin[nearest]) * outward[nearest], axis=1))
    return (_smooth(heights, 3) - _smooth(heights, 10)).clip(-1, 2)


def _density_odds(
    mammogram: Mammogram, skin: np.ndarray, outward: np.ndarray, front: np.ndarray
) -> np.ndarray:
    """A nipple is brighter than its neighbours along the skin: outside it, in it, and where the ducts meet."""
    depths = np.arange(-5, 9, 0.25)
    points = (skin[:, None] - depths[:, None] * outward[:, None]) / mammogram.spacing_mm[::-1]
    strip = np.nan_to_num(map_coordinates(mammogram.pixels, points.T[::-1], float, order=1, mode="nearest"))
    strip /= np.ptp(np.percentile(strip[:, front], (2, 98))) or 1
    odds = np.zeros(len(skin))
    for start, end, weight in _BANDS:
        band = strip[(start <= depths) & (depths < end)].mean(axis=0)
        contrast = _smooth(band, 4) - _smooth(band, 14)
        odds += weight * contrast / (contrast[front].std() + 0.01)
    return odds


def _smooth(values: np.ndarray, sigma_mm: float) -> np.ndarray:
    return gaussian_filter1d(values, sigma_mm, axis=0, mode="wrap")


def _outward(line: np.ndarray) -> np.ndarray:
    along = np.roll(line, -1, axis=0) - np.roll(line, 1, axis=0)
    normals = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True).clip(1e-9)
    return normals * np.sign(np.sum(normals * (line - line.mean(axis=0))))
