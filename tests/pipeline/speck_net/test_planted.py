"""The shipped method on generated breasts, where the truth is known exactly."""

import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from node.cli.demo.phantom import FULL_SHAPE, FULL_SPACING_MM, STANDARD_VIEWS, generate_view, planted_specks
from pipeline.methods import load_method
from pipeline.names import OperatingPoint
from pipeline.records import Mammogram, NotAnalyzableError
from pipeline.speck_net import MAX_UNMARKED, specks

FULL = {"shape": FULL_SHAPE, "spacing_mm": FULL_SPACING_MM}
SPACING = (FULL_SPACING_MM, FULL_SPACING_MM)
GLAND = (700, 1200)
LAYOUT = np.array(
    [(0, 0), (21, 6), (-9, 22), (-24, -5), (8, -23), (30, -19), (17, 29), (-28, 20), (-17, -27)]
)


@pytest.fixture(scope="module")
def method():
    return load_method("speck-net")


@pytest.fixture(scope="module")
def clear():
    """With the chest wall on the left."""
    return Mammogram(
        pixels=generate_view("R", "MLO", **FULL).pixel_array[:, ::-1], spacing_mm=SPACING, view="MLO"
    )


def with_bodies(mammogram, centers, length_mm=0.35, width_mm=0.35, angle_deg=0, rise=500):
    layer = np.zeros(mammogram.pixels.shape, np.uint8)
    for x, y in np.asarray(centers).tolist():
        axes = length_mm / FULL_SPACING_MM - 1, width_mm / FULL_SPACING_MM - 1  # OpenCV draws a pixel wider
        cv2.ellipse(layer, ((x, y), axes, angle_deg), 255, cv2.FILLED, cv2.LINE_AA)
    added = cv2.GaussianBlur(layer.astype(np.float32), (0, 0), 0.6) * (rise / 255)
    return replace(mammogram, pixels=mammogram.pixels + added)


def places(calcifications):
    return np.array([(speck.x, speck.y) for speck in calcifications])


@pytest.mark.parametrize(("side", "view"), STANDARD_VIEWS)
@pytest.mark.parametrize("seed", range(2))
def test_the_demo_study_gets_its_cluster_marked_and_nothing_else(method, side, view, seed):
    pixels = generate_view(side, view, seed=seed, **FULL).pixel_array
    marks = method(Mammogram(pixels=pixels, spacing_mm=SPACING, view=view)).marks
    planted = [speck.center for speck in planted_specks(side, view, seed=seed, **FULL)]
    assert len(marks) == bool(planted)
    if planted:
        assert len(marks[0].calcifications) <= len(planted) + 1
        found = places(marks[0].calcifications)
        errors = found[KDTree(found).query(planted)[1]] - planted
        assert np.hypot(*errors.T).max() < 1
        assert np.abs(errors.mean(axis=0)).max() < 0.25  # a half-pixel slip between grids would show here


@pytest.mark.parametrize("center", [(32, 1300), (120, 250)], ids=["chest wall", "muscle"])
def test_a_cluster_is_found_at_the_chest_wall_and_over_the_muscle(method, clear, center):
    findings = method(with_bodies(clear, LAYOUT + center))
    (mark,) = findings.marks
    assert KDTree(places(mark.calcifications)).query(LAYOUT + center)[0].max() < 1
    assert (cv2.pointPolygonTest(np.float32(findings.pectoral), center, False) > 0) == (center[1] == 250)


def test_five_specks_are_marked(method, clear):
    (mark,) = method(with_bodies(clear, LAYOUT[:5] + GLAND)).marks
    assert len(mark.calcifications) == 5


def test_three_clusters_in_one_breast_are_all_marked(method, clear):
    centers = np.array([(0, 0), (-350, 0), (0, 350)]) + GLAND
    assert len(method(with_bodies(clear, (centers[:, None] + LAYOUT).reshape(-1, 2))).marks) == 3


def test_a_second_lesion_scores_as_it_does_alone(method, clear):
    weak = with_bodies(clear, LAYOUT[:5] + GLAND, rise=300)
    strong = np.random.default_rng(0).normal(0, 35, (40, 2)) + GLAND + (-300, 0)
    (alone,), (first, second) = method(weak).marks, method(with_bodies(weak, strong)).marks
    assert first.score > second.score == pytest.approx(alone.score, abs=0.02)


def test_scores_rise_with_the_number_of_specks(method, clear):
    places = np.random.default_rng(0).normal(0, 30, (40, 2)) + GLAND
    few, some, many = (method(with_bodies(clear, places[:count])).clusters[0].score for count in (4, 10, 40))
    assert few + 0.2 < some < many


def test_fine_rods_are_marked_and_measured(method, clear):
    (mark,) = method(with_bodies(clear, 1.3 * LAYOUT + GLAND, 1.8, 0.3, angle_deg=30)).marks
    measured = np.median(
        [(rod.length_mm, rod.width_mm, rod.angle_deg) for rod in mark.calcifications], axis=0
    )
    assert len(mark.calcifications) == pytest.approx(len(LAYOUT), abs=1)
    assert measured == pytest.approx((1.8, 0.3, 30), rel=0.3)


@pytest.mark.parametrize("angle_deg", [20, 75, 130])
def test_casts_along_a_branching_duct_are_marked(method, clear, angle_deg):
    branch_deg = angle_deg + 50
    duct, branch = (np.array([np.cos(turn), np.sin(turn)]) for turn in np.radians([angle_deg, branch_deg]))
    cast = with_bodies(clear, np.outer([-50, -27, -3, 24, 46], duct) + GLAND, 1.3, 0.3, angle_deg)
    (mark,) = method(with_bodies(cast, np.outer([24, 45], branch) + GLAND, 1, 0.3, branch_deg)).marks
    assert len(mark.calcifications) >= 6


def test_specks_that_touch_are_marked(method, clear):
    chains = (LAYOUT[:4, None] + [(0, 0), (4, 1), (7, 4)]).reshape(-1, 2)
    assert len(method(with_bodies(clear, chains + GLAND, 0.4, 0.4)).marks) == 1


@pytest.mark.parametrize("size_mm", [1.4, 2, 3])
def test_coarse_bodies_make_no_cluster(method, clear, size_mm):
    assert not method(with_bodies(clear, 1.6 * LAYOUT + GLAND, size_mm, size_mm, rise=1200)).marks


def test_scattered_specks_are_listed_and_not_marked(method, clear):
    findings = method(with_bodies(clear, 7 * LAYOUT + GLAND))
    assert not findings.marks
    listed = KDTree(places(findings.calcifications)).query(7 * LAYOUT + GLAND)[0] < 1
    assert listed.sum() >= len(LAYOUT) - 1  # a lone sharp speck can pass for dust


def test_dead_pixels_are_not_marked(method, clear):
    pixels = clear.pixels.copy()
    pixels[tuple((LAYOUT + GLAND).T[::-1])] = 4095
    assert not method(replace(clear, pixels=pixels)).marks


def test_a_wide_lesion_gets_one_mark(method, clear):
    (mark,) = method(with_bodies(clear, np.random.default_rng(0).uniform(-180, 180, (300, 2)) + GLAND)).marks
    assert len(mark.calcifications) > 240


@pytest.mark.slow
def test_thousands_of_specks_stay_quick(method, clear):
    crowded = with_bodies(clear, np.random.default_rng(0).uniform((0, 500), (1000, 1800), (8000, 2)))
    start = time.process_time()
    findings = method(crowded)
    assert time.process_time() - start < 4
    assert len(findings.calcifications) > 5000
    least = load_method("speck-net", OperatingPoint.SENSITIVE).threshold
    assert sum(cluster.score < least for cluster in findings.clusters) <= MAX_UNMARKED


def test_past_a_limit_the_analysis_ends_with_the_reason(method, clear, monkeypatch):
    monkeypatch.setattr(specks, "MAX_SPECKS", 5)
    with pytest.raises(NotAnalyzableError, match="the limit is 5"):
        method(with_bodies(clear, LAYOUT + GLAND))


def test_the_operating_points_rise_from_sensitive_to_specific():
    sensitive, balanced, specific = (load_method("speck-net", point).threshold for point in OperatingPoint)
    assert 0 < sensitive < balanced < specific < 1
