"""Measures every connected object of a mask at once, as the ellipse that has its second moments."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import cv2
import numpy as np

from models.loader import Model
from pipeline.cutout import BLOCK_PX
from pipeline.field import PITCH_MM, Field
from pipeline.names import OperatingPoint
from pipeline.records import Calcification, Cluster
from pipeline.size_rules import SizeLimits

LIMITS = SizeLimits.for_spacing(PITCH_MM)
SURE = 0.7


@dataclass(frozen=True, kw_only=True)
class Bodies:
    """One row for each, on a field's grid."""

    label: np.ndarray
    points: np.ndarray  # centroids
    area_px: np.ndarray
    major_px: np.ndarray
    minor_px: np.ndarray
    angle_deg: np.ndarray
    mean: np.ndarray  # of the picture that was measured
    peak: np.ndarray

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(**{column.name: getattr(self, column.name)[rows] for column in fields(self)})

    @property
    def speck_sized(self) -> np.ndarray:
        return LIMITS.admit(self.major_px, self.area_px) & (self.area_px >= LIMITS.a_min_px)

    def within(self, field: Field, blocks: np.ndarray) -> Self:
        """Those in a mask of the field's blocks. Past the image's edge, a field holds mirror images."""
        x, y = (self.points // BLOCK_PX).astype(int).T
        in_image = (self.points + field.origin <= np.subtract(field.grid.shape[::-1], 0.5)).all(axis=1)
        return self[blocks[y, x] & in_image]

    def calcifications(self, field: Field, scores: np.ndarray) -> tuple[Calcification, ...]:
        sizes_mm = np.maximum([self.major_px, self.minor_px], 1).T * PITCH_MM
        rows = np.column_stack([field.to_stored(self.points), scores, sizes_mm, self.angle_deg]).tolist()
        turn = field.grid.angle_to_stored
        return tuple(
            Calcification(x=x, y=y, score=score, length_mm=length, width_mm=width, angle_deg=turn(angle))
            for x, y, score, length, width, angle in rows
        )


def worth_showing(
    specks: Sequence[Calcification], clusters: Sequence[Cluster], model: Model
) -> tuple[Calcification, ...]:
    """Those that are sure, or in a cluster that could be marked. The rest serve only to rank weak clusters."""
    lowest = model.parameters["operating_points"][OperatingPoint.SENSITIVE]
    members = {speck for cluster in clusters if cluster.score >= lowest for speck in cluster.calcifications}
    return tuple(speck for speck in specks if speck.score >= SURE or speck in members)


def measure_bodies(mask: np.ndarray, picture: np.ndarray) -> tuple[Bodies, np.ndarray]:
    """The objects, and the image of their labels. Pixels that touch only at a corner are not joined."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    y, x = np.divmod(np.flatnonzero(mask), mask.shape[1])
    owner, values = labels[y, x].astype(int) - 1, picture[y, x]
    area = np.bincount(owner, minlength=count - 1)

    def mean(of: np.ndarray) -> np.ndarray:
        return np.bincount(owner, of, count - 1) / area

    points = np.column_stack([mean(x), mean(y)])
    dx, dy = x - points[owner, 0], y - points[owner, 1]
    xx, yy, xy = mean(dx * dx), mean(dy * dy), mean(dx * dy)
    middle, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    peak = np.full(count - 1, -np.inf, values.dtype)
    np.maximum.at(peak, owner, values)
    bodies = Bodies(
        label=np.arange(1, count),
        points=points,
        area_px=area,
        major_px=4 * np.sqrt(middle + spread),
        minor_px=4 * np.sqrt((middle - spread).clip(0)),
        angle_deg=np.degrees(np.arctan2(2 * xy, xx - yy)) / 2,
        mean=mean(values),
        peak=peak,
    )
    return bodies, labels
