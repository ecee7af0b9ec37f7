"""What goes into the location of a study's marks, and what comes out."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from pipeline.records import Cluster, Findings


@dataclass(frozen=True, kw_only=True)
class View:
    """One analyzed image, with what its header says of how it was taken."""

    findings: Findings
    spacing_mm: tuple[float, float]  # between rows, then between columns
    side: str = ""  # "L" or "R"; anything else is an unknown side
    projection: str = ""  # "CC", "MLO", "ML" and so on
    orientation: tuple[str, ...] = ()  # Patient Orientation: where x grows to, then y, such as ("A", "FR")
    angle_deg: float | None = None  # of the beam from the vertical, with either sign
    is_whole: bool = True  # false where it shows a part of the breast or displaces it, as a spot view does
    is_aimed: bool = False  # taken to work up a lesion, as a spot view is and a tile of a large breast is not


class Quadrant(StrEnum):
    UPPER_OUTER = "upper outer"
    UPPER_INNER = "upper inner"
    LOWER_OUTER = "lower outer"
    LOWER_INNER = "lower inner"
    CENTRAL = "central"


class Half(StrEnum):
    UPPER = "upper"
    LOWER = "lower"
    OUTER = "outer"
    INNER = "inner"


class Depth(StrEnum):
    ANTERIOR = "anterior"
    MIDDLE = "middle"
    POSTERIOR = "posterior"


@dataclass(frozen=True, kw_only=True)
class Location:
    quadrant: Quadrant | None = None  # this and the clock take two projections
    clock: int | None = None  # 1 to 12, facing the patient
    half: Half | None = None  # what one projection tells, where there is no quadrant
    depth: Depth
    from_nipple_mm: float


class Mark(NamedTuple):
    image: int  # its place among the study's images, as they were given
    number: int  # its place in that image's `Findings.clusters`, from 0
    cluster: Cluster


@dataclass(frozen=True, kw_only=True)
class Lesion:
    number: int  # from 1, the highest score first
    side: str  # "L", "R" or empty
    marks: tuple[Mark, ...]  # best first, and at most one on an image
    location: Location | None  # None where no view of it has a nipple

    @property
    def score(self) -> float:
        return self.marks[0].cluster.score
