"""The figures of docs/location.md. The marks are the labels themselves, so the detector plays no part."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest

from models.loader import load_model
from pipeline.anatomy import find_anatomy
from pipeline.location.lesions import find_lesions
from pipeline.location.nipple import find_nipple
from pipeline.location.records import View
from pipeline.location.sightings import MeasuredView
from pipeline.records import Cluster, Findings, Mammogram
from tests.support.needs import need_data

pytestmark = pytest.mark.slow

# INbreast hangs each view with the outer side or the armpit at the top.
ORIENTATIONS = {"L CC": ("A", "R"), "R CC": ("P", "L"), "L MLO": ("A", "FR"), "R MLO": ("P", "FL")}
# The labelled clusters of a CC and an MLO image. Which of two is which is model-labelled, by size and depth.
CLUSTER_PAIRS = {
    (22670465, 22670511): [(0, 0)],
    (22670978, 22671003): [(0, 1), (1, 0)],
    (24058686, 24058738): [(0, 0)],
    (22678953, 22679008): [(0, 0)],
    (24055203, 24055149): [(0, 0)],
    (50994895, 50994841): [(0, 0)],
}


def rows_of(name):
    return [json.loads(line) for line in (need_data() / name).read_text().splitlines()]


@cache
def labels():
    return {row["file"]: row for row in rows_of("labels.jsonl")}


@cache
def view_of(file):
    row = labels()[file]
    pixels = cv2.imread(str(need_data() / file), cv2.IMREAD_ANYDEPTH)
    mammogram = Mammogram(pixels=pixels, spacing_mm=(row["spacing_mm"],) * 2, view=row["view"])
    anatomy = find_anatomy(mammogram, load_model("anatomy"))
    findings = Findings(breast=anatomy.breast, pectoral=anatomy.pectoral, calcifications=(), clusters=())
    return View(
        findings=replace(findings, nipple=find_nipple(mammogram, findings)),
        spacing_mm=mammogram.spacing_mm,
        side=row.get("side", ""),
        projection=row["view"],
        orientation=ORIENTATIONS.get(f"{row.get('side')} {row['view']}", ()),
    )


def lesions_at(polygons_by_file):
    views = []
    for file, polygons in polygons_by_file.items():
        view = view_of(file)
        marks = tuple(
            Cluster(
                score=1,
                marked=True,
                center=tuple(np.mean(polygon, axis=0)),
                outline=polygon,
                extent_mm=np.ptp(polygon, axis=0).max() * view.spacing_mm[0],
                calcifications=(),
            )
            for polygon in polygons
        )
        views.append(MeasuredView(replace(view, findings=replace(view.findings, clusters=marks))))
    return find_lesions(dict(enumerate(views)))


def masses():
    for row in rows_of("quadrants.jsonl"):
        yield (
            row["quadrant"],
            lesions_at({row[view]["file"]: [[row[view]["point"]]] for view in ("CC", "MLO")}),
        )


def test_masses_get_the_radiologists_quadrant():
    right = [len(found) == 1 and found[0].location.quadrant == quadrant for quadrant, found in masses()]
    print(f"Quadrants: {sum(right)} of {len(right)}")
    assert len(right) == 13 and sum(right) >= 11


def test_labelled_pairs_come_out_right():
    right = [len(found) == 1 for _, found in masses()]
    for numbers, pairs in CLUSTER_PAIRS.items():
        files = [f"inbreast/{number}.png" for number in numbers]
        found = lesions_at({file: labels()[file]["clusters"] for file in files})
        paired = {
            tuple(mark.number for mark in sorted(each.marks, key=lambda mark: mark.image)) for each in found
        }
        right += [pair in paired for pair in pairs]
    print(f"Pairs: {sum(right)} of {len(right)}")
    assert np.mean(right) >= 0.9


def test_nipples_lie_at_the_model_labelled_points_of_the_test_split():
    points = json.loads(Path(__file__).with_name("model_labelled_nipples.json").read_text())["test"]
    errors = np.array(
        [
            np.linalg.norm(np.subtract(view.findings.nipple, point)) * view.spacing_mm[0]
            for file, point in points.items()
            if (view := view_of(file)).findings.nipple
        ]
    )
    near = np.count_nonzero(errors <= 10)
    print(
        f"Nipples: {len(errors)} of {len(points)} found, {near} within 10 mm, median {np.median(errors):.1f} mm"
    )
    assert near >= 0.85 * len(points) and np.median(errors) < 4
