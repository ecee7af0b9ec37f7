"""Judges a whole image: whether it shows a breast, which way that lies, and whether it is a negative."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from models.loader import Model
from pipeline.anatomy.inputs import OUTLINE_SHAPE, POSE_SHAPE, channels, resized
from pipeline.grid import ORIENTATIONS, Orientation


class Answer(IntEnum):
    """The pose net's outputs."""

    SHOWS_BREAST = 0
    INVERTED = 1
    CHEST_WALL_LEFT = 2
    HEAD_UP = 3  # this and the next have a meaning only if the chest wall is on the left
    OBLIQUE = 4


@dataclass(frozen=True, kw_only=True)
class Pose:
    breast_logit: float
    inverted_logit: float
    oblique: bool
    orientation: Orientation  # puts the chest wall on the left and the armpit at the top


def find_pose(samples: np.ndarray, model: Model) -> Pose:
    """Asks about all eight orientations in both polarities, so the answer follows any flip of the input."""
    picture = resized(samples, POSE_SHAPE)
    both = channels(picture), channels(-picture)
    batch = np.stack([orientation.apply(each) for each in both for orientation in ORIENTATIONS])
    logits = model.run(batch, np.empty((0, 3, *OUTLINE_SHAPE), np.float32))[0]
    given, negated = np.split(logits, 2)
    doubts = np.logaddexp(0, -given[:, [Answer.CHEST_WALL_LEFT, Answer.HEAD_UP]])
    best = (doubts @ (3, 1)).argmin()  # a wrong chest wall is the worse mistake
    return Pose(
        breast_logit=float(logits[:, Answer.SHOWS_BREAST].mean()),
        inverted_logit=float((given - negated)[:, Answer.INVERTED].mean() / 2),
        oblique=bool(given[best, Answer.OBLIQUE] > 0),
        orientation=ORIENTATIONS[best],
    )
