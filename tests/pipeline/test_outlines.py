import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipeline.outlines import MAX_VERTICES, area_of, fill_outline, outline_of


@given(st.integers(0, 150), st.integers(0, 200), st.integers(30, 120), st.integers(30, 120))
def test_filling_a_masks_outline_gives_the_mask_back(x, y, width, height):
    mask = cv2.ellipse(np.zeros((200, 150), np.uint8), (x, y), (width, height), 20, 0, 360, 1, -1) > 0
    assert (fill_outline(outline_of(mask), mask.shape) != mask).sum() < 0.02 * mask.sum()


def test_the_largest_region_is_outlined_through_its_pixels_centres():
    mask = np.zeros((20, 30), bool)
    mask[2:8, 10:30] = mask[15:18, 1:4] = True
    assert set(outline_of(mask)) == {(10, 2), (29, 2), (29, 7), (10, 7)}
    assert area_of(outline_of(mask)) == 19 * 5


def test_a_ragged_region_gets_a_limited_number_of_vertices():
    ragged = np.arange(900) < np.random.default_rng(0).integers(700, 900, (2000, 1))
    assert 3 < len(outline_of(ragged)) <= MAX_VERTICES


def test_no_region_and_no_outline_stand_for_each_other():
    assert outline_of(np.zeros((5, 5))) is None
    assert outline_of(np.eye(5)) is None
    assert not fill_outline(None, (5, 5)).any()
