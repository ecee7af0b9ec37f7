"""What the training of both nets shares."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from training.run import TrainingRun

ROUNDS = 3


class Optimiser:
    """AdamW on a one-cycle schedule."""

    def __init__(self, net: Any, steps: int, *, peak_rate: float, decay: float = 0.02) -> None:
        self.net, self.steps = net.to(memory_format=torch.channels_last), steps
        self._adam = torch.optim.AdamW(net.parameters(), weight_decay=decay, fused=True)
        self._schedule = torch.optim.lr_scheduler.OneCycleLR(self._adam, peak_rate, steps + 20, pct_start=0.1)
        self.parts = (net, self._adam, self._schedule)

    def step(self, loss: Any) -> None:
        self._adam.zero_grad()
        loss.backward()
        self._adam.step()
        self._schedule.step()


def convolution(inputs: int, outputs: int, size: int, stride: int, padding: int = 0) -> Any:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def in_bfloat16(net: Any, *inputs: np.ndarray) -> Any:
    """The net's float32 output, computed at half the precision, which is faster."""
    with torch.autocast("cpu", torch.bfloat16):
        return net(*(torch.from_numpy(part.copy()) for part in inputs)).float()


def mined_batches(
    name: str,
    optimiser: Optimiser,
    weights: np.ndarray,
    errors: Callable[[slice], Any],
    batch: int,
    run: TrainingRun,
) -> Iterator[tuple[np.ndarray, Any, np.random.Generator]]:
    """Yields the rows of each step's examples, their shares of the loss, and the step's generator.

    After the first round, examples that the net gets wrong are drawn more often. Their shares shrink to
    match, so mining sharpens the gradient and does not bias the scores.
    """

    @torch.no_grad()
    def hardness() -> np.ndarray:
        optimiser.net.eval()
        return torch.cat([errors(slice(i, i + batch)) for i in range(0, len(weights), batch)]).numpy() + 0.05

    for turn in range(ROUNDS):
        boost = run.stage(f"{name}-hardness-{turn}", hardness) if turn else np.ones(len(weights))
        ladder = np.cumsum(weights * boost, dtype=np.float64)
        optimiser.net.train()
        for _, rng in run.steps(f"{name}-round-{turn}", max(optimiser.steps // ROUNDS, 1), *optimiser.parts):
            rows = np.searchsorted(ladder, rng.random(batch) * ladder[-1], side="right")
            shares = torch.from_numpy(1 / boost[rows]).float()
            yield rows, shares / shares.sum(), rng
