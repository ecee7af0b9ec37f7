"""Turns a point in one or more views into a place in the breast."""

import math
from collections.abc import Sequence

import numpy as np

from pipeline.location.frame import Frame
from pipeline.location.records import Depth, Half, Location, Quadrant
from pipeline.records import Point

CENTRAL_MM = 10.0  # from the nipple's line
_ON_THE_LINE_MM = 3.0  # nearer than the nipple's place is known, so in neither half
# An oblique view shows an outer lesion higher than it lies. Geometry alone would make this 1, but a breast is
# lifted and rolled for that view, and radiologists' quadrants on the training split fit this share best.
_OBLIQUE_SHIFT = 0.45


def locate(sightings: Sequence[tuple[Frame, Point]], side: str) -> Location | None:
    """`sightings` show one thing, each in a projection of its own."""
    if not sightings:
        return None
    share = np.mean([frame.depth_mm(point) / frame.length_mm for frame, point in sightings])
    depth = list(Depth)[int(np.clip(3 * share, 0, 2))]
    # A projection can only shorten a distance, and a reader can check the longest with a ruler.
    distance = float(round(max(frame.distance_mm(point) for frame, point in sightings)))
    offsets = [
        (frame.angle_deg, offset)
        for frame, point in sightings
        if (offset := frame.offset_mm(point)) is not None
    ]
    if {angle == 0 for angle, _ in offsets} != {True, False}:  # it takes one view from above, and one other
        half = _half(*max(offsets)) if offsets else None
        return Location(half=half, depth=depth, from_nipple_mm=distance)
    (_, outer), (angle_deg, offset) = min(offsets), max(offsets)  # a true lateral view tells the height best
    angle = math.radians(angle_deg)
    upper = (offset - _OBLIQUE_SHIFT * outer * math.cos(angle)) / math.sin(angle)
    if math.hypot(outer, upper) < CENTRAL_MM:
        return Location(quadrant=Quadrant.CENTRAL, depth=depth, from_nipple_mm=distance)
    quadrant = Quadrant(f"{'upper' if upper > 0 else 'lower'} {'outer' if outer > 0 else 'inner'}")
    # Facing the patient, the outer side of her left breast is at 3 o'clock, and that of her right at 9.
    hours = round(math.degrees(math.atan2(outer, upper)) / 30) * (1 if side == "L" else -1)
    return Location(quadrant=quadrant, clock=hours % 12 or 12, depth=depth, from_nipple_mm=distance)


def _half(angle_deg: float, offset_mm: float) -> Half | None:
    if abs(offset_mm) < _ON_THE_LINE_MM:
        return None
    if angle_deg:
        return Half.UPPER if offset_mm > 0 else Half.LOWER
    return Half.OUTER if offset_mm > 0 else Half.INNER
