from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.loader import load_model
from node.analysis.files import read_mammogram
from node.batch.evaluate.labels import read_labels
from node.cli.demo.phantom import SMALL_SPACING_MM, generate_view
from pipeline.anatomy import find_anatomy, require_breast
from pipeline.grid import ORIENTATIONS
from pipeline.outlines import MAX_VERTICES, area_of, fill_outline
from pipeline.records import Mammogram, NotAnalyzableError
from pipeline.scoring import overlap

MODEL = load_model("anatomy")
NOISE = np.random.default_rng(0).normal(size=(900, 700)).astype(np.float32)


def mammogram(pixels, view=None):
    return Mammogram(pixels=pixels, spacing_mm=(SMALL_SPACING_MM,) * 2, view=view)


def dice(first, second, shape):
    return overlap(first, second, shape).dice


@pytest.fixture(scope="module")
def oblique():
    return mammogram(generate_view(side="L", view="MLO").pixel_array)


@pytest.fixture(scope="module")
def real_obliques(data):
    """Three images with a labelled muscle from each set that has any."""
    labelled = [image for image in read_labels(data / "labels.jsonl", "train") if image.pectoral]
    return [image.load() for image in (*labelled[:3], *labelled[-3:])]


def test_the_breast_is_what_is_not_air_and_the_muscle_lies_in_its_upper_corner(oblique):
    found, shape = find_anatomy(oblique, MODEL), oblique.pixels.shape
    breast, muscle = fill_outline(found.breast, shape), fill_outline(found.pectoral, shape)
    assert breast[shape[0] // 2, 0] and not breast[:, -1].any()
    assert muscle[0, 0] and not muscle[shape[0] * 3 // 4 :].any()
    assert (muscle & ~breast).sum() < 0.002 * muscle.sum()
    for outline in (found.breast, found.pectoral):
        assert len(outline) <= MAX_VERTICES
        assert (np.array(outline) >= 0).all() and (np.array(outline) < shape[::-1]).all()


def test_a_craniocaudal_view_has_no_muscle_even_if_nobody_says_which_view_it_is(oblique):
    assert find_anatomy(mammogram(generate_view(side="R", view="CC").pixel_array), MODEL).pectoral is None
    assert find_anatomy(replace(oblique, view="CC"), MODEL).pectoral is None


def assert_follows_every_orientation(image):
    found = find_anatomy(image, MODEL)
    for orientation in ORIENTATIONS:
        pixels = orientation.apply(image.pixels)
        turned = find_anatomy(replace(image, pixels=pixels), MODEL)
        assert np.array_equal(turned.orientation.apply(pixels), found.orientation.apply(image.pixels))
        for theirs, ours in ((turned.breast, found.breast), (turned.pectoral, found.pectoral)):
            assert np.allclose(theirs, orientation.move(ours, image.pixels.shape), atol=0.011)


def test_the_outlines_follow_every_flip_and_turn_exactly(oblique):
    assert_follows_every_orientation(oblique)


@pytest.mark.slow
def test_real_outlines_follow_every_flip_and_turn_exactly(real_obliques):
    for image in real_obliques:
        assert_follows_every_orientation(image)


def with_label_and_fog(pixels):
    fogged = 20 + 0.9 * pixels + np.random.default_rng(0).normal(0, 1, pixels.shape).astype(np.float32)
    rows, columns = pixels.shape
    x = columns * 7 // 8 if pixels[:, : columns // 2].mean() > pixels.mean() else columns // 30
    cv2.rectangle(fogged, (x, rows // 30), (x + columns // 10, rows // 10), 255, cv2.FILLED)
    return fogged


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: pixels.astype(np.uint16) * 200 + 3000,
        lambda pixels: (pixels / np.float32(255)) ** 0.6,
        lambda pixels: (pixels / np.float32(255)) ** 1.6,
        lambda pixels: 1 / (1 + np.exp((128 - pixels.astype(np.float32)) / 50)),
        lambda pixels: pixels.clip(0, np.percentile(pixels, 98)).astype(np.float32),
        with_label_and_fog,
    ],
    ids=["16 bits", "brighter", "darker", "sigmoid", "window", "label and fog"],
)
def test_real_outlines_hardly_depend_on_the_grey_values(real_obliques, change):
    agreement = []
    for image in real_obliques:
        found, changed = (
            find_anatomy(each, MODEL) for each in (image, replace(image, pixels=change(image.pixels)))
        )
        shape = image.pixels.shape
        agreement.append(
            (dice(found.breast, changed.breast, shape), dice(found.pectoral, changed.pectoral, shape))
        )
    assert (np.mean(agreement, axis=0) > 0.98).all()
    assert np.min(agreement) > 0.95


def test_the_strip_of_belly_below_a_real_breast_is_left_out(data):
    image = read_mammogram(data / "dicom/ge_essential_rmlo_presentation.dcm")
    found = find_anatomy(image, MODEL)
    breast, tissue = fill_outline(found.breast, image.pixels.shape), image.pixels > 500
    assert tissue[2450:].any() and not breast[2450:].any()
    assert (breast[:2200] == tissue[:2200]).mean() > 0.99
    assert fill_outline(found.pectoral, image.pixels.shape)[50, -50]


@pytest.mark.parametrize("name", ["nyu_rcc", "zamir_cc"])
def test_a_burned_in_marker_is_left_out(data, name):
    image = read_mammogram(data / f"full-size/{name}.png", spacing_mm=0.07)
    found = find_anatomy(image, MODEL)
    _, regions, stats, _ = cv2.connectedComponentsWithStats((image.pixels > 16).view(np.uint8))
    tissue = regions == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    assert (fill_outline(found.breast, tissue.shape) != tissue).sum() < 0.03 * tissue.sum()
    assert found.pectoral is None


def lettered(pixels):
    ink = cv2.putText(
        np.zeros(pixels.shape, np.uint8), "L MLO", (380, 120), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 5
    )
    return pixels + np.float32(15) * ink


@pytest.mark.parametrize(
    ("pixels", "reason"),
    [
        (NOISE * 0, "blank"),
        (np.full((900, 700), 4095, np.uint16), "blank"),
        (np.zeros((1, 1), np.uint8), "blank"),
        (NOISE * np.nan, "blank"),
        (NOISE, "No breast"),
        (cv2.GaussianBlur(NOISE, (0, 0), 3), "No breast"),
        (NOISE + np.linspace(0, 30, 700, dtype=np.float32), "No breast"),
        (lettered(NOISE * 0), "No breast"),
        (lettered(NOISE * 20 + 200), "No breast"),
        (np.pad(NOISE[:400, :300] + 100, ((250, 250), (0, 400))), "No breast"),
        ((np.indices((900, 700)) // 50).sum(axis=0).astype(np.uint8) % 2, "No breast"),
    ],
    ids=[
        "black",
        "white",
        "one pixel",
        "NaN",
        "noise",
        "grain",
        "heel",
        "label",
        "label on fog",
        "block",
        "chart",
    ],
)
@pytest.mark.parametrize("check", [find_anatomy, require_breast])
def test_an_image_without_a_breast_is_refused(check, pixels, reason):
    with pytest.raises(NotAnalyzableError, match=reason):
        check(mammogram(pixels), MODEL)


@given(st.integers(220, 440), st.floats(0.7, 1.4), st.floats(0, 60), st.sampled_from(ORIENTATIONS))
def test_a_plain_half_ellipse_is_a_breast(height, depth, noise, orientation):
    shape = cv2.ellipse(
        np.zeros((900, 700), np.uint8), (0, 450), (int(height * depth), height), 0, 0, 360, 1, -1
    )
    found = find_anatomy(
        mammogram(orientation.apply(100 + 1500.0 * shape.astype(np.float32) + noise * NOISE)), MODEL
    )
    assert area_of(found.breast) == pytest.approx(shape.sum(), rel=0.1)


def test_a_real_breast_is_accepted_if_it_is_tiny_or_fills_the_image(real_obliques):
    for image in real_obliques:
        upright = find_anatomy(image, MODEL).orientation.apply(image.pixels)
        rows, columns = upright.shape
        tiny = np.pad(upright, ((0, 2 * rows), (0, 2 * columns)), constant_values=np.median(upright[:, -9:]))
        fogged = tiny + np.resize(NOISE, tiny.shape)
        for pixels in (tiny, fogged, upright[rows // 5 : rows * 2 // 3, : columns // 3]):
            assert area_of(find_anatomy(mammogram(pixels), MODEL).breast) > 0.05 * upright.size
