from collections import Counter

import cv2
import numpy as np
import pytest

from training.crops import Crop, graft, pick


def crop(patient="a", kind="lesion", side=120, gain=1.0):
    """Unit noise and one speck, at 0.1 mm."""
    speck = np.zeros((side, side), np.float32)
    speck[side // 2, side // 2] = 150
    pixels = np.random.default_rng(1).normal(50, 1, speck.shape) + cv2.GaussianBlur(speck, (0, 0), 1.5)
    return Crop(kind=kind, patient=patient, pixels=(gain * pixels).astype(np.float32), spacing_mm=(0.1, 0.1))


def host():
    return np.random.default_rng(2).normal(2000, 30, (400, 300)).astype(np.float32)


@pytest.mark.parametrize("gain", [0.01, 40])
def test_a_graft_keeps_its_contrast_over_the_noise_and_changes_only_its_box(gain):
    pixels = host()
    corners = graft(pixels, 0.1, (150, 200), crop(gain=gain), np.random.default_rng(0), plain=True)
    assert corners.tolist() == [[90, 140], [210, 140], [210, 260], [90, 260]]
    assert (pixels[197:203, 147:153].max() - 2000) / 30 == pytest.approx(150 / (2 * np.pi * 1.5**2), rel=0.25)
    pixels[140:260, 90:210] = host()[140:260, 90:210]
    assert np.array_equal(pixels, host())


def test_a_crop_is_not_grafted_into_a_blank_or_too_small_host():
    rng = np.random.default_rng(0)
    assert graft(np.zeros((400, 300), np.float32), 0.1, (150, 200), crop(), rng) is None
    assert graft(host()[:50], 0.1, (150, 20), crop(), rng) is None


def test_many_small_pieces_do_not_crowd_out_a_whole_lesion():
    crops, rng = (
        [crop("whole"), crop("other", "control"), *[crop("pieces", side=45)] * 9],
        np.random.default_rng(0),
    )
    drawn = Counter(pick(crops, "lesion", rng).patient for _ in range(300))
    assert drawn.keys() == {"whole", "pieces"}
    assert drawn["whole"] > drawn["pieces"]
    assert pick(crops, "benign", rng) is None
