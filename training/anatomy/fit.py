"""Trains the outline net, partly on its own guesses, and then the pose net."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.anatomy.inputs import OUTLINE_SHAPE, POSE_SHAPE, channels, resized
from pipeline.anatomy.pose import Answer
from pipeline.grid import ORIENTATIONS
from training.anatomy.artefacts import Rng, breast_free
from training.anatomy.nets import OutlineNet, PoseNet
from training.anatomy.scenes import scene
from training.anatomy.views import View, with_guesses
from training.run import TrainingRun

OUTLINE_BATCH, POSE_BATCH = 8, 32


def fit(
    name: str, net: torch.nn.Module, loss: Callable[[Rng], Tensor], steps: int, rate: float, run: TrainingRun
) -> None:
    """The pretrained encoder learns at a fifth of the rate."""
    groups = [
        {"params": list(part.parameters()), "lr": rate / 5 if label == "encoder" else rate}
        for label, part in net.named_children()
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / 30, 1.5 * (1 - step / steps))
    )
    net.train()
    for _, rng in run.steps(name, steps, net, optimiser, schedule):
        optimiser.zero_grad()
        loss(rng).backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    net.eval()


def _forward(net: torch.nn.Module, batch: np.ndarray) -> Tensor:
    with torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
        return net(torch.from_numpy(batch).contiguous(memory_format=torch.channels_last))


def guess_masks(views: list[View], net: OutlineNet, run: TrainingRun) -> list[View]:
    with torch.no_grad():
        predict = lambda batch: _forward(net, batch).numpy()  # noqa: E731
        return [with_guesses(view, predict) for view in run.track(views, "anatomy: guess missing masks")]


def outline_loss(net: OutlineNet, views: list[View]) -> Callable[[Rng], Tensor]:
    """Half of each batch has a labelled muscle; the rest are guessed muscles and views without one."""
    usable = [view for view in views if view.breast is not None or view.muscle is not None]
    weights = np.zeros(len(usable))
    kinds = np.array([0 if view.muscle_is_labelled else 2 if view.craniocaudal else 1 for view in usable])
    for kind, share in enumerate((0.55, 0.3, 0.15)):
        weights[kinds == kind] = share / max(20, (kinds == kind).sum())
    return partial(_outline_loss, net, usable, weights / weights.sum())


def _outline_loss(net: OutlineNet, views: list[View], chances: np.ndarray, rng: Rng) -> Tensor:
    chosen = [views[index] for index in rng.choice(len(views), OUTLINE_BATCH, p=chances)]
    scenes = [scene(rng, view, OUTLINE_SHAPE, loose=rng.random() < 0.2) for view in chosen]
    logits = _forward(net, np.stack([channels(picture) for picture, _ in scenes]))
    logits = functional.interpolate(logits.contiguous(), OUTLINE_SHAPE, mode="bilinear")
    truth = torch.from_numpy(np.stack([masks.transpose(2, 0, 1) for _, masks in scenes])).contiguous()
    known = torch.tensor([(view.breast is not None, view.muscle is not None) for view in chosen])
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean((2, 3))
    found = logits.sigmoid()
    dice = (2 * (found * truth).sum((2, 3)) + 100) / ((found + truth).sum((2, 3)) + 100)
    return ((2 * entropy + 1 - dice) * known).mean()


def pose_loss(net: PoseNet, views: list[View], rng: Rng) -> Tensor:
    pictures, answers = zip(*(_pose_example(rng, views) for _ in range(POSE_BATCH)), strict=True)
    truth = torch.from_numpy(np.stack(answers))
    logits = _forward(net, np.stack(pictures))
    softened = 0.002 + 0.996 * truth.nan_to_num()
    return (
        functional.binary_cross_entropy_with_logits(logits, softened, reduction="none") * ~truth.isnan()
    ).mean()


def _pose_example(rng: Rng, views: list[View]) -> tuple[np.ndarray, np.ndarray]:
    """Channels, and the right answers with NaN where there is none."""
    answers = np.full(len(Answer), np.nan, np.float32)
    turn = ORIENTATIONS[rng.integers(2) if rng.random() < 0.4 else rng.integers(8)]
    sign = int(rng.choice([1, -1]))
    answers[Answer.SHOWS_BREAST] = shows_breast = rng.random() < 0.8
    if shows_breast:
        view = views[rng.integers(len(views))]
        picture, _ = scene(rng, view, (128, 128), loose=rng.random() < 0.7)
        answers[Answer.INVERTED] = sign < 0
        if rng.random() < 0.1:  # a breast larger than the detector
            top, rows, columns = rng.integers((0, 64, 32), (40, 100, 80))
            picture = picture[top : top + rows, :columns]
        elif sign > 0:
            answers[Answer.CHEST_WALL_LEFT] = wall_left = not (turn.transpose or turn.mirror_x)
            if wall_left:
                answers[Answer.HEAD_UP] = 0.5 if view.craniocaudal else not turn.mirror_y
    else:
        picture = breast_free(rng, (128, 128))
    return sign * turn.apply(channels(resized(picture, POSE_SHAPE))), answers
