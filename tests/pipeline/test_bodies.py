import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import regionprops

from pipeline.bodies import measure_bodies
from tests.support.tissue import field_of, tissue


@given(st.integers(0, 999), st.floats(0, 0.6))
def test_measures_agree_with_scikit_image(seed, filled):
    picture = np.random.default_rng(seed).random((20, 30), np.float32)
    bodies, labels = measure_bodies(picture < filled, picture)
    ours = [
        *bodies.points.T[::-1],
        bodies.area_px,
        bodies.major_px,
        bodies.minor_px,
        bodies.mean,
        bodies.peak,
    ]
    names = "area", "axis_major_length", "axis_minor_length", "intensity_mean", "intensity_max"
    theirs = [
        (*region.centroid, *(region[name] for name in names)) for region in regionprops(labels, picture)
    ]
    np.testing.assert_allclose(np.transpose(ours), np.reshape(theirs, (-1, 7)), atol=1e-5)


def test_the_angle_runs_from_x_toward_y():
    mask = np.abs(np.subtract(*np.mgrid[:12, :12])) <= 1
    assert measure_bodies(mask, mask * 1.0)[0].angle_deg.tolist() == [45]


def test_the_mirror_image_past_the_edge_is_left_out():
    field = field_of(tissue(100, [(96, 50)]))
    bodies, _ = measure_bodies(field.band > 6, field.band)
    assert len(bodies) == 2
    np.testing.assert_allclose(bodies.within(field, np.ones_like(field.breast)).points, [(96, 50)], atol=0.7)
