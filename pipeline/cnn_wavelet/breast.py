"""Separates the breast from air, labels, tape and scanner artefacts."""

import math

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes
from skimage.filters import threshold_otsu

from pipeline.cnn_wavelet.variant import SHIPPED, CnnWaveletVariant
from pipeline.records import NotAnalyzableError

PITCH_MM = 0.5  # of the grid on which the breast and the muscle are found
ABOVE_AIR = 0.06
HIGHEST_THRESHOLD = 0.2  # where a breast fills the image, its flat fat would pass for air
BRIDGE_MM = 8.0  # tape and film borders that touch the breast are narrower than this


def unit_scale(pixels: np.ndarray) -> np.ndarray:
    """After a 3x3 median, on a scale of 0 to 1, which a marker or a clip does not set."""
    smooth = cv2.medianBlur(pixels, 3)
    low, high = np.percentile(smooth, (0.5, 99.5)).tolist()
    return ((smooth - low) / ((high - low) or 1)).clip(0, 1)


def find_breast(image: np.ndarray, variant: CnnWaveletVariant = SHIPPED) -> np.ndarray:
    """The mask of the breast, muscle included, in an image from `unit_scale`."""
    margin = math.ceil(min(image.shape) / 14)
    inside_frame = np.zeros(image.shape, bool)
    inside_frame[margin:-margin, margin:-margin] = True
    bright = image > _threshold(image, inside_frame, variant)
    if variant.frame_cuts_tissue:
        return _largest(bright & inside_frame, inside_frame)
    side = round(BRIDGE_MM / PITCH_MM) | 1
    disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    bright = binary_fill_holes(bright)  # some vendors show fat as dark as air
    solid = cv2.morphologyEx(bright.view(np.uint8), cv2.MORPH_OPEN, disk, borderValue=0)
    # The frame only decides which component is the breast; the tissue under it stays.
    core = _largest(solid, inside_frame)
    return _largest(bright & cv2.dilate(core.view(np.uint8), disk).view(bool), inside_frame)


def _threshold(image: np.ndarray, inside_frame: np.ndarray, variant: CnnWaveletVariant) -> float:
    if variant.breast_threshold == "tenth":
        return 0.1
    otsu = float(threshold_otsu(image))
    if variant.breast_threshold == "otsu":
        return otsu
    # Air is the flat part of Otsu's dark class; exact zeros beside a fogged film are padding.
    spread = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
    air = image[(image <= otsu) & (spread < ABOVE_AIR / 3) & inside_frame]
    return min(otsu, float(np.percentile(air, 90)) + ABOVE_AIR, HIGHEST_THRESHOLD) if air.size else ABOVE_AIR


def _largest(mask: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The connected component with the most pixels among those counted."""
    _, labels = cv2.connectedComponents(mask.view(np.uint8))
    sizes = np.bincount(labels[counted], minlength=2)[1:]
    if not sizes.any():
        raise NotAnalyzableError("No breast stands out from the background")
    return labels == sizes.argmax() + 1
