import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node.cli.demo.phantom import generate_view
from node.dicom.header import UnreadableError
from node.dicom.pixels import DicomFile
from tests.support.dicom_files import cells_of, changed, to_bytes

VIEW = generate_view(shape=(500, 400), spacing_mm=0.2)
PIXELS = cells_of(VIEW)
LETTERS = cv2.putText(np.zeros(PIXELS.shape, np.uint8), "L MLO", (10, 250), 0, 3, 1, 4).astype(np.uint16)


def parsed(cells, bits, **values):
    return DicomFile.parse(to_bytes(changed(VIEW, cells, BitsStored=bits, HighBit=bits - 1, **values)))


@settings(max_examples=30)
@given(
    stated=st.integers(8, 11), gain=st.sampled_from([1, 3]), overlay=st.sampled_from([0, 1 << 14, 1 << 15])
)
def test_the_pictures_bits_are_kept_and_an_overlays_dropped(stated, gain, overlay):
    file = parsed(PIXELS * gain | LETTERS * overlay, stated)
    assert np.array_equal(file.frames[0], PIXELS * gain) and file.has_more_bits


def test_an_overlay_in_the_very_next_bit_is_dropped():
    file = parsed(PIXELS | LETTERS << 12, 12)
    assert np.array_equal(file.frames[0], PIXELS) and not file.has_more_bits


def test_a_bit_that_only_a_speck_and_a_marker_reach_is_kept():
    pixels = (PIXELS * (2000 / PIXELS.max())).astype(np.uint16)
    pixels[np.unravel_index(pixels.argmax(), pixels.shape)] = 2200
    pixels[:20, -30:] = 4095
    assert np.array_equal(parsed(pixels, 11).frames[0], pixels)


def test_a_bit_that_is_both_is_refused():
    pixels = np.zeros(PIXELS.shape, np.uint16)
    pixels[:100], pixels[100:] = np.tile([2040, 2050], 200), np.tile([100, 2148], 200)
    with pytest.raises(UnreadableError, match="more than the 11 bits"):
        parsed(pixels, 11).frames  # noqa: B018


@pytest.mark.parametrize(("cells", "bits"), [(PIXELS, 12), (PIXELS - np.uint16(1024), 11)])
def test_values_that_wrap_around_as_signed_are_refused(cells, bits):
    with pytest.raises(UnreadableError, match=f"do not fit the {bits} signed bits"):
        parsed(cells, bits, PixelRepresentation=1).frames  # noqa: B018
