"""Tells from the pixels alone whether calcium is dark."""

import numpy as np

from models.loader import Model, load_model
from pipeline.anatomy.inputs import resized, sample
from pipeline.anatomy.lit_field import lit_window, textured
from pipeline.anatomy.pose import find_pose
from pipeline.cutout import band_pass

_SURE_LOGIT, _LEAST_LOGIT = 4.0, 1.0
_BLOCKS, _BLOCK_PX = 24, 24
_LEAST_SUM = 2.0


def polarity_model() -> Model:
    """Always the shipped one, so that an image is read alike whichever models then analyse it."""
    return load_model("anatomy")


def is_inverted(pixels: np.ndarray, *, partial: bool = False) -> bool:
    """False when in doubt, as for an image without a breast."""
    samples, model = sample(pixels), polarity_model()
    pose = find_pose(samples, model)
    logit = pose.inverted_logit
    if partial:  # without a skin line the net often guesses, so the tissue itself has a say
        return logit + _darkness_of_fibres(samples[lit_window(textured(samples))]) > _LEAST_SUM
    if pose.breast_logit <= 0:
        return False
    if abs(logit) < _SURE_LOGIT:  # a film's borders and labels mislead, so look again without them
        dy, dx = (size // 6 for size in samples.shape)
        middle = samples[dy : samples.shape[0] - dy, dx : samples.shape[1] - dx]
        logit = (logit + find_pose(middle, model).inverted_logit) / 2
    return logit > _LEAST_LOGIT


def _darkness_of_fibres(samples: np.ndarray) -> float:
    """Ligaments, ducts and vessels are thin and bright, so the fine detail of most blocks is skewed upward.

    This is by how many standard deviations the blocks that are skewed downward outnumber those.
    """
    detail = band_pass(resized(samples, (_BLOCKS * _BLOCK_PX,) * 2), (0.8, 3.0))
    blocks = detail.reshape((_BLOCKS, _BLOCK_PX) * 2).swapaxes(1, 2).reshape(_BLOCKS**2, -1).astype(float)
    blocks -= blocks.mean(axis=1, keepdims=True)
    spread = blocks.std(axis=1)
    is_lively = spread > 1e-4 * np.ptp(samples)
    if not is_lively.any():
        return 0.0
    tissue = blocks[is_lively & (spread < 2.5 * np.median(spread[is_lively]))]  # without sharp edges
    return float(-np.sign((tissue**3).sum(axis=1)).sum() / len(tissue) ** 0.5)
