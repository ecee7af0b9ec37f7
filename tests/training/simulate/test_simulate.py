import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.records import Calcification
from training.simulate.lookalikes import LOOKALIKES
from training.simulate.scanner import Scanner
from training.simulate.specks import add_cluster, add_speck, noise_near, paste

seeds, spacings = st.integers(0, 2**32), st.floats(0.05, 0.22)


def grain(rng):
    return rng.normal(100, 2, (300, 300)).astype(np.float32)


@given(seeds, spacings, st.floats(20, 30), st.floats(20, 30))
def test_a_speck_lies_where_its_label_says(seed, spacing_mm, x, y):
    pixels = np.zeros((50, 50), np.float32)
    speck = Calcification(x=x, y=y, score=1, length_mm=0.4, width_mm=0.3)
    add_speck(pixels, spacing_mm, speck, 7, 0.06, np.random.default_rng(seed))
    centroid = [np.average(axis, weights=pixels) for axis in np.indices(pixels.shape)[::-1]]
    assert np.hypot(*np.subtract(centroid, (x, y))) * spacing_mm < 0.06
    assert pixels.max() == pytest.approx(7)


@given(seeds, spacings)
def test_an_unsharp_cluster_keeps_its_places_and_spreads_wider(seed, spacing_mm):
    sharp, unsharp = np.zeros((2, 400, 400), np.float32)
    specks = [
        add_cluster(
            pixels, spacing_mm, (200, 200), np.random.default_rng(seed), count=1, peak=9, unsharpness_mm=blur
        )
        for pixels, blur in [(sharp, 0), (unsharp, 0.2)]
    ]
    assert specks[0] == specks[1]
    assert unsharp.sum() > sharp.sum()


@given(st.integers(-9, 19), st.integers(-9, 19))
def test_a_stamp_is_cut_at_the_edge(x, y):
    stamp, pixels, wide = np.arange(25.0).reshape(5, 5), np.zeros((10, 10)), np.zeros((50, 50))
    paste(pixels, stamp, x, y)
    wide[y + 18 : y + 23, x + 18 : x + 23] = stamp
    assert np.array_equal(pixels, wide[20:30, 20:30])


@given(seeds, spacings)
def test_a_cluster_scales_with_the_noise(seed, spacing_mm):
    quiet = grain(np.random.default_rng(0))
    loud, before = quiet * 8, quiet.copy()
    for pixels in (quiet, loud):
        add_cluster(pixels, spacing_mm, (150, 150), np.random.default_rng(seed))
    assert np.allclose(loud, quiet * 8, rtol=1e-3)
    assert (quiet - before).max() > 4 * noise_near(before, spacing_mm, (150, 150))


@pytest.mark.parametrize("lookalike", LOOKALIKES)
@given(seed=seeds, spacing_mm=spacings)
def test_every_lookalike_can_be_drawn_at_every_pixel_size(lookalike, seed, spacing_mm):
    stamp = lookalike(spacing_mm, np.random.default_rng(seed))
    assert np.isfinite(stamp).all()
    assert stamp.max() > 0


@given(seeds)
def test_a_scanner_keeps_the_size_in_millimetres(seed):
    rng = np.random.default_rng(seed)
    scanner = Scanner.random(0.14, rng)
    scanned = scanner.scan(grain(rng), 0.14, 1.0, rng)
    assert np.isfinite(scanned).all()
    assert len(scanned) * scanner.spacing_mm == pytest.approx(42, abs=0.12)
