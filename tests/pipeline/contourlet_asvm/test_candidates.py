import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.contourlet_asvm import features
from pipeline.contourlet_asvm.candidates import MAX_CANDIDATES, find_candidates, kmeans_borders
from pipeline.contourlet_asvm.enhance import ContourletVariant, enhance
from tests.support.tissue import field_of, tissue


def test_enhancement_lowers_the_noise_and_keeps_a_speck():
    pixels = tissue(128, [(64, 64)])
    enhanced = np.add(*enhance(pixels))
    assert enhanced[:48].std() < 0.97 * pixels[:48].std()
    assert enhanced[63:66, 63:66].mean() == pytest.approx(pixels[63:66, 63:66].mean(), abs=0.4)


def test_a_median_of_the_coefficients_themselves_erases_the_speck():
    pixels = tissue(128, [(64, 64)])
    assert (
        enhance(pixels, ContourletVariant(median_of="values"))[1][64, 64] < 0.4 * enhance(pixels)[1][64, 64]
    )


def test_kmeans_puts_its_borders_between_the_modes():
    values = np.repeat([0.0, 10.0, 30.0], [500, 100, 5])
    np.testing.assert_allclose(kmeans_borders(values, 3), [5, 20], atol=0.05)


@given(st.lists(st.integers(0, 4095), min_size=1, max_size=200), st.integers(2, 9))
def test_kmeans_ends_with_ordered_borders(values, classes):
    borders = kmeans_borders(np.array(values, np.float32), classes)
    assert len(borders) == classes - 1
    assert (np.diff(borders) > 0).all()


def test_specks_are_the_first_candidates_and_their_features_ignore_the_grey_scale():
    specks = [(40, 50), (90, 100)]
    described = []
    for gain in (1, 256):
        field = field_of(tissue(160, specks, gain))
        candidates = find_candidates(field)
        np.testing.assert_allclose(sorted(candidates.bodies.points[:2].tolist()), specks, atol=0.7)
        described.append(features.describe(field, candidates)[:2])
    assert described[0].shape == (2, features.FEATURE_COUNT)
    np.testing.assert_allclose(*described, atol=0.02)
    shape = dict(zip(features.SHAPE, described[1][0, len(features.GREY) :], strict=False))
    assert shape["area"] == candidates.bodies.area_px[0]
    assert shape["major axis"] == pytest.approx(candidates.bodies.major_px[0])
    assert np.linalg.norm(described[1][0, -features.HOG_FEATURES :]) == pytest.approx(1, abs=0.01)


def test_a_crowd_is_cut_to_the_limit():
    field = field_of(tissue(1100, np.mgrid[9:1100:18, 9:1100:18].reshape(2, -1).T))
    assert len(find_candidates(field).bodies) == MAX_CANDIDATES
