"""Tells from the pixels alone whether calcium is dark."""

import numpy as np

from models.loader import Model, load_model
from pipeline.anatomy.inputs import sample
from pipeline.anatomy.pose import find_pose

_SURE_LOGIT, _LEAST_LOGIT = 4.0, 1.0


def polarity_model() -> Model:
    """Always the shipped one, so that an image is read alike whichever models then analyse it."""
    return load_model("anatomy")


def is_inverted(pixels: np.ndarray) -> bool:
    """False when in doubt, as for an image without a breast."""
    samples, model = sample(pixels), polarity_model()
    pose = find_pose(samples, model)
    if pose.breast_logit <= 0:
        return False
    logit = pose.inverted_logit
    if abs(logit) < _SURE_LOGIT:  # a film's borders and labels mislead, so look again without them
        dy, dx = (size // 6 for size in samples.shape)
        middle = samples[dy : samples.shape[0] - dy, dx : samples.shape[1] - dx]
        logit = (logit + find_pose(middle, model).inverted_logit) / 2
    return logit > _LEAST_LOGIT
