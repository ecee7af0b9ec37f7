"""A square of plain tissue, on the working grid."""

import cv2
import numpy as np

from pipeline.anatomy import Anatomy
from pipeline.field import PITCH_MM, make_field
from pipeline.grid import AS_STORED
from pipeline.records import Mammogram


def tissue(side, specks, gain=1.0):
    """Unit noise, with round specks at the `(x, y)`."""
    dots = np.zeros((side, side), np.float32)
    dots[tuple(np.array(specks, int).reshape(-1, 2).T[::-1])] = 60
    return gain * (
        100 + np.random.default_rng(0).normal(size=dots.shape) + cv2.GaussianBlur(dots, (0, 0), 1.2)
    )


def field_of(pixels):
    last = len(pixels) - 1
    whole = Anatomy(breast=((0, 0), (last, 0), (last, last), (0, last)), pectoral=None, orientation=AS_STORED)
    return make_field(Mammogram(pixels=pixels.astype(np.float32), spacing_mm=(PITCH_MM, PITCH_MM)), whole)
