import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.speck_net.lesions import Lesion, join_sites
from pipeline.speck_net.relief import PITCH_MM
from pipeline.speck_net.sites import REGION_MM, site_centers, strewn_around
from pipeline.speck_net.specks import Specks

CLUMP_MM = np.array([(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)])


def specks_at(points_mm, width_mm=0.3, length_mm=0.3, score=0.99):
    points = np.reshape(points_mm, (-1, 2)) / PITCH_MM
    ones = np.ones(len(points))
    sizes = {"width_mm": width_mm * ones, "length_mm": length_mm * ones, "angle_deg": 0 * ones}
    return Specks(points=points, score=score * ones, height=0.4 * ones, lookalike_logit=-5 * ones, **sizes)


def joined(*sites):
    lesions = join_sites([Lesion(odds=odds, rows=np.array(rows)) for odds, rows in sites])
    return [(lesion.odds, lesion.rows.tolist()) for lesion in lesions]


def test_fine_rods_make_a_site_and_coarse_bodies_do_not():
    assert len(site_centers(specks_at(CLUMP_MM, width_mm=0.3, length_mm=3))) == 1
    assert len(site_centers(specks_at(CLUMP_MM, width_mm=1.2, length_mm=1.2))) == 0
    assert len(site_centers(specks_at(CLUMP_MM, width_mm=0.7, length_mm=3))) == 0


def test_faint_specks_make_a_site_only_together():
    assert len(site_centers(specks_at(CLUMP_MM, score=0.15))) == 1
    assert len(site_centers(specks_at(4 * CLUMP_MM, score=0.15))) == 0


def test_specks_all_around_count_as_strewn_and_other_lesions_do_not():
    here = np.zeros((1, 2))
    everywhere = np.random.default_rng(0).uniform(-REGION_MM, REGION_MM, (200, 2))
    assert strewn_around(specks_at(everywhere), here).min() > 2
    three_lesions = np.array([(15, 6), (-15, 6), (6, -15)])[:, None] + CLUMP_MM
    assert not strewn_around(specks_at(three_lesions), here).any()
    assert not strewn_around(specks_at(everywhere[np.hypot(*everywhere.T) > REGION_MM]), here).any()


def test_sites_without_a_common_speck_stay_apart_best_first():
    assert joined((2, [0, 1, 2]), (9, [3, 4, 5])) == [(9, [3, 4, 5]), (2, [0, 1, 2])]


def test_a_site_between_two_lesions_joins_them():
    assert joined((8, [0, 1, 2]), (1, [2, 3, 4]), (9, [4, 5, 6])) == [(9, list(range(7)))]


def test_a_weak_site_beside_a_lesion_neither_widens_it_nor_is_listed():
    assert joined((9, [0, 1, 2]), (0.01, [2, 3, 4])) == [(9, [0, 1, 2])]


@given(
    st.lists(st.tuples(st.floats(1e-3, 1e3), st.sets(st.integers(0, 40), min_size=3, max_size=6).map(sorted)))
)
def test_lesions_share_no_speck_and_a_site_on_its_own_keeps_its_odds(sites):
    lesions = joined(*sites, (0.02, [50, 51, 52]))
    rows = [row for _, own in lesions for row in own]
    assert len(rows) == len(set(rows))
    assert (pytest.approx(0.02), [50, 51, 52]) in lesions
    assert [odds for odds, _ in lesions] == sorted((odds for odds, _ in lesions), reverse=True)
