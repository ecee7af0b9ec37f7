import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node.analysis.files import read_mammogram
from pipeline.dead_lines import mend_dead_lines
from pipeline.records import Mammogram

SOUND = np.random.default_rng(0).normal(np.linspace(1500, 2500, 400), 20, (500, 400)).astype(np.uint16)


def mended(pixels):
    return mend_dead_lines(Mammogram(pixels=pixels, spacing_mm=(0.1, 0.1))).pixels


@settings(deadline=None)
@given(st.integers(3, 390), st.integers(1, 3), st.sampled_from([0, 4095]), st.booleans(), st.integers(0, 200))
def test_a_dead_row_or_column_is_mended_and_nothing_else_changes(place, thickness, value, is_column, start):
    damaged, dead = SOUND.copy(), np.zeros(SOUND.shape, bool)
    (damaged.T if is_column else damaged)[place : place + thickness, start:] = value
    (dead.T if is_column else dead)[place : place + thickness] = True
    before = damaged.copy()
    result = mended(damaged)
    assert np.abs(result.astype(int) - SOUND).max() < 150
    assert np.array_equal(result[~dead], SOUND[~dead])
    assert np.array_equal(damaged, before)


def test_a_fine_rod_along_a_row_is_left_alone():
    rod = SOUND.copy()
    rod[200:202, 100:200] += 1000
    assert mended(rod) is rod


@pytest.mark.parametrize("shape", [(1, 1), (5, 900), (900, 5), (300, 300)])
def test_a_tiny_or_blank_image_passes(shape):
    blank = np.zeros(shape, np.uint8)
    assert mended(blank) is blank


@pytest.mark.parametrize(
    ("file", "spacing_mm"),
    [
        ("full-size/nyu_rcc.png", 0.07),
        ("inbreast/22670978.png", 0.1138),
        ("dicom/ge_essential_rmlo_presentation.dcm", None),
    ],
)
def test_a_sound_mammogram_is_not_touched(data, file, spacing_mm):
    mammogram = read_mammogram(data / file, spacing_mm=spacing_mm)
    assert mend_dead_lines(mammogram).pixels is mammogram.pixels
