from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.grid import ORIENTATIONS, Orientation
from pipeline.location.lesions import find_lesions
from pipeline.location.sightings import MeasuredView
from tests.support.breasts import SPACING, drawn_view, spot, stored_as

depths, offsets = st.sampled_from([20, 42, 50, 75]), st.sampled_from([-37, -22, -6, 1, 14, 27, 41])
spacings = st.tuples(*[st.sampled_from([0.05, 0.07, 0.094, 0.2])] * 2)
storings = st.tuples(st.sampled_from(ORIENTATIONS), spacings)


def location(*views):
    (lesion,) = find_lesions(dict(enumerate(map(MeasuredView, views))))
    return lesion.location


def both(depth, outer, above, side="L", **changes):
    return (
        drawn_view("CC", spot(depth, outer), side=side),
        drawn_view("MLO", spot(depth, above), side=side, **changes),
    )


@pytest.mark.parametrize(
    ("outer", "above", "quadrant", "left", "right"),
    [
        (30, 22, "upper outer", 2, 10),
        (-30, 2, "upper inner", 10, 2),
        (20, -18, "lower outer", 5, 7),
        (-20, -31, "lower inner", 7, 5),
        (1, 30, "upper outer", 12, 12),
        (4, -3, "central", None, None),
    ],
)
def test_quadrant_and_clock(outer, above, quadrant, left, right):
    places = [location(*both(50, outer, above, side)) for side in "LR"]
    assert [(each.quadrant, each.clock, each.half) for each in places] == [
        (quadrant, left, None),
        (quadrant, right, None),
    ]


@pytest.mark.parametrize(("depth", "third"), [(15, "anterior"), (50, "middle"), (80, "posterior")])
def test_depth_and_the_longer_distance(depth, third):
    found = location(*both(depth, 20, 12))
    assert (found.depth, found.from_nipple_mm) == (third, round(np.hypot(depth, 20)))


def test_the_line_meets_the_muscle_at_a_right_angle_or_ends_at_the_chest_wall():
    assert MeasuredView(drawn_view("CC")).frame.line == ((1000, 1300), (0, 1300))
    (x0, y0), (x1, y1) = MeasuredView(drawn_view("MLO", tilt_deg=20)).frame.line
    assert np.degrees(np.arctan2(y0 - y1, x0 - x1)) == pytest.approx(20, abs=0.5)
    assert x1 == pytest.approx((1200 - y1) * np.tan(np.radians(20)), abs=2)


def test_an_outer_lesion_lies_lower_than_the_oblique_view_shows_and_the_more_so_the_flatter_the_view():
    quadrants = {
        angle: location(*both(50, 40, 11, angle_deg=angle)).quadrant for angle in (None, 0, -60, 35, 120)
    }
    assert quadrants == dict.fromkeys((None, 0, 35), "lower outer") | dict.fromkeys((-60, 120), "upper outer")


def test_a_lateral_view_overrules_the_oblique_one():
    assert location(*both(50, 30, 5), drawn_view("ML", spot(50, 18))).quadrant == "upper outer"


@pytest.mark.parametrize(
    ("projection", "offset", "half"),
    [("CC", 20, "outer"), ("CC", -20, "inner"), ("MLO", 20, "upper"), ("ML", -20, "lower"), ("CC", 1, None)],
)
def test_one_view_tells_a_half(projection, offset, half):
    found = location(drawn_view(projection, spot(50, offset)))
    assert (found.quadrant, found.clock, found.half, found.depth) == (None, None, half, "middle")


@pytest.mark.parametrize("stated", [(), ("A",), ("A", "F"), ("P", "R"), ("R", "A"), ("A", "RL"), ("", "")])
def test_inner_and_outer_are_never_guessed(stated):
    cc, mlo = both(50, 30, 22, orientation=())
    found = location(replace(cc, orientation=stated), mlo)
    assert (found.quadrant, found.clock, found.half) == (None, None, "upper")  # the muscle tells the top


def test_no_outer_side_without_the_side_of_the_breast():
    assert location(drawn_view("CC", spot(50, 30), side="")).half is None


def test_no_top_where_the_header_and_the_muscle_disagree():
    view = drawn_view("MLO", spot(50, 30))
    upside_down = stored_as(view, Orientation(mirror_y=True), SPACING)
    assert location(replace(upside_down, orientation=view.orientation)).half is None


@settings(max_examples=60)
@given(depths, offsets, st.sampled_from("LR"), storings, storings)
def test_flips_turns_and_pixel_sizes_change_nothing(depth, outer, side, first, second):
    cc, mlo = both(depth, outer, 25, side)
    expected, found = location(cc, mlo), location(stored_as(cc, *first), stored_as(mlo, *second))
    assert expected.quadrant and replace(found, from_nipple_mm=0) == replace(expected, from_nipple_mm=0)
    assert found.from_nipple_mm == pytest.approx(expected.from_nipple_mm, abs=1)


@given(depths, offsets, st.sampled_from([-30, -19, 18, 33]))
def test_the_clock_is_mirrored_between_left_and_right(depth, outer, above):
    left, right = (location(*both(depth, outer, above, side)) for side in "LR")
    assert replace(left, clock=None) == replace(right, clock=None)
    assert (left.clock + right.clock) % 12 == 0 if left.clock else left.quadrant == "central"
