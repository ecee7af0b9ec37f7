import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.records import Calcification, Cluster
from pipeline.scoring import MISSED, auc, hit_score, hits, overlap, specks_found, threshold_at

SPACING = (0.1, 0.1)
scores = st.lists(st.integers(0, 10).map(lambda tenths: tenths / 10), min_size=1, max_size=30)


def square(low, high):
    return (low, low), (high, low), (high, high), (low, high)


def specks(*points):
    return tuple(Calcification(x=x, y=y, score=1, length_mm=0.3, width_mm=0.3) for x, y in points)


def cluster(*points, score=0.5):
    return Cluster(score=score, center=points[0], outline=points, extent_mm=1, calcifications=specks(*points))


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([(110, 110), (120, 120)], True),
        ([(110, 110), (159, 120)], True),
        ([(110, 110), (161, 120), (170, 120)], False),
        ([(110, 110), (120, 120), *square(100, 299)], True),
        ([(110, 110), (120, 120), *square(100, 301)], False),
    ],
)
def test_a_hit_has_two_specks_within_1_mm_and_a_hull_of_4_cm2_at_most(points, expected):
    assert hits(cluster(*points), square(100, 150), SPACING) is expected


def test_a_large_label_allows_a_hull_four_times_its_size():
    inside = (10, 10), (20, 20)
    assert hits(cluster(*inside, *square(0, 399)), square(0, 200), SPACING)
    assert not hits(cluster(*inside, *square(0, 401)), square(0, 200), SPACING)


def test_the_margin_follows_each_axis_spacing():
    between_rows_finer = (0.05, 0.2)
    assert hits(cluster((110, 165), (120, 165)), square(100, 150), between_rows_finer)
    assert not hits(cluster((165, 110), (165, 120)), square(100, 150), between_rows_finer)


def test_a_label_gets_the_score_of_its_best_hit():
    found = [cluster((1, 1), (2, 2), score=0.9), cluster((110, 110), (120, 120), score=0.4)]
    assert hit_score(found, square(100, 150), SPACING) == 0.4
    assert hit_score(found, square(300, 350), SPACING) == MISSED


def test_each_speck_label_counts_once():
    boxes = [(10, 10, 12, 12), (50, 50, 52, 52), (90, 90, 92, 92)]
    assert specks_found(specks((11, 11), (12, 12), (54.5, 51), (96, 91)), boxes, SPACING) == 2
    assert specks_found((), boxes, SPACING) == specks_found(specks((1, 1)), (), SPACING) == 0


@given(scores, st.integers(1, 40), st.floats(0, 1))
def test_the_threshold_is_the_lowest_that_keeps_to_the_rate(false, images, rate):
    threshold, allowed = threshold_at(false, images, rate), rate * images + 1e-9
    assert (np.array(false) >= threshold).sum() <= allowed
    assert threshold == 0 or (np.array(false) >= threshold - 1e-9).sum() > allowed


@given(scores, scores)
def test_auc_is_the_share_of_pairs_in_the_right_order(positive, negative):
    pairs = [1 if p > n else 0.5 if p == n else 0 for p in positive for n in negative]
    assert auc(positive, negative) == pytest.approx(np.mean(pairs))


def test_false_areas_are_shares_of_the_label():
    result = overlap(square(5, 24), square(0, 9), (30, 30))
    assert (result.dice, result.false_positive, result.false_negative) == (0.1, 3.75, 0.75)
    assert overlap(None, square(0, 9), (30, 30)).dice == 0
