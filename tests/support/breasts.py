"""Views of a drawn breast, as outlines and marks without pixels. Sizes are in mm."""

from dataclasses import replace

import numpy as np

from pipeline.clustering import make_cluster
from pipeline.location.records import View
from pipeline.outlines import as_outline
from pipeline.records import Calcification, Findings

SPACING = (0.1, 0.1)
SHAPE = (2400, 1400)
NIPPLE = np.array([100.0, 130.0])
_OPPOSITE = str.maketrans("APLRHF", "PARLFH")


def spot(depth, offset, *, extent=8.0, count=10, score=0.8, seed=0):
    """A mark at a depth along the nipple's line, and an offset toward the outer side or the top."""
    specks = np.random.default_rng(seed).uniform(-extent / 2, extent / 2, (count, 2))
    return depth, offset, specks - specks.mean(axis=0), score


def drawn_view(projection, *spots, side="L", tilt_deg=20, **changes):
    """The chest wall is on the left, and the outer side or the armpit at the top."""
    turns = np.linspace(-np.pi / 2, np.pi / 2, 60)
    skin = np.column_stack([np.cos(turns), np.sin(turns)]) * (100, 90) + (0, NIPPLE[1])
    tilt, muscle = 0.0, None
    if projection == "MLO":
        tilt = np.radians(tilt_deg)
        muscle = as_outline(np.array([(0, 0), (120 * np.tan(tilt), 0), (0, 120)]) * 10)
        skin = np.vstack([(0, 0), (60, 0), skin[15:]])
    backward, across = np.array([(-np.cos(tilt), -np.sin(tilt)), (np.sin(tilt), -np.cos(tilt))])
    clusters = [
        _mark((NIPPLE + depth * backward + offset * across + specks) * 10, score)
        for depth, offset, specks, score in sorted(spots, key=lambda each: -each[-1])
    ]
    findings = Findings(
        breast=as_outline(skin * 10),
        pectoral=muscle,
        calcifications=(),
        clusters=tuple(clusters),
        nipple=tuple(NIPPLE * 10),
    )
    inner = {"L": "R", "R": "L"}.get(side, "R")
    orientation = ("A", {"CC": inner, "MLO": f"F{inner}"}.get(projection, "F"))
    view = View(
        findings=findings, spacing_mm=SPACING, side=side, projection=projection, orientation=orientation
    )
    return replace(view, **changes)


def without_nipple(view):
    return replace(view, findings=replace(view.findings, nipple=None))


def stored_as(view, turn, spacing_mm):
    """The same view from a unit with other pixels, which flips or turns it and says so in the header."""
    scale = np.divide(SPACING, spacing_mm)
    shape = tuple(np.round(SHAPE * scale).astype(int))

    def moved(points):
        return points and as_outline(turn.move(np.multiply(points, scale[::-1]), shape))

    def moved_cluster(cluster):
        places = moved([(speck.x, speck.y) for speck in cluster.calcifications])
        specks = [
            replace(each, x=x, y=y) for each, (x, y) in zip(cluster.calcifications, places, strict=True)
        ]
        return replace(
            cluster,
            center=moved([cluster.center])[0],
            outline=moved(cluster.outline),
            calcifications=tuple(specks),
        )

    order = slice(None, None, -1 if turn.transpose else 1)
    letters = zip(view.orientation[order], (turn.mirror_x, turn.mirror_y), strict=True)
    old = view.findings
    return replace(
        view,
        spacing_mm=spacing_mm[order],
        orientation=tuple(each.translate(_OPPOSITE) if mirrored else each for each, mirrored in letters),
        findings=replace(
            old,
            breast=moved(old.breast),
            pectoral=moved(old.pectoral),
            nipple=moved([old.nipple])[0],
            clusters=tuple(map(moved_cluster, old.clusters)),
        ),
    )


def _mark(points, score):
    specks = [Calcification(x=x, y=y, score=0.9, length_mm=0.4, width_mm=0.3) for x, y in points.tolist()]
    return replace(make_cluster(specks, score, SPACING, SHAPE), marked=score >= 0.1)
