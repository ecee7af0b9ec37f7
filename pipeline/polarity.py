"""Tells from the pixels alone whether calcium is dark."""

import cv2
import numpy as np


def is_inverted(pixels: np.ndarray) -> bool:
    """Air is flat and tissue has texture; in an inverted image the flat part is the brighter."""
    step = max(1, max(pixels.shape) // 256)
    small = pixels[::step, ::step].astype(np.float32)
    texture = cv2.blur(np.abs(small - cv2.blur(small, (5, 5))), (5, 5))
    flat = texture <= np.percentile(texture, 15)
    return bool(not flat.all() and np.median(small[flat]) > np.median(small[~flat]))
