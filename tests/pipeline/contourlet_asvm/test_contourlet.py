import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.contourlet_asvm.contourlet import decompose, reconstruct, sub_bands

MIDDLE_ANGLES = (13, 36, 54, 77, 103, 126, 144, 167)


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 3), st.integers(0, 99))
def test_it_reconstructs_its_input(rows, columns, levels, seed):
    image = np.random.default_rng(seed).random((rows, columns))
    np.testing.assert_allclose(reconstruct(decompose(image, levels)), image, atol=1e-5)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize(("direction", "angle_deg"), list(enumerate(MIDDLE_ANGLES)))
def test_a_line_lands_in_the_sub_band_of_its_angle(direction, angle_deg, level):
    y, x = np.mgrid[-96:96, -96:96]
    away = y * np.cos(np.radians(angle_deg)) - x * np.sin(np.radians(angle_deg))
    line = np.exp(-((away / (level + 1)) ** 2) - (np.hypot(x, y) / 60) ** 4)
    energy = np.array([(band**2).sum() for band in sub_bands(decompose(line, 2).levels[level])])
    assert energy[direction] > 0.5 * energy.sum()


def test_the_sub_bands_share_out_a_level_exactly():
    level = np.zeros((16, 24))
    for band in sub_bands(level):
        band += 1
    assert (level == 1).all()
    assert [band.size for band in sub_bands(level)] == [level.size // 8] * 8


def test_a_smooth_image_stays_in_the_low_pass():
    transform = decompose(np.full((64, 64), 7.0), 2)
    np.testing.assert_allclose(transform.low_pass, 7)
    assert max(np.abs(level).max() for level in transform.levels) < 1e-4
