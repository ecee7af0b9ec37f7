"""Measures a view from its nipple: along the line to the muscle or the chest wall, and across that line."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pipeline.location.records import View
from pipeline.records import Point

_AXES = np.array([(1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0)])
_WALL_MM = 3.0
# The beam's angle from the vertical, toward the inner side: the outer side and the top share a view's axis.
_ANGLES_DEG = {"CC": 0.0, "FB": 0.0, "MLO": 45.0, "LMO": 45.0, "ML": 90.0, "LM": 90.0}


@dataclass(frozen=True, kw_only=True)
class Frame:
    spacing_mm: tuple[float, float]
    nipple: np.ndarray  # in mm
    backward: np.ndarray  # a unit vector
    length_mm: float  # of the nipple's line
    across: np.ndarray | None  # the unit vector toward the outer side or the top, if that is known
    angle_deg: float

    def depth_mm(self, point: Point) -> float:
        return float(self._from_nipple(point) @ self.backward)

    def offset_mm(self, point: Point) -> float | None:
        return None if self.across is None else float(self._from_nipple(point) @ self.across)

    def distance_mm(self, point: Point) -> float:
        return float(np.linalg.norm(self._from_nipple(point)))

    @property
    def line(self) -> tuple[Point, Point]:
        ends = np.array([self.nipple, self.nipple + self.length_mm * self.backward]) / self.spacing_mm[::-1]
        (x0, y0), (x1, y1) = ends.tolist()
        return (x0, y0), (x1, y1)

    def _from_nipple(self, point: Point) -> np.ndarray:
        return in_mm(point, self.spacing_mm) - self.nipple


def in_mm(points: ArrayLike, spacing_mm: tuple[float, float]) -> np.ndarray:
    return np.asarray(points, np.float64) * spacing_mm[::-1]


def forward_axis(breast_mm: np.ndarray) -> np.ndarray:
    """The image's axis that points away from the chest wall, which is the outline's longest straight side."""
    heights = breast_mm @ _AXES.T
    is_low = heights < heights.min(axis=0) + _WALL_MM
    edges = np.linalg.norm(np.roll(breast_mm, -1, axis=0) - breast_mm, axis=1)
    return _AXES[(edges @ (is_low & np.roll(is_low, -1, axis=0))).argmax()]


def frame_of(view: View) -> Frame | None:
    if view.findings.nipple is None or not view.is_whole or view.projection not in _ANGLES_DEG:
        return None
    breast, nipple = (
        in_mm(view.findings.breast, view.spacing_mm),
        in_mm(view.findings.nipple, view.spacing_mm),
    )
    forward = forward_axis(breast)
    angle = _ANGLES_DEG[view.projection]
    toward, away = ("H", "F") if angle else (view.side, {"L": "R", "R": "L"}.get(view.side, ""))
    axis = int(forward[0] != 0)
    letters = view.orientation[axis] if view.orientation else ""
    sign = (toward in letters) - (away in letters)
    return Frame(
        spacing_mm=view.spacing_mm,
        nipple=nipple,
        backward=-forward,
        length_mm=max(1.0, float(nipple @ forward - (breast @ forward).min())),
        across=sign * np.eye(2)[axis] if sign else None,
        angle_deg=angle,
    )
