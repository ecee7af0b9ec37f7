import cv2
import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

from pipeline.cnn_wavelet.specks import WHITE, approximation, find_specks
from pipeline.cnn_wavelet.tiles import STRIDE_PX, TILE_PX, tile_centers
from pipeline.cnn_wavelet.variant import CnnWaveletVariant
from pipeline.cutout import BLOCK_PX
from tests.support.tissue import field_of, tissue


def specks_in(pixels, **variant):
    field = field_of(pixels)
    return find_specks(field, tile_centers(field.breast), variant=CnnWaveletVariant(**variant))


@pytest.mark.filterwarnings("ignore:Level value")
def test_the_approximation_is_that_of_pywavelets():
    tile = np.random.default_rng(0).random((TILE_PX, TILE_PX))
    coarse, *details = pywt.wavedec2(tile, "bior3.5", level=4)
    expected = pywt.waverec2([coarse, *(tuple(map(np.zeros_like, level)) for level in details)], "bior3.5")
    np.testing.assert_allclose(approximation(tile), expected[:TILE_PX, :TILE_PX], atol=1e-4)


@given(st.integers(STRIDE_PX - 3, STRIDE_PX + 3), st.integers(2 * STRIDE_PX - 3, 2 * STRIDE_PX + 3))
def test_a_speck_that_straddles_tiles_is_found_once(x, y):
    near = np.linalg.norm(specks_in(tissue(192, [(x, y)])).points - (x, y), axis=1)
    assert np.sum(near < 6) == np.sum(near < 0.7) == 1


def test_the_size_rules_drop_a_line_and_a_coarse_body():
    pixels = tissue(192, [(30, 30)])
    cv2.line(pixels, (80, 40), (100, 48), 110, 2)
    cv2.ellipse(pixels, (100, 140), (7, 4), 0, 0, 360, 115, -1)
    bright = specks_in(pixels)
    np.testing.assert_allclose(bright.points[bright.peak * WHITE / 255 > 6], [(30, 30)], atol=0.7)


def test_the_literal_reading_of_the_wavelet_step_keeps_no_speck():
    assert len(specks_in(tissue(192, [(30, 30), (90, 100)]), approximation_is="signal")) == 0


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_every_searched_block_is_in_the_middle_of_a_tile_and_no_tile_is_idle(rows, columns, seed):
    searched = np.random.default_rng(seed).random((rows, columns)) < 0.02
    wanted = np.unique(np.argwhere(searched)[:, ::-1] * BLOCK_PX // STRIDE_PX, axis=0)
    assert sorted((tile_centers(searched) // STRIDE_PX).tolist()) == wanted.tolist()
