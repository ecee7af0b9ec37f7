"""Trains the pose net."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.anatomy.inputs import POSE_SHAPE, channels, resized
from pipeline.anatomy.pose import Answer
from pipeline.anatomy.segmentation import brightest_region, window_around
from pipeline.grid import ORIENTATIONS
from training.anatomy.artefacts import Rng, add_labels, as_scanned_film, breast_free
from training.anatomy.nets import PoseNet
from training.anatomy.scenes import Framing, scene
from training.anatomy.views import View, drawn_view
from training.layers import forward
from training.optimiser import Optimiser
from training.run import TrainingRun

STEPS = 7000
BATCH = 32
_SCENE = (128, 128)


def train_pose(views: list[View], run: TrainingRun) -> PoseNet:
    run.seed_torch("pose")
    net = PoseNet()
    optimiser = Optimiser(net, run.scaled(STEPS, at_least=100), peak_rate=3e-3, decay=0.03)
    for _, rng in run.steps("anatomy pose", optimiser.steps, *optimiser.parts):
        optimiser.step(_loss(net, views, rng))
    return net.eval()


def _loss(net: PoseNet, views: list[View], rng: Rng) -> Tensor:
    pictures, answers = zip(*(_example(rng, views) for _ in range(BATCH)), strict=True)
    truth = torch.from_numpy(np.stack(answers))
    logits = forward(net, np.stack(pictures))
    softened = 0.002 + 0.996 * truth.nan_to_num()
    return (
        functional.binary_cross_entropy_with_logits(logits, softened, reduction="none") * ~truth.isnan()
    ).mean()


def _example(rng: Rng, views: list[View]) -> tuple[np.ndarray, np.ndarray]:
    """Channels, and the right answers with NaN where there is none."""
    answers = np.full(len(Answer), np.nan, np.float32)
    turn = ORIENTATIONS[rng.integers(2) if rng.random() < 0.4 else rng.integers(8)]
    sign = 1 if rng.random() < 0.6 else -1
    answers[Answer.SHOWS_BREAST] = shows_breast = rng.random() < 0.75
    if not shows_breast:
        return turn.apply(channels(sign * resized(_without_breast(rng), POSE_SHAPE))), answers
    view = views[rng.integers(len(views))] if rng.random() < 0.94 else drawn_view(rng)
    picture, masks = scene(rng, view, _SCENE, Framing.WHOLE if rng.random() < 0.7 else Framing.BREAST)
    if rng.random() < 0.2:
        picture = as_scanned_film(rng, picture, masks)
    answers[Answer.INVERTED] = sign < 0
    if rng.random() < 0.15:  # a breast larger than the detector
        top, rows, columns = rng.integers((0, 50, 28), (50, 100, 80))
        picture = picture[top : top + rows, :columns]
    else:
        if rng.random() < 0.25:
            picture = _far_smaller(rng, picture)
        if sign > 0:
            answers[Answer.CHEST_WALL_LEFT] = wall_left = not (turn.transpose or turn.mirror_x)
            if wall_left:
                answers[Answer.HEAD_UP] = 0.5 if view.craniocaudal else not turn.mirror_y
                answers[Answer.OBLIQUE] = 1 if view.oblique else 0 if view.craniocaudal else np.nan
    return turn.apply(channels(sign * resized(picture, POSE_SHAPE))), answers


def _without_breast(rng: Rng) -> np.ndarray:
    picture = breast_free(rng, _SCENE)
    if rng.random() < 0.2:  # a label and nothing else is the most like a tiny breast
        picture = np.zeros(_SCENE, np.float32) + rng.normal(0, 0.01, _SCENE).astype("f4") * rng.integers(2)
        add_labels(rng, picture, np.ones_like(picture))
    if rng.random() < 0.2 and (bright := brightest_region(picture)).any():  # as in the closer look
        picture = picture[window_around(bright, margin=0.5)]
    return picture


def _far_smaller(rng: Rng, picture: np.ndarray) -> np.ndarray:
    """A small breast on a large detector."""
    rows, columns = (rng.uniform(0.3, 2.4) * np.array(picture.shape)).astype(int)
    above = int(rng.choice([0, rng.integers(rows)]))
    air = np.percentile(picture[:, -len(picture) // 4 :], 40)
    padded = np.pad(picture, ((above, rows - above), (0, columns)), constant_values=air)
    return padded + rng.integers(2) * rng.uniform(0, 0.01) * rng.standard_normal(padded.shape, np.float32)
