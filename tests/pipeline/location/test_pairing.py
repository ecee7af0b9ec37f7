from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.grid import Orientation
from pipeline.location.lesions import find_lesions, study_score
from pipeline.location.sightings import MeasuredView
from tests.support.breasts import drawn_view, spot, stored_as, without_nipple

LARGE = {"extent": 30, "count": 60}


def lesions_of(*views):
    return find_lesions(dict(enumerate(map(MeasuredView, views))))


def groups(*views):
    """Each lesion as its marks, such as "0a 1b" for the best of the first view and the next of the second."""
    return sorted(
        " ".join(sorted(f"{mark.image}{'abcd'[mark.number]}" for mark in lesion.marks))
        for lesion in lesions_of(*views)
    )


def close_up(projection, *spots):
    return drawn_view(projection, *spots, is_whole=False, is_aimed=True)


@pytest.mark.parametrize(
    ("cc", "mlo", "expected"),
    [
        ([spot(50, 20)], [spot(57, -10)], ["0a 1a"]),
        ([spot(20, 10)], [spot(70, 10)], ["0a", "1a"]),
        ([spot(25, 9), spot(70, 9)], [spot(66, 0), spot(29, 0)], ["0a 1b", "0b 1a"]),
        ([spot(50, 20), spot(50, -20, **LARGE)], [spot(50, 20, **LARGE), spot(50, -20)], ["0a 1b", "0b 1a"]),
        ([spot(50, 20), spot(52, -20)], [spot(51, 20)], ["0a", "0b", "1a"]),
        ([spot(50, 20), spot(52, -20)], [spot(51, 20), spot(50, -20)], ["0a", "0b", "1a", "1b"]),
        ([spot(50, 0, extent=2, count=3)], [spot(50, 0, extent=45, count=200)], ["0a", "1a"]),
        ([spot(50, 20)], [spot(50, 20, score=0.05)], ["0a"]),
        ([spot(50, 20)], [spot(54, 20), spot(51, -20, score=0.12)], ["0a 1a", "1b"]),
    ],
    ids=[
        "one",
        "far",
        "two by depth",
        "two by likeness",
        "doubtful",
        "all alike",
        "unlike",
        "no mark",
        "faint",
    ],
)
def test_pairs(cc, mlo, expected):
    assert groups(drawn_view("CC", *cc), drawn_view("MLO", *mlo)) == expected


@pytest.mark.parametrize("sides", [("L", "R"), ("", ""), ("L", "")])
@pytest.mark.parametrize(
    "second", [drawn_view("CC", spot(50, 9)), drawn_view("MLO", spot(50, 9)), close_up("CC", spot(50, 9))]
)
def test_marks_never_meet_across_breasts_or_unknown_sides(sides, second):
    assert groups(drawn_view("CC", spot(50, 9), side=sides[0]), replace(second, side=sides[1])) == [
        "0a",
        "1a",
    ]


def test_without_a_nipple_there_is_no_pair_and_no_location():
    lesions = lesions_of(
        drawn_view("CC", spot(50, 9)), without_nipple(drawn_view("MLO", spot(50, 9, score=0.5)))
    )
    assert [lesion.location is None for lesion in lesions] == [False, True]


def test_two_forms_of_both_views_count_once():
    views = [drawn_view(name, spot(50, 20), spot(20, -10)) for name in ("CC", "MLO")]
    views += [stored_as(view, Orientation(mirror_y=True), (0.14, 0.14)) for view in views]
    assert groups(*views) == ["0a 1a 2a 3a", "0b 1b 2b 3b"]


@pytest.mark.parametrize("turn", [Orientation(), Orientation(mirror_y=True)])
def test_a_form_without_patient_orientation_adds_no_lesion_and_takes_no_quadrant_away(turn):
    plain = stored_as(drawn_view("CC", spot(50, 20)), turn, (0.1, 0.1))
    silent = replace(stored_as(drawn_view("CC", spot(50, 20, score=0.9)), turn, (0.1, 0.1)), orientation=())
    (lesion,) = lesions_of(plain, silent, drawn_view("MLO", spot(50, 20)))
    assert lesion.location.quadrant == "upper outer"


def test_a_repeat_counts_once_though_the_breast_lies_a_little_otherwise():
    first, again = drawn_view("CC", spot(50, 20), spot(50, 8)), drawn_view("CC", spot(55, 11), spot(54, 24))
    assert groups(first, again) == groups(without_nipple(first), without_nipple(again)) == ["0a 1b", "0b 1a"]


def test_marks_of_one_projection_at_one_depth_but_far_apart_are_two():
    assert groups(drawn_view("CC", spot(50, 20)), drawn_view("CC", spot(50, -20))) == ["0a", "1a"]


def test_a_close_up_joins_its_lesion_and_leaves_the_location_alone():
    whole = [drawn_view(name, spot(50, 20)) for name in ("CC", "MLO")]
    richer = spot(10, -30, count=25, extent=11, score=0.99, seed=1)
    (lesion,) = lesions_of(close_up("CC", richer), close_up("ML", richer), *whole)
    assert len(lesion.marks) == 4 and lesion.location == lesions_of(*whole)[0].location


def test_a_close_up_chooses_between_like_lesions_by_the_pattern_of_specks_or_not_at_all():
    whole = drawn_view("CC", spot(25, 9, seed=1), spot(70, 9, seed=2))
    assert groups(whole, close_up("CC", spot(40, 0, seed=2))) == ["0a", "0b 1a"]
    assert groups(whole, close_up("CC", spot(40, 0, seed=3))) == ["0a", "0b", "1a"]


def test_close_ups_alone_show_one_lesion_without_a_location():
    (lesion,) = lesions_of(close_up("CC", spot(20, 0)), close_up("ML", spot(70, 0, seed=1)))
    assert lesion.location is None


spots = st.builds(
    spot, st.integers(10, 80), st.integers(-30, 30), score=st.floats(0, 1), seed=st.integers(0, 3)
)
any_views = st.builds(
    lambda name, spots, **rest: drawn_view(name, *spots, **rest),
    st.sampled_from(["CC", "MLO", "ML", "XCCL", ""]),
    st.lists(spots, max_size=4),
    side=st.sampled_from(["L", "L", "R", ""]),
    is_whole=st.booleans(),
    is_aimed=st.booleans(),
)


@given(st.lists(any_views, max_size=7))
def test_every_mark_is_in_one_lesion_of_its_own_breast(views):
    lesions = lesions_of(*views)
    marks = [
        (image, number) for image, view in enumerate(views) for number in range(len(view.findings.marks))
    ]
    assert sorted((mark.image, mark.number) for each in lesions for mark in each.marks) == marks
    assert [each.score for each in lesions] == sorted((each.score for each in lesions), reverse=True)
    for number, lesion in enumerate(lesions, 1):
        assert lesion.number == number and len({mark.image for mark in lesion.marks}) == len(lesion.marks)
        assert {views[mark.image].side for mark in lesion.marks} == {lesion.side}


def test_the_score_tells_nothing_analyzed_from_nothing_found():
    faint, marked = drawn_view("CC", spot(50, 9, score=0.04)), drawn_view("MLO", spot(50, 9, score=0.6))
    assert [study_score(views) for views in ([], [drawn_view("CC")], [faint], [faint, marked])] == [
        None,
        0,
        0.04,
        0.6,
    ]
