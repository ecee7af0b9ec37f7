"""Tells from the pixels alone whether calcium is dark."""

import numpy as np

from models.loader import load_model
from pipeline.anatomy.inputs import sample
from pipeline.anatomy.pose import find_pose

_SURE_LOGIT = 1.5


def is_inverted(pixels: np.ndarray) -> bool:
    """False when in doubt, as for an image without a breast.

    It asks the shipped anatomy model, so an image is read alike whichever models then analyse it.
    """
    pose = find_pose(sample(pixels), load_model("anatomy"))
    return pose.breast_logit > 0 and pose.inverted_logit > _SURE_LOGIT
