import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.field import PITCH_MM
from pipeline.speck_net.lesions import Lesion, discount_rivals, join_sites
from pipeline.speck_net.sites import find_sites
from pipeline.speck_net.specks import Specks

CLUMP_MM = np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])


def clumps(centers_mm, width_mm=0.3, length_mm=0.3):
    points = (np.array(centers_mm)[:, None] + CLUMP_MM).reshape(-1, 2) / PITCH_MM
    ones = np.ones(len(points))
    sizes = {"width_mm": width_mm * ones, "length_mm": length_mm * ones}
    return Specks(points=points, score=0.99 * ones, contrast=8 * ones, angle_deg=0 * ones, **sizes)


def lesions(centers_mm, scores):
    joined = join_sites(clumps(centers_mm), np.array(centers_mm) / PITCH_MM, np.array(scores))
    return [(lesion.score, len(lesion.rows)) for lesion in joined]


def test_fine_rods_make_a_site_and_coarse_bodies_do_not():
    assert len(find_sites(clumps([(0, 0)], width_mm=0.3, length_mm=3))) == 1
    assert len(find_sites(clumps([(0, 0)], width_mm=1.2, length_mm=1.2))) == 0
    assert len(find_sites(clumps([(0, 0)], width_mm=0.7, length_mm=3))) == 0


def test_distant_sites_stay_apart_best_first():
    assert lesions([(0, 0), (30, 0)], [0.6, 0.9]) == [(0.9, 5), (0.6, 5)]


def test_a_site_between_two_lesions_joins_them():
    assert lesions([(0, 0), (8, 0), (16, 0)], [0.8, 0.5, 0.9]) == [(0.9, 15)]


def test_a_weak_site_beside_a_lesion_neither_widens_it_nor_gets_a_mark():
    assert lesions([(0, 0), (8, 0)], [0.9, 0.01]) == [(0.9, 5)]


def test_a_wide_field_of_sure_sites_is_one_lesion():
    centers = [(x, y) for x in range(0, 40, 8) for y in range(0, 40, 8)]
    scores = np.random.default_rng(0).uniform(0.9, 1, 25)
    assert lesions(centers, scores) == [(scores.max(), 125)]


def test_sure_specks_at_the_fringe_belong_to_the_lesion():
    (lesion,) = join_sites(clumps([(0, 0), (4, 0), (6.5, 0), (15, 0)]), np.zeros((1, 2)), np.array([0.9]))
    assert lesion.rows.tolist() == list(range(15))


def discounted(scores):
    return [
        one.score for one in discount_rivals([Lesion(score=score, rows=np.arange(3)) for score in scores])
    ]


def test_a_sure_rival_halves_the_odds_of_a_lesion():
    assert discounted([1.0, 0.8]) == pytest.approx([1.0, 2 / 3])


@given(st.lists(st.floats(0, 1), max_size=30))
def test_rivals_spare_the_best_lesion_raise_none_and_keep_the_order(scores):
    scores.sort(reverse=True)
    lowered = discounted(scores)
    assert lowered[:1] == pytest.approx(scores[:1])
    assert (np.subtract(lowered, scores) < 1e-9).all()
    assert (np.diff(lowered) < 1e-9).all()
