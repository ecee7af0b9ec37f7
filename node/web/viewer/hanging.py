"""Turns a stored image the way that radiologists hang it: breasts back to back, head or lateral side up.

One matrix carries the picture and its overlays alike, so they cannot part.
"""

from dataclasses import dataclass
from statistics import fmean

from node.operate.stored_image import StoredImage
from pipeline.records import Outline, Point

Direction = tuple[int, int]  # along the stored x and y
_AXES: tuple[Direction, Direction] = ((1, 0), (0, 1))
_FROM_ABOVE_OR_BELOW = {"CC", "FB", "XCCL", "XCCM"}
_NOMINAL_HEIGHT_MM = 280
_AT_EDGE = 0.03  # of the image's extent
_AWAY_FROM_EDGE = 0.15


@dataclass(frozen=True, kw_only=True)
class Hanging:
    """The screen is in millimetres, with the chest wall at x = 0 and a right breast to the left of it."""

    matrix: tuple[float, float, float, float, float, float]  # as SVG takes it, from stored pixels
    width_mm: float
    height_mm: float
    is_right: bool
    is_to_scale: bool
    caveat: str | None

    def place(self, point: Point) -> Point:
        a, b, c, d, e, f = self.matrix
        return a * point[0] + c * point[1] + e, b * point[0] + d * point[1] + f

    def box(self, outline: Outline) -> tuple[float, float, float, float]:
        """Left, top, width and height on the screen."""
        xs, ys = zip(*map(self.place, outline), strict=True)
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def hang(image: StoredImage, *, is_close_up: bool = False) -> Hanging:
    rows, columns = image.shape
    stated = image.outcome.spacing_mm if image.outcome else None
    row_mm, column_mm = stated or (_NOMINAL_HEIGHT_MM / max(rows, columns),) * 2
    forward, down, caveat = _directions(image, is_close_up)
    right = _opposite(forward) if image.side == "R" else forward
    a, b, c, d = right[0] * column_mm, down[0] * column_mm, right[1] * row_mm, down[1] * row_mm
    width, height = abs(a) * columns + abs(c) * rows, abs(b) * columns + abs(d) * rows
    middle_x, middle_y = (columns - 1) / 2, (rows - 1) / 2
    e = (-width if image.side == "R" else width) / 2 - a * middle_x - c * middle_y
    f = height / 2 - b * middle_x - d * middle_y
    return Hanging(
        matrix=(a, b, c, d, e, f),
        width_mm=width,
        height_mm=height,
        is_right=image.side == "R",
        is_to_scale=bool(stated),
        caveat=caveat,
    )


def _directions(image: StoredImage, is_close_up: bool) -> tuple[Direction, Direction, str | None]:
    """Toward the nipple, and toward the bottom of the screen. A whole breast overrules its header."""
    forward, findings = _stated(image.orientation, "A", "P"), None if is_close_up else image.findings
    if forward and (not findings or _fits(findings.breast, image.shape, forward)):
        down, caveats = _stated_down(image, forward), []
    elif findings:
        ways = [*_AXES, *map(_opposite, _AXES)]
        forward = max(ways, key=lambda way: _contact(findings.breast, image.shape, way))
        down, caveats = None, ["Hung by its outline, not by its header"]
    else:
        return (-1 if image.side == "R" else 1, 0), (0, 1), "Shown as stored: the header gives no orientation"
    across = (abs(forward[1]), abs(forward[0]))
    if down is None and findings and findings.pectoral and image.view == "MLO":
        muscle, breast = (_along(outline, across) for outline in (findings.pectoral, findings.breast))
        down = across if fmean(muscle) < (min(breast) + max(breast)) / 2 else _opposite(across)
    if down is None:
        caveats.append("It may be upside down")
    return forward, down or across, ". ".join(caveats) or None


def _stated_down(image: StoredImage, forward: Direction) -> Direction | None:
    """Toward the feet, or in a view from above, toward the other breast. In `FR`, as in `RF`, the feet count."""
    others = [
        value if axis not in (forward, _opposite(forward)) else ""
        for value, axis in zip(image.orientation, _AXES, strict=False)
    ]
    inward = {"R": ("L", "R"), "L": ("R", "L")}.get(image.side)
    medial = _stated(others, *inward, anywhere=True) if inward else None
    if image.view in _FROM_ABOVE_OR_BELOW:
        return medial
    return _stated(others, "F", "H", anywhere=True) or medial


def _stated(values: list[str], toward: str, away: str, *, anywhere: bool = False) -> Direction | None:
    """Where Patient Orientation (PS3.3 C.7.6.1.1.1) says that a direction of the body runs."""
    for value, axis in zip(values, _AXES, strict=False):
        letters = value if anywhere else value[:1]
        if toward in letters or away in letters:
            return axis if toward in letters else _opposite(axis)
    return None


def _opposite(direction: Direction) -> Direction:
    return -direction[0], -direction[1]


def _along(outline: Outline, direction: Direction) -> list[float]:
    return [x * direction[0] + y * direction[1] for x, y in outline]


def _depths(outline: Outline, shape: tuple[int, int], forward: Direction) -> list[float]:
    """How far each point is from the edge that lies behind, from 0 to 1."""
    extent = shape[1 if forward[0] else 0]
    return [(along + (extent - 1) * (sum(forward) < 0)) / extent for along in _along(outline, forward)]


def _fits(outline: Outline, shape: tuple[int, int], forward: Direction) -> bool:
    """A breast starts at the edge behind it. A large one may touch the far edge too, but over less."""
    behind, ahead = (_contact(outline, shape, way) for way in (forward, _opposite(forward)))
    return min(_depths(outline, shape, forward)) <= _AWAY_FROM_EDGE and ahead <= 2 * behind


def _contact(outline: Outline, shape: tuple[int, int], forward: Direction) -> float:
    """The length over which the outline touches the edge that lies behind."""
    sideways = _along(outline, (forward[1], forward[0]))
    touching = [
        at for at, depth in zip(sideways, _depths(outline, shape, forward), strict=True) if depth < _AT_EDGE
    ]
    return max(touching) - min(touching) if touching else 0
