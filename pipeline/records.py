"""What goes into a method and what comes out.

A point is `(x, y)` in the image as stored, with the centre of `array[r, c]` at `(c, r)`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Point = tuple[float, float]
Outline = tuple[Point, ...]  # an open polygon: the last vertex does not repeat the first
ShowStage = Callable[[str, np.ndarray], None]  # takes a stage's name and its 2D picture or mask


class NotAnalyzableError(Exception):
    """The image holds nothing that a method can work on; the message says why. It ends as skipped."""


@dataclass(frozen=True, kw_only=True)
class Mammogram:
    pixels: np.ndarray  # 2D uint8, uint16 or float32 on any scale, calcium bright, in any orientation
    spacing_mm: tuple[float, float]  # between rows, then between columns
    view: str | None = None  # "CC", "MLO", "ML" and so on
    side: str | None = None  # "L" or "R"
    partial: bool = False  # meant to show only a part of the breast, as a spot or magnified view is
    implant: bool = False  # the breast is known to hold one
    unpadded: bool = False  # known to begin at the chest wall, as a detector's field does


@dataclass(frozen=True, kw_only=True)
class Calcification:
    """One speck, measured as the ellipse that fits it."""

    x: float
    y: float
    score: float
    length_mm: float
    width_mm: float
    angle_deg: float = 0.0  # of the long axis, from +x toward +y, on a grid of square pixels


@dataclass(frozen=True, kw_only=True)
class Cluster:
    score: float  # 0 to 1
    marked: bool = False  # at or above the operating point
    center: Point
    outline: Outline  # runs around the specks without covering them
    extent_mm: float  # the greatest distance between two of its specks
    calcifications: tuple[Calcification, ...]


@dataclass(frozen=True, kw_only=True)
class Unsearched:
    """The part of a breast in which a speck of the usual size and contrast could not have been seen."""

    share: float  # of the breast's area, 0 to 1; a part that is missing from the image counts by an estimate
    regions: tuple[Outline, ...]  # at least one; that of a missing part lies outside the breast's outline
    cause: str = "no calcification could be seen there"  # for people alone

    @property
    def sentence(self) -> str:
        return f"About {max(self.share, 0.01) * 100:.0f} % of the breast could not be searched: {self.cause}"


@dataclass(frozen=True, kw_only=True)
class Findings:
    breast: Outline  # includes the muscle
    pectoral: Outline | None
    calcifications: tuple[Calcification, ...]  # all of them, in a cluster or not
    clusters: tuple[Cluster, ...]  # best first
    nipple: Point | None = None  # None where it could not be found
    unsearched: Unsearched | None = None  # None if all of the breast was searched

    @property
    def marks(self) -> tuple[Cluster, ...]:
        return tuple(cluster for cluster in self.clusters if cluster.marked)
