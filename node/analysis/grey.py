"""Turns stored values into a picture in which calcium is bright and air is dark.

No window is applied: windows are alternatives for the eye, and one can flatten the brightest specks.
"""

import cv2
import numpy as np
from pydicom import Dataset

from node.dicom.bits import stated_bits
from node.dicom.kinds import is_partial
from node.dicom.purpose import is_for_processing
from node.dicom.values import number, short, text
from pipeline.polarity import is_inverted

_LOG_SCALE = 5000  # keeps the logarithm of any 16-bit ratio within 16 bits


def calcium_bright(stored: np.ndarray, header: Dataset) -> tuple[np.ndarray, bool]:
    """Unsigned pixels, and whether their polarity turned out to be the opposite of the header's."""
    padding = _padding(stored, header)
    pixels = stored
    if pixels.dtype.kind == "i":
        pixels = pixels.view(f"u{pixels.itemsize}") ^ (1 << (8 * pixels.itemsize - 1))
        pixels -= pixels.min()
    if is_for_processing(header):
        pixels = _attenuation(pixels, header)
    elif (text(header, "PhotometricInterpretation") == "MONOCHROME1") != (
        (number(header, "RescaleSlope") or 1) < 0
    ):
        pixels = _invert(pixels)
    upright = _without_padding(pixels, padding)
    if is_inverted(upright, partial=is_partial(header)):
        return _without_padding(_invert(pixels), padding), True
    return upright, False


def _invert(pixels: np.ndarray) -> np.ndarray:
    return pixels.max() - pixels


def _attenuation(pixels: np.ndarray, header: Dataset) -> np.ndarray:
    """What a For Processing image says of the tissue: the negative logarithm of the X-rays that got through."""
    sign = short(header, "PixelIntensityRelationshipSign", signed=True)
    rises_with_x_rays = sign == 1 if sign else text(header, "PhotometricInterpretation") == "MONOCHROME1"
    if text(header, "PixelIntensityRelationship") == "LOG":
        return _invert(pixels) if rises_with_x_rays else pixels
    if not rises_with_x_rays:
        bits = max(stated_bits(header, 16), int(pixels.max()).bit_length())
        pixels = ((1 << bits) - 1) - pixels.astype(np.uint16)
    intensities = np.arange(int(pixels.max()) + 1).clip(min=1)
    return np.rint(_LOG_SCALE * np.log(intensities[-1] / intensities)).astype(np.uint16)[pixels]


def _padding(stored: np.ndarray, header: Dataset) -> np.ndarray | None:
    """255 where the stored value is padding (PS3.3 C.7.5.1.1.2); None if that is nowhere or everywhere."""
    signed = stored.dtype.kind == "i"
    value = short(header, "PixelPaddingValue", signed=signed)
    if value is None:
        return None
    limit = short(header, "PixelPaddingRangeLimit", signed=signed)
    low, high = sorted((value, value if limit is None else limit))
    mask = cv2.inRange(stored, np.array(float(low)), np.array(float(high)))
    return mask if 0 < cv2.countNonZero(mask) < mask.size else None


def _without_padding(pixels: np.ndarray, padding: np.ndarray | None) -> np.ndarray:
    """Makes padding as dark as the darkest real pixel."""
    if padding is None:
        return pixels
    darkest, brightest = map(int, cv2.minMaxLoc(pixels, ~padding)[:2])
    low, high = cv2.minMaxLoc(pixels, padding)[:2]
    if high <= darkest:
        is_flat_air = low == high and darkest - low < 0.01 * (brightest - darkest)
        return pixels if is_flat_air else np.maximum(pixels, darkest)
    # A bright padding value may also be that of a saturated speck. Only what reaches the border is padding.
    flooded = cv2.copyMakeBorder(padding, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=255)
    cv2.floodFill(flooded, None, (0, 0), 1)
    return np.where(flooded[1:-1, 1:-1] == 1, darkest, pixels)
