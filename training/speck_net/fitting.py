"""What the training of the speck net and the cluster net shares."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import nn

from training.optimiser import Optimiser
from training.precision import half_precision
from training.run import TrainingRun

LEAST_BOOST = 0.03


class Weighted(Protocol):
    @property
    def weights(self) -> np.ndarray: ...


E = TypeVar("E", bound=Weighted)


def convolution(inputs: int, outputs: int, size: int, stride: int, padding: int = 0) -> Any:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def forward(net: Any, *inputs: np.ndarray) -> Any:
    with half_precision():
        return net(*(torch.from_numpy(part.copy()) for part in inputs)).float()


def doubting_entropy(logits: Any, labels: Any, doubt: float) -> Any:
    """Cross-entropy, where a share `doubt` of the true positives is taken to be labelled 0.

    Real tissue holds specks and groups that nobody labelled. Forced to reject those, a net would learn
    to tell real ones from simulated ones.
    """
    entropy = nn.functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return entropy - (1 - labels) * nn.functional.softplus(logits + np.log(doubt))


def doubting_error(logits: Any, labels: Any, doubt: float) -> Any:
    """The size of the gradient of `doubting_entropy`."""
    return (logits.sigmoid() - labels - (1 - labels) * (logits + np.log(doubt)).sigmoid()).abs()


def mined_batches(
    name: str,
    optimiser: Optimiser,
    examples_of_round: Callable[[int], E],
    errors: Callable[[E, slice], Any],
    run: TrainingRun,
    *,
    rounds: int,
    batch: int,
) -> Iterator[tuple[E, np.ndarray, Any, np.random.Generator]]:
    """Yields each step's examples, the rows drawn from them, their shares of the loss, and a generator.

    After the first round, examples that the net gets wrong are drawn more often. Their shares shrink to
    match, so mining sharpens the gradient and does not bias the scores.
    """

    @torch.no_grad()
    def hardness(examples: E) -> np.ndarray:
        optimiser.net.eval()
        starts = range(0, len(examples.weights), batch)
        return torch.cat([errors(examples, slice(i, i + batch)) for i in starts]).numpy() + LEAST_BOOST

    for turn in range(rounds):
        examples = None  # made at the first step, so that a resumed run skips the finished rounds
        for _, rng in run.steps(f"{name}-round-{turn}", optimiser.steps // rounds, *optimiser.parts):
            if examples is None:
                examples = examples_of_round(turn)
                boost = np.ones(len(examples.weights))
                if turn:
                    boost = run.stage(f"{name}-hardness-{turn}", partial(hardness, examples))
                ladder = np.cumsum(examples.weights * boost, dtype=np.float64)
                optimiser.net.train()
            rows = np.searchsorted(ladder, rng.random(batch) * ladder[-1], side="right")
            shares = torch.from_numpy(1 / boost[rows]).float()
            yield examples, rows, shares / shares.sum(), rng
