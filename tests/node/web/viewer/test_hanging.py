"""However an image is stored, it comes out on the screen the same way."""

import numpy as np
import pytest

from node.analysis.outcome import Outcome
from node.operate.stored_image import StoredImage
from node.records import Status
from node.web.viewer.hanging import hang
from pipeline.grid import ORIENTATIONS
from pipeline.records import Findings

SHAPE, SPACING_MM = (300, 200), (0.5, 0.25)
# With the chest wall on the left, and the head or the lateral side at the top
BREAST, MUSCLE, SPECK = (
    [(0, 0), (90, 0), (170, 170), (100, 270), (0, 290)],
    [(0, 0), (60, 0), (0, 140)],
    [(120, 40)],
)
ON_SCREEN = (120.5 * 0.25, 40.5 * 0.5)
DOWN = {("L", "CC"): "R", ("R", "CC"): "L", ("L", "MLO"): "FR", ("R", "MLO"): "LF"}
OPPOSITE = str.maketrans("APLRHF", "PARLFH")


def stored(side, view, turn, header=None):
    def moved(points):
        return tuple(map(tuple, turn.move(points, SHAPE)))

    letters = ["A", DOWN[side, view]][:: -1 if turn.transpose else 1]
    stated = [
        each.translate(OPPOSITE) if flip else each
        for each, flip in zip(letters, (turn.mirror_x, turn.mirror_y), strict=True)
    ]
    findings = Findings(
        breast=moved(BREAST),
        pectoral=moved(MUSCLE) if view == "MLO" else None,
        calcifications=(),
        clusters=(),
    )
    outcome = Outcome(
        status=Status.ANALYZED, findings=findings, spacing_mm=SPACING_MM[:: -1 if turn.transpose else 1]
    )
    image = StoredImage(
        **dict.fromkeys(("id", "study_id", "sender", "file_key", "sha256", "purged_at", "analysis_id")),
        is_current=True,
        side=side,
        view=view,
        is_mammogram=True,
        status=Status.ANALYZED,
        outcome=outcome,
        shape=turn.apply(np.empty(SHAPE)).shape,
        orientation=header(stated) if header else stated,
    )
    hanging = hang(image)
    x, y = hanging.place(moved(SPECK)[0])
    return hanging, (-x if side == "R" else x, y)


@pytest.mark.parametrize("turn", ORIENTATIONS)
@pytest.mark.parametrize(("side", "view"), DOWN)
def test_by_the_header(side, view, turn):
    hanging, speck = stored(side, view, turn)
    assert speck == pytest.approx(ON_SCREEN) and hanging.caveat is None


@pytest.mark.parametrize("turn", ORIENTATIONS)
@pytest.mark.parametrize(
    "header",
    [
        lambda _: [],
        lambda stated: [each.replace("A", "P") if "A" in each else each.replace("P", "A") for each in stated],
    ],
)
def test_by_the_outline_where_the_header_is_missing_or_wrong(header, turn):
    hanging, speck = stored("R", "MLO", turn, header)
    assert speck == pytest.approx(ON_SCREEN) and hanging.caveat == "Hung by its outline, not by its header"
    hanging, speck = stored("L", "CC", turn, lambda _: [])
    assert speck[0] == pytest.approx(ON_SCREEN[0]) and "upside down" in hanging.caveat
