"""Turns a point of one or more views into a place in the breast."""

import math
from collections.abc import Sequence

import numpy as np

from pipeline.location.frame import Frame
from pipeline.location.records import Depth, Half, Location, Quadrant
from pipeline.records import Point

CENTRAL_MM = 10.0


def locate(sightings: Sequence[tuple[Frame, Point]], side: str) -> Location | None:
    if not sightings:
        return None
    share = np.mean([frame.depth_mm(point) / frame.length_mm for frame, point in sightings])
    depth = list(Depth)[int(np.clip(3 * share, 0, 2))]
    distance = float(round(max(frame.distance_mm(point) for frame, point in sightings)))
    offsets = {
        frame.angle_deg: offset
        for frame, point in sightings
        if (offset := frame.offset_mm(point)) is not None
    }
    if len(offsets) < 2 or not side:
        halves = [
            ((Half.LOWER, Half.UPPER) if angle else (Half.INNER, Half.OUTER))[offset > 0]
            for angle, offset in offsets.items()
        ]
        return Location(half=next(iter(halves), None), depth=depth, from_nipple_mm=distance)
    angles = np.radians(list(offsets))
    outer, upper = np.linalg.lstsq(np.column_stack([np.cos(angles), np.sin(angles)]), list(offsets.values()))[
        0
    ]
    if math.hypot(outer, upper) < CENTRAL_MM:
        return Location(quadrant=Quadrant.CENTRAL, depth=depth, from_nipple_mm=distance)
    hours = round(math.degrees(math.atan2(outer, upper)) / 30) * (1 if side == "L" else -1)
    quadrant = Quadrant(f"{'upper' if upper > 0 else 'lower'} {'outer' if outer > 0 else 'inner'}")
    return Location(quadrant=quadrant, clock=hours % 12 or 12, depth=depth, from_nipple_mm=distance)
