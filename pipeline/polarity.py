"""Tells from the pixels alone whether calcium is dark."""

import numpy as np

from models.loader import load_model
from pipeline.anatomy.inputs import sample
from pipeline.anatomy.pose import find_pose


def is_inverted(pixels: np.ndarray) -> bool:
    """An image and its negative get opposite answers, unless it is blank.

    It asks the shipped anatomy model, so an image is read alike whichever models then analyse it.
    """
    return find_pose(sample(pixels), load_model("anatomy")).inverted
