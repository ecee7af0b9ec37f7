"""Trains the net that judges each site: one for each fold of the patients, and their average is shipped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from pipeline.grid import ORIENTATIONS
from pipeline.speck_net.sites import CONTEXT_PX, NEIGHBOURS
from training.optimiser import Optimiser
from training.run import TrainingRun, export_onnx
from training.speck_net.fitting import (
    convolution,
    doubting_entropy,
    doubting_error,
    forward,
    mined_batches,
)
from training.speck_net.sites import Kind, Sites

ROUNDS = 4
STEPS = 4400
BATCH = 64
DOUBT = 0.01
# All that is planted is far rarer in life than in the scenes.
WEIGHTS = {Kind.TISSUE: 1.0, Kind.LOOKALIKE: 0.5, Kind.LESION: 0.07, Kind.SUBTLE_LESION: 0.2}
GLAND_BLOCKS = 10  # nearer than this to the skin, in blocks of about a millimetre, lesions grow rare
SATELLITES = 0.3  # a breast with a real lesion tends to be more strewn than the one that it is planted in
COUNT_SHARE = 0.3
UNSHARP_BONUS = 3.5
# The sharpness of `site_settings`: digital images lie above the first, and 0.2 mm film about the second.
SHARP, UNSHARP = -0.35, -0.7


@dataclass(frozen=True, kw_only=True)
class _Examples:
    inputs: list[np.ndarray]
    labels: Any
    weights: np.ndarray


class SiteNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [(3, 16, 2), (16, 32, 2), (32, 48, 2), (48, 64, 2), (64, 64, 1)]
        self.picture = nn.Sequential(*(convolution(a, b, 3, stride, padding=1) for a, b, stride in widths))
        self.summary = nn.Sequential(nn.Dropout(0.3), nn.Linear(128, 16), nn.ReLU())
        self.speck = nn.Sequential(nn.Linear(9, 48), nn.ReLU(), nn.Linear(48, 32), nn.ReLU())
        self.verdict = nn.Sequential(nn.Linear(16 + 64 + 5, 64), nn.ReLU(), nn.Linear(64, 1))
        self.blind_verdict = nn.Sequential(nn.Linear(64 + 5, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, pictures: Any, neighbours: Any, settings: Any) -> Any:
        """Two logits: with the picture, and from the specks alone, which depend less on the simulation."""
        maps = self.picture(pictures.float() / 64)
        seen = self.summary(torch.cat([maps[:, :, 2:5, 2:5].mean((2, 3)), maps.mean((2, 3))], 1))
        specks = self.speck(neighbours) * neighbours[:, :, :1]
        known = torch.cat([specks.sum(1).log1p(), specks.amax(1), settings], 1)
        return torch.cat([self.verdict(torch.cat([seen, known], 1)), self.blind_verdict(known)], 1)


class _Shipped(nn.Module):
    """The nets' mean verdict, steadied by a plain count of the specks.

    A net may distrust a real lesion that is unlike every simulated one; the count never does.
    """

    def __init__(self, nets: Sequence[SiteNet]) -> None:
        super().__init__()
        self.nets = nn.ModuleList(nets)

    def forward(self, pictures: Any, neighbours: Any, settings: Any) -> Any:
        learned = torch.stack([net(pictures, neighbours, settings) for net in self.nets]).mean((0, 2))
        score, coarse, away = neighbours[:, :, 1], neighbours[:, :, 6], neighbours[:, :, 8]
        count = (score**2 * (1 - coarse) * torch.exp(-((away / 1.8) ** 4))).sum(1)
        counted = 5 * (count + 1e-3).log() - 7  # even odds at four sure specks
        # An unsharp image shows only the brightest specks of a lesion, so fewer count for more.
        unsharp = ((SHARP - settings[:, 0]) / (SHARP - UNSHARP)).clamp(0, 1)
        return (1 - COUNT_SHARE) * learned + COUNT_SHARE * counted + UNSHARP_BONUS * unsharp


def export_site_nets(nets: Sequence[SiteNet]) -> bytes:
    inputs = {
        "pictures": torch.zeros(2, 3, CONTEXT_PX, CONTEXT_PX, dtype=torch.int8),
        "neighbours": torch.zeros(2, NEIGHBOURS, 9),
        "settings": torch.zeros(2, 5),
    }
    return export_onnx(_Shipped(nets), inputs, free_axes=(0,))


def train_site_net(sites: Sites, run: TrainingRun, name: str) -> SiteNet:
    run.seed_torch(name)
    net = SiteNet()
    optimiser = Optimiser(net, run.scaled(STEPS, at_least=10 * ROUNDS), peak_rate=3e-3, decay=0.1)
    examples = _examples(sites, run.rng(name))

    def errors(examples: _Examples, rows: slice) -> Any:
        logits = forward(net, *(part[rows] for part in examples.inputs))
        return doubting_error(logits, examples.labels[rows], DOUBT).mean(1)

    batches = mined_batches(name, optimiser, lambda _: examples, errors, run, rounds=ROUNDS, batch=BATCH)
    for _, rows, shares, rng in batches:
        pictures, *others = (part[rows] for part in examples.inputs)
        logits = forward(net, ORIENTATIONS[rng.integers(len(ORIENTATIONS))].apply(pictures), *others)
        optimiser.step(shares @ doubting_entropy(logits, examples.labels[rows], DOUBT).mean(1))
    return net


def _examples(sites: Sites, rng: np.random.Generator) -> _Examples:
    pictures, neighbours, settings = sites.inputs
    lesions = sites.kinds >= Kind.LESION
    weights = sites.shares * np.array([WEIGHTS[kind] for kind in Kind])[sites.kinds]
    depths = np.expm1(settings[lesions, 1] + 2)
    weights[lesions] *= np.clip(depths / GLAND_BLOCKS, 0.1, 1) ** 3
    settings = settings.copy()
    settings[lesions, 2:4] += SATELLITES * rng.random((lesions.sum(), 1))
    labels = torch.from_numpy(lesions).float()[:, None].expand(-1, 2)
    return _Examples(inputs=[pictures, neighbours, settings], labels=labels, weights=weights)
