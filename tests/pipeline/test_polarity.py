import cv2
import numpy as np
import pytest

from node.cli.demo.phantom import generate_view
from pipeline.grid import ORIENTATIONS
from pipeline.polarity import is_inverted


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_a_negative_is_told_from_its_positive(orientation):
    pixels = orientation.apply(generate_view(side="R", view="MLO").pixel_array)
    assert not is_inverted(pixels)
    assert is_inverted(4095 - pixels)


@pytest.mark.parametrize("seed", range(5))
def test_without_a_breast_nothing_is_called_inverted(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (300, 200), np.uint8)
    assert not any(map(is_inverted, (noise, 255 - noise, noise * 0)))


@pytest.mark.slow
def test_every_real_picture_is_judged_rightly_both_ways(data):
    paths = sorted({*data.glob("*/*.png")} - {*data.glob("pisa/*")})  # those are crops, and show no breast
    assert len(paths) > 400
    for path in paths:
        pixels = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH)
        assert (is_inverted(pixels), is_inverted(~pixels)) == (False, True), path
