"""A ruined image is refused or says what could not be searched, and a sound one passes without a word."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.loader import load_model
from node.analysis.files import read_mammogram
from node.analysis.image import analyze_dicom
from node.batch.evaluate.labels import read_labels
from node.cli.demo.phantom import SMALL_SPACING_MM, generate_view, planted_specks, wrap_pixels
from node.records import AnalysisOptions
from pipeline.anatomy import Anatomy, find_anatomy
from pipeline.fitness import judge_fitness
from pipeline.grid import AS_STORED, ORIENTATIONS
from pipeline.methods import load_method
from pipeline.names import MethodName
from pipeline.outlines import area_of
from pipeline.records import Mammogram, NotAnalyzableError
from tests.support import damage
from tests.support.close_ups import close_up
from tests.support.damage import damaged
from tests.support.dicom_files import to_bytes
from tests.support.no_breast import ct_slice, drawn_chest

CLUSTER = np.mean([speck.center for speck in planted_specks("L", "CC")], axis=0)
BELOW_THE_CLUSTER = CLUSTER + np.array([0, 35 / SMALL_SPACING_MM])


@cache
def phantom():
    pixels = generate_view("L", "CC").pixel_array
    return Mammogram(pixels=pixels, spacing_mm=(SMALL_SPACING_MM,) * 2, view="CC")


def judged(mammogram):
    return judge_fitness(mammogram, find_anatomy(mammogram, load_model("anatomy")))


def is_plainly_fit(mammogram):
    try:
        return judged(mammogram) is None
    except NotAnalyzableError:
        return False


def covers(unsearched, point):
    return any(cv2.pointPolygonTest(np.float32(each), tuple(point), False) > 0 for each in unsearched.regions)


@pytest.mark.parametrize(
    ("ruin", "cause"),
    [
        (damage.eight_grey_levels, "too few grey levels"),
        (damage.drowned_in_noise, "noise"),
        (damage.blurred_by_1_mm, "blurred"),
    ],
)
@pytest.mark.parametrize("name", MethodName)
def test_every_method_refuses_an_unfit_image_and_says_why(name, ruin, cause):
    with pytest.raises(NotAnalyzableError, match=cause):
        load_method(name)(damaged(phantom(), ruin, CLUSTER))


@pytest.mark.parametrize("name", MethodName)
def test_a_partly_fit_image_keeps_its_mark_and_states_the_rest(name):
    findings = load_method(name)(damaged(phantom(), damage.saturated_disc, BELOW_THE_CLUSTER))
    assert any(np.hypot(*(mark.center - CLUSTER)) * SMALL_SPACING_MM < 3 for mark in findings.marks)
    disc_share = np.pi * (14 / SMALL_SPACING_MM) ** 2 / area_of(findings.breast)
    assert findings.unsearched.share == pytest.approx(disc_share, abs=0.02)
    assert covers(findings.unsearched, BELOW_THE_CLUSTER) and not covers(findings.unsearched, CLUSTER)
    assert findings.unsearched.sentence.endswith("the image is blank or saturated there")


@pytest.mark.parametrize("turn", ORIENTATIONS, ids=range(8))
def test_a_missing_half_is_stated_however_the_image_lies(turn):
    half = damaged(phantom(), damage.lower_half_blank, CLUSTER)
    unsearched = judged(replace(half, pixels=turn.apply(half.pixels)))
    assert 0.35 < unsearched.share <= 0.5 and "missing" in unsearched.cause


def test_a_breast_that_overruns_the_image_is_searched_as_far_as_it_shows():
    unsearched = judged(replace(phantom(), pixels=phantom().pixels[190:910, :420]))
    assert "missing" in unsearched.cause


@pytest.mark.parametrize("ruin", damage.MAIN_KINDS + damage.FURTHER_KINDS)
def test_no_damage_to_a_real_image_passes(data, ruin):
    sound = read_mammogram(data / "field/clean.dcm")
    assert not is_plainly_fit(damaged(sound, ruin, middle_of_the_tissue(sound)))


def middle_of_the_tissue(mammogram):
    return 8 * np.argwhere(mammogram.pixels[::8, ::8] > mammogram.pixels.min()).mean(axis=0)[::-1]


def test_tissue_that_the_outline_leaves_out_is_stated():
    parted = damaged(phantom(), damage.side_by_side, CLUSTER)
    unsearched = judged(parted)
    twin = CLUSTER + np.array([phantom().pixels.shape[1], 0])
    assert 0.4 < unsearched.share < 0.55 and covers(unsearched, CLUSTER) != covers(unsearched, twin)


@pytest.mark.parametrize("turn", ORIENTATIONS, ids=range(8))
def test_a_blank_back_of_the_breast_is_stated_unless_it_may_be_padding(turn):
    cut = damaged(phantom(), damage.back_blank, CLUSTER)
    cut = replace(cut, pixels=turn.apply(cut.pixels))
    assert judged(cut) is None
    assert judged(replace(phantom(), pixels=turn.apply(phantom().pixels), unpadded=True)) is None
    unsearched = judged(replace(cut, unpadded=True))
    assert 0.4 < unsearched.share < 0.6 and "missing" in unsearched.cause


def test_only_a_square_dicom_image_may_be_padded(data):
    assert read_mammogram(data / "field/clean.dcm").unpadded
    square = wrap_pixels(
        np.pad(phantom().pixels, ((0, 0), (150, 150))), "L", "CC", spacing_mm=SMALL_SPACING_MM
    )
    outcome = analyze_dicom(to_bytes(square), AnalysisOptions()).outcome
    assert outcome.findings.marks and outcome.findings.unsearched is None


@pytest.mark.parametrize("ruin", [damage.saturated, damage.saturated_disc])
def test_saturation_does_not_pass_for_an_implant(data, ruin):
    sound = replace(read_mammogram(data / "field/clean.dcm"), implant=True)
    assert is_plainly_fit(sound)
    assert not is_plainly_fit(damaged(sound, ruin, middle_of_the_tissue(sound)))


def test_an_image_that_is_not_sharp_is_still_searched(data):
    sound = read_mammogram(data / "field/clean.dcm")
    soft = replace(sound, pixels=cv2.GaussianBlur(sound.pixels, (0, 0), 0.2 / sound.spacing_mm[0]))
    unsearched = judged(soft)
    assert unsearched.share > 0.5 and "not sharp" in unsearched.cause


@pytest.mark.parametrize(
    "picture",
    [ct_slice, lambda: ct_slice(128), drawn_chest, lambda: drawn_chest(1, noise=0.005, texture=0.02)],
    ids=["ct", "small ct", "chest", "textured chest"],
)
def test_what_is_no_breast_is_refused(picture):
    with pytest.raises(NotAnalyzableError, match=r"No breast|noise"):
        judged(Mammogram(pixels=picture(), spacing_mm=(0.2, 0.2)))


@pytest.mark.parametrize(
    "stored",
    [
        lambda pixels: pixels,
        lambda pixels: (pixels // 16).astype(np.uint8),
        lambda pixels: pixels + 30_000,
        lambda pixels: np.float32(pixels / 4095) ** 1.6 - 0.5,
        lambda pixels: np.pad(pixels, 200),
    ],
    ids=["as it is", "8 bits", "pedestal", "float", "padded"],
)
def test_a_sound_image_is_fit_however_it_is_stored(stored):
    assert judged(replace(phantom(), pixels=stored(phantom().pixels))) is None


@pytest.mark.parametrize("surround", [None, "black", "grey", "white"])
def test_a_close_up_is_fit_unless_it_is_ruined(surround):
    view = close_up(phantom(), CLUSTER, field_mm=60, factor=1.5, paddle="round", surround=surround)
    assert judged(view.mammogram) is None
    for ruin in (damage.blurred_by_1_mm, damage.drowned_in_noise, damage.saturated_disc):
        assert not is_plainly_fit(damaged(view.mammogram, ruin, view.place(CLUSTER))), ruin.__name__


def test_an_implant_is_not_counted_if_the_header_names_it():
    y, x = np.indices(phantom().pixels.shape) * SMALL_SPACING_MM
    depth = np.sqrt(np.maximum(1 - (x / 55) ** 2 - ((y - 82) / 45) ** 2, 0))
    pixels = np.where(depth > 0, 3800 + 250 * depth, phantom().pixels).astype(np.uint16)
    assert judged(replace(phantom(), pixels=pixels, implant=True)) is None
    assert 0.3 < judged(replace(phantom(), pixels=pixels)).share < 0.7
    assert not is_plainly_fit(
        damaged(replace(phantom(), pixels=pixels, implant=True), damage.blurred_by_1_mm, CLUSTER)
    )


@pytest.mark.filterwarnings("error")
@given(
    shape=st.tuples(st.integers(2, 300), st.integers(2, 300)),
    spacing_mm=st.tuples(st.floats(0.02, 0.25), st.floats(0.02, 0.25)),
    greys=st.sampled_from([1, 2, 4096]),
    reach=st.floats(0.01, 1),
    partial=st.booleans(),
    implant=st.booleans(),
)
def test_any_outline_gets_a_verdict_inside_the_image(shape, spacing_mm, greys, reach, partial, implant):
    pixels = np.random.default_rng(0).integers(greys, size=shape, dtype=np.uint16)
    last = np.array(shape[::-1]) - 1
    breast = tuple(map(tuple, np.array([(0, 0), (reach, 0.5), (0, 1)]) * last))
    mammogram = Mammogram(pixels=pixels, spacing_mm=spacing_mm, partial=partial, implant=implant)
    try:
        unsearched = judge_fitness(mammogram, Anatomy(breast=breast, pectoral=None, orientation=AS_STORED))
    except NotAnalyzableError:
        return
    assert greys > 1
    if unsearched:
        corners = np.vstack(unsearched.regions)
        assert 0 < unsearched.share <= 1 and (corners >= 0).all() and (corners <= last).all()


@pytest.mark.slow
def test_sound_images_of_every_set_are_fit(data):
    images = [
        *read_labels(data / "labels.jsonl", "train")[::12],
        *read_labels(data / "more.jsonl", "train")[::8],
    ]
    assert len({image.set for image in images}) == 7
    assert sum(judged(image.load()) is not None for image in images) <= 1
