import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.grid import ORIENTATIONS, Grid
from pipeline.records import Mammogram

orientations = st.sampled_from(ORIENTATIONS)
ARRAY = np.arange(12).reshape(3, 4)


@pytest.mark.parametrize("first", ORIENTATIONS)
def test_an_orientation_has_an_inverse_and_moves_points_with_pixels(first):
    assert np.array_equal(first.inverse.apply(first.apply(ARRAY)), ARRAY)
    ((x, y),) = first.move([(3, 1)], ARRAY.shape).astype(int)
    assert first.apply(ARRAY)[y, x] == ARRAY[1, 3]


@given(orientations, st.floats(0.05, 0.3), st.floats(0.07, 0.2), st.floats(40, 110), st.floats(40, 160))
def test_a_spot_on_the_grid_maps_back_to_where_it_is_stored(orientation, pitch_mm, spacing_mm, x, y):
    rows, columns = np.mgrid[:201, :150]
    spot = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 72).astype(np.float32)
    grid = Grid.over(Mammogram(pixels=spot, spacing_mm=(spacing_mm, 0.1)), pitch_mm, orientation)
    resampled = grid.resample(spot)
    centre = [np.average(axis, weights=resampled) for axis in np.indices(grid.shape)[::-1]]
    assert grid.to_stored(centre)[0] == pytest.approx((x, y), abs=0.1)
    assert grid.from_stored((x, y))[0] == pytest.approx(centre, abs=0.2)


@given(orientations, st.integers(0, 179))
def test_an_angle_turns_as_its_points_do(orientation, angle_deg):
    grid = Grid(stored_shape=(90, 90), unturned_shape=(90, 90), orientation=orientation)
    step = 10 * np.array([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))])
    start, end = grid.to_stored([(40, 40), 40 + step])
    stored = np.radians(grid.angle_to_stored(angle_deg))
    assert abs((end - start) @ (np.cos(stored), np.sin(stored))) == pytest.approx(10)
