import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.anatomy import Anatomy
from pipeline.cutout import cut_patches
from pipeline.field import make_field
from pipeline.grid import AS_STORED, ORIENTATIONS
from pipeline.records import Mammogram


def field_of(pixels, spacing_mm, orientation=AS_STORED):
    bottom, right = np.array(pixels.shape) - 1
    breast = ((right / 3, bottom / 3), (right, bottom / 3), (right, bottom), (right / 3, bottom))
    anatomy = Anatomy(breast=breast, pectoral=None, orientation=orientation)
    return make_field(Mammogram(pixels=pixels, spacing_mm=spacing_mm), anatomy)


@given(st.tuples(st.floats(0.04, 0.2), st.floats(0.04, 0.2)), st.sampled_from(ORIENTATIONS))
def test_a_point_of_the_field_maps_back_to_where_it_was_stored(spacing_mm, orientation):
    y, x = np.mgrid[:500, :400]
    away_mm = np.hypot((x - 250.3) * spacing_mm[1], (y - 333.6) * spacing_mm[0])
    field = field_of(np.exp(-((away_mm / 0.6) ** 2)).astype(np.float32), spacing_mm, orientation)
    weights = field.pixels.astype(float) ** 2
    centroid = [np.average(axis, weights=weights) for axis in np.indices(weights.shape)[::-1]]
    assert field.to_stored(np.array(centroid))[0] == pytest.approx((250.3, 333.6), abs=0.1)


@pytest.mark.parametrize("spacing_mm", [0.05, 0.1, 0.2])
def test_noise_has_a_contrast_of_one_on_any_scale(spacing_mm):
    noise = np.random.default_rng(0).normal(0, 1, (600, 600))
    small = field_of((0.5 + noise / 100).astype(np.float32), (spacing_mm, spacing_mm))
    large = field_of((30_000 + noise * 900).round().astype(np.uint16), (spacing_mm, spacing_mm))
    assert small.band.std() == pytest.approx(1, abs=0.1)
    assert np.abs(small.band - large.band).max() < 0.02


def test_rounding_errors_in_a_clipped_area_are_no_contrast():
    pixels = np.full((600, 600), 255, np.uint8)
    pixels[:, :200] = 0
    assert np.abs(field_of(pixels, (0.1, 0.1)).band[:, 100:]).max() < 0.1


@given(st.integers(0, 19), st.integers(0, 29), st.sampled_from([5, 8, 33, 96]))
def test_patches_are_mirrored_at_the_edge(x, y, side):
    pixels = np.arange(600).reshape(30, 20)
    expected = np.pad(pixels, side // 2, "reflect")[y : y + side, x : x + side]
    assert np.array_equal(cut_patches(pixels, np.array([[x, y]]), side)[0], expected)
