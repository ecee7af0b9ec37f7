"""Measures a view from its nipple: along the line to the muscle or the chest wall, and across that line."""

from dataclasses import dataclass

import numpy as np

from pipeline.location.body import Body, in_mm
from pipeline.location.records import View
from pipeline.records import Point

# The beam's angle from the vertical.
_ANGLES_DEG = {"CC": 0.0, "FB": 0.0, "MLO": 45.0, "LMO": 45.0, "ML": 90.0, "LM": 90.0}
_OBLIQUE_DEG = (30.0, 70.0)  # an oblique view that states another angle is taken to misstate it
_OPPOSITE = dict(zip("APLRHF", "PARLFH", strict=True))


@dataclass(frozen=True, kw_only=True)
class Frame:
    spacing_mm: tuple[float, float]
    nipple: np.ndarray  # in mm
    backward: np.ndarray  # the unit vector along the nipple's line
    length_mm: float  # of that line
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
        (x0, y0), (x1, y1) = ends.round(1).clip(0).tolist()
        return (x0, y0), (x1, y1)

    def _from_nipple(self, point: Point) -> np.ndarray:
        return in_mm(point, self.spacing_mm) - self.nipple


def frame_of(view: View, body: Body) -> Frame | None:
    """None without a nipple, or if the view does not show the breast as it hangs together."""
    if view.findings.nipple is None or not view.is_whole:
        return None
    nipple = in_mm(view.findings.nipple, view.spacing_mm)
    length = body.height_mm(nipple) / (body.facing @ body.forward)
    if body.muscle:
        length = min(length, (nipple - body.muscle.point) @ body.facing)
    axis = outer_or_upper_axis(view, body)
    across = body.facing[::-1] * (1, -1)
    return Frame(
        spacing_mm=view.spacing_mm,
        nipple=nipple,
        backward=-body.facing,
        length_mm=max(1.0, float(length)),
        across=None if axis is None else across * np.sign(across @ axis),
        angle_deg=_angle_deg(view),
    )


def outer_or_upper_axis(view: View, body: Body) -> np.ndarray | None:
    """The image's axis along the chest wall, pointing outward in a view from above and upward in the others.

    Only the header tells the outer side. The muscle also tells the top, and the two must not disagree.
    """
    if view.projection not in _ANGLES_DEG:
        return None
    from_above = _ANGLES_DEG[view.projection] == 0
    stated = _stated_axis(view.orientation, view.side if from_above else "H")
    # A header that misplaces the chest wall was written for the image before it was flipped or turned.
    if not np.array_equal(_stated_axis(view.orientation, "A"), body.forward) or stated @ body.forward:
        stated = np.zeros(2)
    axis = stated + (body.muscle.up if body.muscle and not from_above else 0)
    return np.sign(axis) if axis.any() else None


def _stated_axis(orientation: tuple[str, ...], letter: str) -> np.ndarray:
    """Where Patient Orientation says that one of its directions lies, or zeros if it does not say."""
    if len(orientation) != 2 or letter not in _OPPOSITE:
        return np.zeros(2)
    axis = np.array([(letter in each) - (_OPPOSITE[letter] in each) for each in orientation], float)
    if axis.all():  # an oblique view may name it for both axes, and the first letter dominates
        axis *= [each[0] in (letter, _OPPOSITE[letter]) for each in orientation]
    return axis if np.count_nonzero(axis) == 1 else np.zeros(2)


def _angle_deg(view: View) -> float:
    usual, stated = _ANGLES_DEG.get(view.projection, 0.0), abs(view.angle_deg or 0)
    stated = min(stated, 180 - stated)
    return stated if usual == _ANGLES_DEG["MLO"] and _OBLIQUE_DEG[0] <= stated <= _OBLIQUE_DEG[1] else usual
