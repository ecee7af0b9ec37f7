import numpy as np
import pytest

from pipeline.size_rules import SizeLimits, size_limits


@pytest.mark.parametrize(
    ("spacing_mm", "l_max_px", "a_max_px"),
    [(0.2, 5, 20), (0.07, 15, 177), (0.05, 20, 315), (0.09999999, 10, 79)],
)
def test_the_limits_are_the_papers(spacing_mm, l_max_px, a_max_px):
    assert SizeLimits.for_spacing(spacing_mm) == SizeLimits(l_max_px=l_max_px, a_max_px=a_max_px)


def test_unequal_spacing_counts_the_finer_pixels():
    assert size_limits((0.1, 0.05)) == size_limits((0.05, 0.1)) == SizeLimits.for_spacing(0.05)


def test_a_body_must_keep_to_both_limits():
    admitted = SizeLimits.for_spacing(0.2).admit(np.array([5, 6, 5]), np.array([20, 20, 21]))
    assert admitted.tolist() == [True, False, False]
