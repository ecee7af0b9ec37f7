"""The same real breast, stored in other ways, gets the same marks."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from node.analysis.files import read_mammogram
from pipeline.grid import ORIENTATIONS
from pipeline.methods import load_method

IMAGES = {
    "inbreast/22670978.png": 0.1138,
    "inbreast/24058686.png": 0.1396,
    "mias/mdb219.png": 0.2,
    "full-size/nyu_rcc.png": 0.07,
}
SURE = 0.5
TONE_DRIFT = 0.35  # a weak spot that the model card states
TONES = {
    "8 bits": lambda unit: (unit * 255).round().astype(np.uint8),
    "12 bits": lambda unit: (unit * 4095).round().astype(np.uint16),
    "float": lambda unit: unit - 0.5,
    "narrow window on a pedestal": lambda unit: (20_000 + unit * 3000).round().astype(np.uint16),
    "dark": lambda unit: unit**1.6,
    "bright": lambda unit: unit**0.6,
    "sigmoid": lambda unit: 1 / (1 + np.exp(2.5 - 5 * unit)),
}


@cache
def analysed(path, spacing_mm):
    mammogram = read_mammogram(path, spacing_mm=spacing_mm)
    return mammogram, load_method("speck-net")(mammogram)


@pytest.fixture(params=IMAGES)
def original(request, data):
    mammogram, findings = analysed(data / request.param, IMAGES[request.param])
    assert findings.marks
    return mammogram, findings


def assert_same_marks(mammogram, findings, changed, drift=0.2):
    """A mark that is near the threshold may come or go; a sure one may not."""
    again = load_method("speck-net")(changed)
    for (one, one_image), (other, other_image) in [
        ((findings, mammogram), (again, changed)),
        ((again, changed), (findings, mammogram)),
    ]:
        marked_mm = [(s.x, s.y) for mark in other.marks for s in mark.calcifications]
        tree = KDTree(np.reshape(marked_mm, (-1, 2)) * other_image.spacing_mm[::-1])
        for mark in (mark for mark in one.marks if mark.score >= SURE or mark is findings.marks[0]):
            assert tree.query(np.multiply(mark.center, one_image.spacing_mm[::-1]))[0] < 3
    assert again.clusters[0].score == pytest.approx(findings.clusters[0].score, abs=drift)


@pytest.mark.parametrize("orientation", ORIENTATIONS[1:], ids=range(1, 8))
def test_flips_and_turns_change_nothing(original, orientation):
    mammogram, findings = original
    again = load_method("speck-net")(replace(mammogram, pixels=orientation.apply(mammogram.pixels)))
    assert [c.score for c in again.clusters] == pytest.approx([c.score for c in findings.clusters], abs=0.005)
    moved = orientation.move([(s.x, s.y) for s in findings.calcifications], mammogram.pixels.shape)
    assert len(again.calcifications) == len(moved)
    assert KDTree([(s.x, s.y) for s in again.calcifications]).query(moved)[0].max() < 0.02


@pytest.mark.parametrize("tone", TONES)
def test_bit_depth_window_and_tone_curve_keep_the_marks(original, tone):
    mammogram, findings = original
    unit = mammogram.pixels.astype(np.float32) / mammogram.pixels.max()
    assert_same_marks(mammogram, findings, replace(mammogram, pixels=TONES[tone](unit)), TONE_DRIFT)


@pytest.mark.parametrize(
    "spacing_mm", [(0.05, 0.05), (0.085, 0.085), (0.1, 0.1), (0.14, 0.14), (0.07, 0.12)], ids=str
)
def test_the_pixel_size_keeps_the_marks(original, spacing_mm):
    mammogram, findings = original
    down, across = np.divide(mammogram.spacing_mm, spacing_mm)
    method = cv2.INTER_AREA if max(down, across) <= 1 else cv2.INTER_CUBIC
    pixels = cv2.resize(mammogram.pixels, None, fx=across, fy=down, interpolation=method)
    assert_same_marks(mammogram, findings, replace(mammogram, pixels=pixels, spacing_mm=spacing_mm))


def test_a_negative_gets_the_same_marks(original, tmp_path):
    mammogram, findings = original
    cv2.imwrite(str(tmp_path / "negative.png"), ~mammogram.pixels)
    assert_same_marks(
        mammogram, findings, read_mammogram(tmp_path / "negative.png", spacing_mm=mammogram.spacing_mm[0])
    )


@pytest.mark.parametrize(
    ("file", "spacing_mm", "centers", "false_marks"),
    [
        ("full-size/nyu_rcc.png", 0.07, [(2360, 1383)], 1),  # fine specks; the card names the false mark
        ("full-size/zamir_cc.png", 0.07, [(1790, 1900)], 0),  # the one close group among scattered rods
        ("dicom/ge_essential_rmlo_presentation.dcm", None, [], 0),  # a round body and a few lone specks
    ],
)
def test_images_of_other_units_at_full_size_get_the_marks_that_they_show(
    data, file, spacing_mm, centers, false_marks
):
    """Model-labelled: these images come without labels."""
    _, findings = analysed(data / file, spacing_mm)
    best = [mark.center for mark in findings.marks[: len(centers)]]
    assert best == [pytest.approx(center, abs=50) for center in centers]
    assert len(findings.marks) == len(centers) + false_marks
    assert findings.calcifications


@pytest.mark.parametrize(
    ("file", "spacing_mm"),
    [("inbreast/22670703.png", 0.1138), ("inbreast/22670177.png", 0.1138), ("mias/mdb169.png", 0.2)],
)
def test_the_skin_line_and_the_grain_of_a_dark_rim_get_no_mark(data, file, spacing_mm):
    assert not analysed(data / file, spacing_mm)[1].marks
