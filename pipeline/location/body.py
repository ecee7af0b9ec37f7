"""How the body lies in an image, read from the outlines alone. Everything here is in mm."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from pipeline.records import Findings

_AXES = np.array([(1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0)])
_WALL_MM = 3.0  # a film's edge is not quite straight
_LEAST_MUSCLE_EDGE_MM = 20
_MAX_MUSCLE_TILT = np.radians(45)


@dataclass(frozen=True, kw_only=True)
class Muscle:
    """The straight line that fits the front edge of the pectoral muscle."""

    point: np.ndarray
    forward: np.ndarray  # the unit vector at a right angle to it, toward the nipple
    up: np.ndarray  # the image's axis that points to the armpit


@dataclass(frozen=True, kw_only=True)
class Body:
    outline: np.ndarray  # of the breast, with a point about every mm
    forward: np.ndarray  # the image's axis that points away from the chest wall
    muscle: Muscle | None

    @property
    def facing(self) -> np.ndarray:
        """The unit vector along which the breast stands out from the body."""
        return self.muscle.forward if self.muscle else self.forward

    def height_mm(self, points: np.ndarray) -> np.ndarray:
        """Above the chest wall."""
        return points @ self.forward - (self.outline @ self.forward).min()


def in_mm(points: ArrayLike, spacing_mm: tuple[float, float]) -> np.ndarray:
    return np.asarray(points, np.float64) * spacing_mm[::-1]


def body_of(findings: Findings, spacing_mm: tuple[float, float]) -> Body:
    outline = every_mm(in_mm(findings.breast, spacing_mm))
    heights = outline @ _AXES.T
    # The chest wall is the outline's longest straight side.
    forward = _AXES[(heights < heights.min(axis=0) + _WALL_MM).sum(axis=0).argmax()]
    pectoral = findings.pectoral
    muscle = _muscle(every_mm(in_mm(pectoral, spacing_mm)), outline, forward) if pectoral else None
    return Body(outline=outline, forward=forward, muscle=muscle)


def _muscle(pectoral: np.ndarray, breast: np.ndarray, forward: np.ndarray) -> Muscle | None:
    edge = pectoral[KDTree(breast).query(pectoral)[0] > _WALL_MM]
    if len(edge) < _LEAST_MUSCLE_EDGE_MM:
        return None
    up = forward[::-1] * np.sign((pectoral.mean(axis=0) - breast.mean(axis=0)) @ forward[::-1])
    if not up.any():
        return None
    variance, covariance = np.cov(edge @ up, edge @ forward)[0]  # their ratio is the edge's slope
    tilt = np.clip(np.arctan2(covariance, variance), 0, _MAX_MUSCLE_TILT)
    return Muscle(point=edge.mean(axis=0), forward=np.cos(tilt) * forward - np.sin(tilt) * up, up=up)


def every_mm(polygon: np.ndarray) -> np.ndarray:
    """Points at even steps of about a mm around a polygon."""
    closed = np.vstack([polygon, polygon[:1]])
    along = np.append(0, np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum())
    steps = np.linspace(0, along[-1], max(3, round(along[-1])), endpoint=False)
    return np.column_stack([np.interp(steps, along, values) for values in closed.T])
