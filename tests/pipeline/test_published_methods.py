"""What `cnn-wavelet` and `contourlet-asvm` must both do, with their shipped models."""

import time
import tracemalloc

import cv2
import numpy as np
import pytest

from benchmarks.methods_speed import FULL_SHAPE, FULL_SPACING_MM, crowded
from node.batch.evaluate.cases import run_cases
from node.batch.evaluate.figures import figures_of
from node.batch.evaluate.labels import read_labels
from node.cli.demo.phantom import SMALL_SHAPE, SMALL_SPACING_MM, generate_view, planted_specks
from node.records import AnalysisOptions
from pipeline.grid import ORIENTATIONS
from pipeline.methods import load_method
from pipeline.names import MethodName, OperatingPoint
from pipeline.records import Mammogram, NotAnalyzableError

PLANTED = np.array([speck.center for speck in planted_specks()])
SPACING = (SMALL_SPACING_MM, SMALL_SPACING_MM)


@pytest.fixture(params=[MethodName.CNN_WAVELET, MethodName.CONTOURLET_ASVM])
def method(request):
    return load_method(request.param)


@pytest.fixture(scope="module")
def pixels():
    return generate_view().pixel_array


def assert_marks(findings, planted, spacing_mm):
    """One mark, with most of the planted specks to a fifth of a millimetre."""
    (mark,) = findings.marks
    found = np.array([(speck.x, speck.y) for speck in mark.calcifications])
    apart_mm = np.linalg.norm((planted[:, None] - found) * spacing_mm[::-1], axis=2).min(axis=1)
    assert np.mean(apart_mm < 0.2) >= 0.7
    assert set(mark.calcifications) <= set(findings.calcifications)


@pytest.mark.parametrize("turn", ORIENTATIONS)
def test_the_cluster_is_marked_in_any_orientation(method, pixels, turn):
    findings = method(Mammogram(pixels=turn.apply(pixels), spacing_mm=SPACING, view="MLO"))
    assert_marks(findings, turn.move(PLANTED, pixels.shape), SPACING)
    corner = turn.move([(20, 20)], pixels.shape)[0].tolist()
    assert cv2.pointPolygonTest(np.float32(findings.pectoral), corner, False) > 0


@pytest.mark.parametrize("spacing_mm", [(0.05, 0.05), (0.2, 0.2), (0.07, 0.14), (0.18, 0.09)])
def test_the_cluster_is_marked_at_any_spacing(method, spacing_mm):
    source = {"shape": (1650, 1200), "spacing_mm": 0.1}
    scale = 0.1 / np.array(spacing_mm[::-1])
    resized = cv2.resize(generate_view(**source).pixel_array, None, None, *scale, cv2.INTER_LINEAR)
    planted = (np.array([speck.center for speck in planted_specks(**source)]) + 0.5) * scale - 0.5
    assert_marks(method(Mammogram(pixels=resized, spacing_mm=spacing_mm)), planted, spacing_mm)


@pytest.mark.parametrize(
    "stored",
    [
        lambda pixels: (pixels // 16).astype(np.uint8),
        lambda pixels: pixels * 16,
        lambda pixels: pixels + 30_000,
        lambda pixels: (pixels / 4095).astype(np.float32),
    ],
)
def test_the_cluster_is_marked_on_any_grey_scale(method, pixels, stored):
    assert_marks(method(Mammogram(pixels=stored(pixels), spacing_mm=SPACING)), PLANTED, SPACING)


def test_a_clear_craniocaudal_view_has_no_mark_no_muscle_and_next_to_no_speck(method):
    findings = method(Mammogram(pixels=generate_view("R", "CC").pixel_array, spacing_mm=SPACING, view="CC"))
    assert (findings.marks, findings.pectoral) == ((), None)
    assert len(findings.calcifications) <= 2


def test_a_breast_without_noise_gives_the_search_nothing_and_is_refused(method, pixels):
    smooth = Mammogram(pixels=cv2.GaussianBlur(pixels, (0, 0), 12), spacing_mm=SPACING)
    found = method.analyze(smooth, method.models)
    assert all(cluster.score < method.threshold for cluster in found.clusters)
    with pytest.raises(NotAnalyzableError, match="blurred"):
        method(smooth)


@pytest.mark.parametrize(
    "empty",
    [
        np.zeros(SMALL_SHAPE, np.uint16),
        np.full(SMALL_SHAPE, 4095, np.uint16),
        np.random.default_rng(0).integers(256, size=SMALL_SHAPE, dtype=np.uint8),
        cv2.putText(np.zeros(SMALL_SHAPE, np.uint8), "LMLO", (400, 150), 0, 3, 255, 8),
    ],
    ids=["black", "white", "noise", "label"],
)
def test_an_image_without_a_breast_is_refused(method, empty):
    with pytest.raises(NotAnalyzableError, match=r"blank|No breast"):
        method(Mammogram(pixels=empty, spacing_mm=SPACING))


def test_each_stage_is_a_picture_and_showing_them_changes_nothing(method, pixels):
    mammogram, stages = Mammogram(pixels=pixels, spacing_mm=SPACING, view="MLO"), {}
    assert method(mammogram, stages.__setitem__) == method(mammogram)
    assert len(stages) >= 5
    assert all(picture.ndim == 2 and picture.min() < picture.max() for picture in stages.values())


def test_the_operating_points_are_in_order(method):
    thresholds = [load_method(method.name, point).threshold for point in OperatingPoint]
    assert 0 < thresholds[0] < thresholds[1] < thresholds[2] < 1


@pytest.mark.slow
def test_a_crowded_full_size_image_keeps_to_the_budget(method):
    pixels = crowded(generate_view(shape=FULL_SHAPE, spacing_mm=FULL_SPACING_MM).pixel_array)
    mammogram = Mammogram(pixels=pixels, spacing_mm=(FULL_SPACING_MM, FULL_SPACING_MM), view="MLO")
    tracemalloc.start()
    method(mammogram)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    started = time.thread_time()
    findings = method(mammogram)
    assert time.thread_time() - started < 3
    assert peak_bytes < 600e6
    assert len(findings.calcifications) > 1000


@pytest.mark.slow
def test_the_shipped_model_keeps_its_documented_figures(method, data):
    images = [
        image for image in read_labels(data / "labels.jsonl", "test") if image.is_clear or image.clusters
    ]
    figures = figures_of(list(run_cases(images, AnalysisOptions(method=method.name))), method.threshold)
    least_found, least_auc = {"cnn-wavelet": (10, 0.84), "contourlet-asvm": (7, 0.79)}[method.name]
    assert figures["analyzed"].value == 1
    assert figures["sensitivity_at_0.28"].count >= least_found
    assert figures["image_auc"].value >= least_auc
