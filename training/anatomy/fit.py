"""Trains the outline net, partly on its own guesses."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipeline.anatomy.inputs import OUTLINE_SHAPE, channels
from training.anatomy.artefacts import Rng
from training.anatomy.nets import OutlineNet
from training.anatomy.scenes import Framing, reshaped, scene
from training.anatomy.views import View, with_guesses
from training.layers import forward
from training.run import TrainingRun

BATCH = 8
RATE, ENCODER_RATE = 1.5e-3, 3e-4


@dataclass(frozen=True, kw_only=True)
class Round:
    steps: int
    guessed_share: float  # of the scenes, whose muscle is the net's own guess
    # Of the scenes, which are only reshaped. Where a label runs depends on how the image really looked.
    plain_share: float


def fit(name: str, net: OutlineNet, views: list[View], plan: Round, run: TrainingRun) -> None:
    views = [view for view in views if view.breast is not None or view.muscle is not None]
    steps, chances = run.scaled(plan.steps, at_least=30), _chances(views, plan)
    groups = [
        {"params": list(part.parameters()), "lr": ENCODER_RATE if label == "encoder" else RATE}
        for label, part in net.named_children()
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / 30, 1.5 * (1 - step / steps))
    )
    net.train()
    for _, rng in run.steps(name, steps, net, optimiser, schedule):
        optimiser.zero_grad()
        _loss(net, views, chances, plan.plain_share, rng).backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    net.eval()


def guess_masks(views: list[View], net: OutlineNet, run: TrainingRun) -> list[View]:
    with torch.no_grad():
        predict = lambda batch: forward(net, batch).numpy()  # noqa: E731
        return [with_guesses(view, predict) for view in run.track(views, "anatomy: guess missing masks")]


def _chances(views: list[View], plan: Round) -> np.ndarray:
    """Most of each batch has a labelled muscle; the rest are guessed muscles and craniocaudal views."""
    weights = np.zeros(len(views))
    kinds = np.array([0 if view.muscle_is_labelled else 2 if view.craniocaudal else 1 for view in views])
    for kind, share in enumerate((0.9 - plan.guessed_share, plan.guessed_share + 0.01, 0.1)):
        weights[kinds == kind] = share / max(20, (kinds == kind).sum())
    return weights / weights.sum()


def _loss(net: OutlineNet, views: list[View], chances: np.ndarray, plain_share: float, rng: Rng) -> Tensor:
    chosen = [views[index] for index in rng.choice(len(views), BATCH, p=chances)]
    framings = [list(Framing)[rng.choice(3, p=(0.15, 0.5, 0.35))] for _ in chosen]
    scenes = [
        (reshaped if rng.random() < plain_share else scene)(rng, view, OUTLINE_SHAPE, framing)
        for view, framing in zip(chosen, framings, strict=True)
    ]
    logits = forward(net, np.stack([channels(picture) for picture, _ in scenes]))
    logits = functional.interpolate(logits.contiguous(), OUTLINE_SHAPE, mode="bilinear")
    truth = torch.from_numpy(np.stack([masks.transpose(2, 0, 1) for _, masks in scenes])).contiguous()
    known = torch.tensor([(view.breast is not None, view.muscle is not None) for view in chosen])
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean((2, 3))
    found = logits.sigmoid()
    dice = (2 * (found * truth).sum((2, 3)) + 100) / ((found + truth).sum((2, 3)) + 100)
    return ((2 * entropy + 1 - dice) * known).mean()
