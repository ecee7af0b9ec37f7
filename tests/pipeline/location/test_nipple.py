from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.grid import ORIENTATIONS
from pipeline.location.nipple import find_nipple
from pipeline.outlines import outline_of
from pipeline.records import Findings, Mammogram, Unsearched


def drawn(*nipples_deg, mm=0.5):
    """Half a disc of 80 mm, with a nipple at each angle. Returns the pixels and the base of the first."""
    pixels = np.zeros((round(200 / mm), round(120 / mm)), np.uint8)
    bases = [np.array([80 * np.cos(a), 100 + 80 * np.sin(a)]) / mm for a in np.radians(nipples_deg)]
    for center, radius in [((0, 100 / mm), 80), *((base, 5) for base in bases)]:
        cv2.circle(pixels, np.round(center).astype(int).tolist(), round(radius / mm), 150, cv2.FILLED)
    return pixels, bases[0]


def nipple_in(pixels, mm=0.5, partial=False, **changes):
    findings = Findings(breast=outline_of(pixels), pectoral=None, calcifications=(), clusters=())
    return find_nipple(
        Mammogram(pixels=pixels, spacing_mm=(mm, mm), partial=partial), replace(findings, **changes)
    )


@given(st.integers(-25, 25), st.sampled_from(ORIENTATIONS), st.sampled_from([0.2, 0.35, 0.5]))
def test_it_is_found_off_the_middle_in_any_pose_and_pixel_size(angle, turn, mm):
    pixels, base = drawn(angle, mm=mm)
    found = nipple_in(np.ascontiguousarray(turn.apply(pixels)), mm)
    assert np.linalg.norm(found - turn.move(base, pixels.shape)) * mm < 3


def test_none_where_two_places_compete():
    assert nipple_in(drawn(-20, 20)[0]) is None


def test_none_where_the_front_is_off_the_image():
    assert nipple_in(drawn(0)[0][:, :140]) is None


def test_none_on_a_view_of_a_part_of_the_breast():
    assert nipple_in(drawn(0)[0], partial=True) is None


def test_none_at_the_edge_of_a_part_that_is_lost():
    def lost_from(row):
        return Unsearched(share=0.4, regions=(((0, row), (239, row), (239, 399), (0, 399)),))

    pixels, _ = drawn(0)
    assert nipple_in(pixels, unsearched=lost_from(204)) is None
    assert nipple_in(pixels, unsearched=lost_from(300)) == nipple_in(pixels) is not None


@pytest.mark.parametrize("shape", [(3, 3), (300, 8), (200, 200)])
def test_none_without_a_skin_line(shape):
    assert nipple_in(np.ones(shape, np.uint8)) is None


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.floats(0, 239), st.floats(0, 399)), min_size=3, max_size=9))
def test_any_outline_gives_a_point_of_the_image_or_none(outline):
    found = nipple_in(drawn(0)[0], breast=tuple(outline), pectoral=tuple(outline[:3]))
    assert found is None or (0 <= found[0] < 240 and 0 <= found[1] < 400)
