"""Whether an outline is that of a breast, and whether a part of the breast is missing.

A breast is widest at a straight chest wall, and narrows from there to the nipple under a curved skin line.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pipeline.anatomy import CRANIOCAUDAL_VIEWS, Anatomy
from pipeline.anatomy.inputs import resized, sample
from pipeline.outlines import area_of, as_outline
from pipeline.records import Mammogram, Outline

# The length of a side is given as a share of the outline's extent along that side.
LEAST_WALL = 0.72
MOST_FRONT, MOST_OVERRUNNING_FRONT = 0.7, 0.9  # of the wall's length
MOST_STRAIGHT_SKIN = 0.6
MOST_OFF_THE_SIDE, MOST_OFF_THE_FRONT = 0.8, 0.35  # where a breast runs off the image

FRAME_MM = 8.0  # a film's border
MOST_BEHIND_THE_WALL_MM = 15.0
ARMPIT_FRAME_MM = 32.0  # a small paddle's field ends so far inside a large detector
WALL_WAVER_MM, CUT_WAVER_MM = 0.8, 0.25
LEAST_CUT_LEVEL = 0.7  # of the brightness 20 mm further in; a film may end at the thin rim
LEAST_BITE_MM, LEAST_BITE_OF_MOUTH = 15.0, 0.3  # in depth
BITE_HEIGHTS = (0.15, 0.68)  # from the top: above lies the armpit's hollow, and below the fold
HOLLOW_LEVEL, HOLLOW_SHARE = 0.75, 0.08  # of the brightness around it, and of the image
_PROBES = 24
_FACING = 0.9  # the cosine within which a side faces a direction


@dataclass(frozen=True, kw_only=True)
class Gap:
    share: float  # of the whole breast, by estimate
    region: Outline  # at the edge of the image, a strip along it


@dataclass(frozen=True)
class _Side:
    """A straight stretch of the outline, in mm."""

    start: np.ndarray
    along: np.ndarray
    outward: np.ndarray
    length: float


def has_breast_shape(mammogram: Mammogram, breast: Outline) -> bool:
    """Any side may be the chest wall, as damage can mislead the anatomy about the way the image lies."""
    outline = _in_mm(breast, mammogram)
    closed = np.vstack([outline, outline[:1]])
    walked = np.r_[0, np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()]
    points = np.column_stack([np.interp(np.linspace(0, walked[-1], 600), walked, axis) for axis in closed.T])
    for side in _sides(cv2.convexHull(outline)[:, 0], tolerance_mm=1.0):
        along, out = points @ side.along, points @ side.outward
        band = 0.05 * np.ptp(out)
        wall, front = np.ptp(along[out >= out.max() - band]), np.ptp(along[out <= out.min() + band])
        if wall < LEAST_WALL * np.ptp(along) or front > MOST_OVERRUNNING_FRONT * wall:
            continue
        # A breast that overruns the image hardly narrows within it, and neither does a trunk.
        if front > MOST_FRONT * wall and _is_hollow(mammogram):
            continue
        if _beyond_mm(mammogram, side) < FRAME_MM or _waver_mm(mammogram, side) < WALL_WAVER_MM:
            return True
    return False


def _is_hollow(mammogram: Mammogram) -> bool:
    """Whether wide dark parts, such as lungs, have brighter ones on all four sides."""
    picture = resized(sample(mammogram.pixels), (24, 24))
    picture -= picture.min()
    rims = [np.rot90(np.maximum.accumulate(np.rot90(picture, turns)), -turns) for turns in range(4)]
    return bool(np.mean(picture < HOLLOW_LEVEL * np.min(rims, axis=0)) > HOLLOW_SHARE)


def find_gaps(mammogram: Mammogram, anatomy: Anatomy) -> list[Gap]:
    # Along a faint cut the outline wavers, and falls into several short sides.
    cuts = list(_cuts(mammogram, anatomy, tolerance_mm=1.5)) or _cuts(mammogram, anatomy, tolerance_mm=2.5)
    return [*cuts, *_bites(mammogram, anatomy), *_behind_the_wall(mammogram, anatomy)]


def _behind_the_wall(mammogram: Mammogram, anatomy: Anatomy) -> Iterator[Gap]:
    """A breast whose back part is blank looks like a smaller one, but stands off the edge of the image."""
    if not mammogram.unpadded:
        return
    outline = _in_mm(anatomy.breast, mammogram)
    forward = anatomy.orientation.move(np.eye(2), (1, 1))[:, 0]
    axis = int(np.abs(forward).argmax())
    box = np.array([outline.min(axis=0), outline.max(axis=0)])
    edge_mm = _in_mm(mammogram.pixels.shape[::-1], mammogram)[axis]
    box[:, axis] = (0, box[0, axis]) if forward[axis] > 0 else (box[1, axis], edge_mm)
    if (size := box[1] - box[0])[axis] > MOST_BEHIND_THE_WALL_MM:
        (left, top), (right, bottom) = _in_pixels(box, mammogram)
        region = as_outline(np.array([(left, top), (right, top), (right, bottom), (left, bottom)]))
        yield Gap(share=float(size.prod() / (size.prod() + area_of(outline))), region=region)


def _cuts(mammogram: Mammogram, anatomy: Anatomy, tolerance_mm: float) -> Iterator[Gap]:
    """Where the tissue ends at a straight line, other than the chest wall and an oblique view's armpit."""
    outline = _in_mm(anatomy.breast, mammogram)
    has_armpit = anatomy.pectoral is not None or mammogram.view not in (None, *CRANIOCAUDAL_VIEWS)
    for side in _sides(outline, tolerance_mm):
        forward, down = anatomy.orientation.move(side.outward, (1, 1))[0]
        beyond_mm = _beyond_mm(mammogram, side)
        if -forward > _FACING or (has_armpit and -down > _FACING and beyond_mm < ARMPIT_FRAME_MM):
            continue
        chord = min(side.length / float(np.ptp(outline @ side.along)), 1)
        if beyond_mm < FRAME_MM:
            is_cut = chord > (MOST_OFF_THE_FRONT if forward > _FACING else MOST_OFF_THE_SIDE)
        elif chord > MOST_STRAIGHT_SKIN:
            is_cut = _waver_mm(mammogram, side) < CUT_WAVER_MM or _is_ruled(mammogram, side)
        else:
            is_cut = forward > _FACING and _is_ruled(mammogram, side)
        if is_cut:
            angle = np.arcsin(chord)  # the missing part is taken for the segment of an ellipse
            reach_mm = np.tan(angle / 2) ** 2 * np.ptp(outline @ side.outward)
            ends = side.start + np.outer((0, side.length), side.along)
            corners = np.vstack([ends - 2 * side.outward, ends[::-1] + reach_mm * side.outward])
            region = as_outline(_in_pixels(corners, mammogram))
            yield Gap(share=float(angle - chord * np.cos(angle)) / np.pi, region=region)


def _bites(mammogram: Mammogram, anatomy: Anatomy) -> Iterator[Gap]:
    """Where the outline runs deep into the breast and out again."""
    outline = _in_mm(anatomy.breast, mammogram)
    down = anatomy.orientation.move(outline, (1, 1))[:, 1]
    heights = (down - down.min()) / np.ptp(down)
    hull = np.sort(cv2.convexHull(outline, returnPoints=False).ravel())
    for first, last in zip(hull, [*hull[1:], hull[0] + len(outline)], strict=True):
        if last - first < 2:
            continue
        rows = np.arange(first, last + 1) % len(outline)
        pocket = outline[rows] - outline[first]
        (x, y), mouth = pocket[-1], float(np.hypot(*pocket[-1]))
        depths = np.abs(pocket @ (y, -x)) / max(mouth, 1e-6)
        is_deep = depths.max() > max(LEAST_BITE_MM, LEAST_BITE_OF_MOUTH * mouth)
        if is_deep and BITE_HEIGHTS[0] < heights[rows[depths.argmax()]] < BITE_HEIGHTS[1]:
            share = area_of(pocket) / (area_of(pocket) + area_of(outline))
            yield Gap(share=share, region=tuple(anatomy.breast[row] for row in rows))


def _in_mm(points: ArrayLike, mammogram: Mammogram) -> np.ndarray:
    return np.multiply(points, mammogram.spacing_mm[::-1]).astype(np.float32)


def _in_pixels(points_mm: np.ndarray, mammogram: Mammogram) -> np.ndarray:
    """Kept inside the image."""
    return (points_mm / mammogram.spacing_mm[::-1]).clip(0, np.array(mammogram.pixels.shape[::-1]) - 1)


def _sides(outline: np.ndarray, tolerance_mm: float) -> Iterator[_Side]:
    """Those that are long enough to matter."""
    corners = cv2.approxPolyDP(outline, tolerance_mm, closed=True)[:, 0]
    turning = np.sign(cv2.contourArea(outline, oriented=True))
    least_mm = 0.2 * np.ptp(outline, axis=0).min()
    for start, step in zip(corners, np.roll(corners, -1, axis=0) - corners, strict=True):
        if (length := float(np.hypot(*step))) > least_mm:
            x, y = along = step / length
            yield _Side(start, along, turning * np.array([y, -x]), length)


def _beyond_mm(mammogram: Mammogram, side: _Side) -> float:
    """From the middle of a side to the edge of the image that it faces."""
    axis = int(np.abs(side.outward).argmax())
    edge_mm = _in_mm(mammogram.pixels.shape[::-1], mammogram)[axis] * (side.outward[axis] > 0)
    return float(abs(edge_mm - (side.start + side.length / 2 * side.along)[axis]))


def _is_ruled(mammogram: Mammogram, side: _Side) -> bool:
    """Whether thick tissue gives way to a blank along one row or column of pixels, as it does at no skin."""
    axis = int(np.abs(side.outward).argmax())
    probes_mm = side.start + np.linspace(0.05, 0.95, _PROBES)[:, None] * side.length * side.along
    probes = np.rint(_in_pixels(probes_mm, mammogram)).astype(int)
    lines = (mammogram.pixels.T if axis else mammogram.pixels)[probes[:, 1 - axis]].astype(np.float32)
    outward = np.sign(side.outward[axis]) * np.arange(-20, 5, mammogram.spacing_mm[1 - axis])
    across = probes[:, axis].mean() + outward / mammogram.spacing_mm[1 - axis]
    profiles = lines.take(np.floor(across).astype(int), axis=1, mode="clip") - lines.min()
    blanks = (profiles[:, ::-1] != profiles[:, -1:]).argmax(axis=1)  # in length
    blank = int(np.median(blanks))
    is_thick = np.median(profiles[:, -blank - 1]) > LEAST_CUT_LEVEL * np.median(profiles[:, 0])
    return bool(blank > 1 and np.mean(blanks == blank) > 0.7 and is_thick)


def _waver_mm(mammogram: Mammogram, side: _Side) -> float:
    """How far the steepest step across a side strays from a line. The outline is too coarse to tell."""
    along, across = np.linspace(0.05, 0.95, _PROBES) * side.length, np.arange(-5, 5, 0.1)
    probes_mm = side.start + along[:, None, None] * side.along + across[:, None] * side.outward
    x, y = np.rint(_in_pixels(probes_mm, mammogram)).astype(int).T
    profiles = mammogram.pixels[y, x].astype(np.float32)
    steps_mm = across[np.abs(profiles[3:] - profiles[:-3]).argmax(axis=0)]
    half = _PROBES // 2
    slope = np.median((steps_mm[half:] - steps_mm[:half]) / (along[half:] - along[:half]))
    off_mm = steps_mm - slope * along
    return float(np.quantile(np.abs(off_mm - np.median(off_mm)), 0.7))
