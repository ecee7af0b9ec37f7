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
from training.anatomy.artefacts import Rng, as_scanned_film, breast_free
from training.anatomy.nets import OutlineNet, PoseNet
from training.anatomy.scenes import Framing, scene
from training.anatomy.views import View, drawn_view, with_guesses
from training.run import TrainingRun

OUTLINE_BATCH, POSE_BATCH = 8, 32
_POSE_SCENE = (128, 128)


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
    """Most of each batch has a labelled muscle; the rest are guessed muscles and craniocaudal views."""
    usable = [view for view in views if view.breast is not None or view.muscle is not None]
    weights = np.zeros(len(usable))
    kinds = np.array([0 if view.muscle_is_labelled else 2 if view.craniocaudal else 1 for view in usable])
    for kind, share in enumerate((0.62, 0.28, 0.1)):
        weights[kinds == kind] = share / max(20, (kinds == kind).sum())
    return partial(_outline_loss, net, usable, weights / weights.sum())


def _outline_loss(net: OutlineNet, views: list[View], chances: np.ndarray, rng: Rng) -> Tensor:
    chosen = [views[index] for index in rng.choice(len(views), OUTLINE_BATCH, p=chances)]
    framings = [list(Framing)[rng.choice(3, p=(0.15, 0.5, 0.35))] for _ in chosen]
    scenes = [
        scene(rng, view, OUTLINE_SHAPE, framing) for view, framing in zip(chosen, framings, strict=True)
    ]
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
    sign = 1 if rng.random() < 0.6 else -1
    answers[Answer.SHOWS_BREAST] = shows_breast = rng.random() < 0.75
    if not shows_breast:
        return turn.apply(channels(sign * resized(breast_free(rng, _POSE_SCENE), POSE_SHAPE))), answers
    view = views[rng.integers(len(views))] if rng.random() < 0.94 else drawn_view(rng)
    picture, masks = scene(rng, view, _POSE_SCENE, Framing.WHOLE if rng.random() < 0.7 else Framing.BREAST)
    if rng.random() < 0.2:
        picture = as_scanned_film(rng, picture, masks)
    answers[Answer.INVERTED] = sign < 0
    if rng.random() < 0.15:  # a breast larger than the detector
        top, rows, columns = rng.integers((0, 50, 28), (50, 100, 80))
        picture = picture[top : top + rows, :columns]
    else:
        if rng.random() < 0.15:
            picture = _far_smaller(rng, picture)
        if sign > 0:
            answers[Answer.CHEST_WALL_LEFT] = wall_left = not (turn.transpose or turn.mirror_x)
            if wall_left:
                answers[Answer.HEAD_UP] = 0.5 if view.craniocaudal else not turn.mirror_y
                answers[Answer.OBLIQUE] = 1 if view.oblique else 0 if view.craniocaudal else np.nan
    return turn.apply(channels(sign * resized(picture, POSE_SHAPE))), answers


def _far_smaller(rng: Rng, picture: np.ndarray) -> np.ndarray:
    """A small breast on a large detector."""
    rows, columns = (rng.uniform(0.3, 2) * np.array(picture.shape)).astype(int)
    above = int(rng.choice([0, rng.integers(rows)]))
    air = np.percentile(picture[:, -len(picture) // 4 :], 40)
    return np.pad(picture, ((above, rows - above), (0, columns)), constant_values=air)
