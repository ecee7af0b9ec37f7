"""Trains the net that judges and measures each bright peak, and the small one that screens peaks for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import nn
from torch.nn import functional

from pipeline.field import PITCH_MM
from pipeline.grid import ORIENTATIONS, Orientation
from pipeline.speck_net.specks import find_peaks, speck_patches
from training.optimiser import Optimiser
from training.run import TrainingRun, export_onnx
from training.speck_net.fitting import (
    convolution,
    doubting_entropy,
    doubting_error,
    forward,
    mined_batches,
)
from training.speck_net.scenes import Scene, Source, make_scene

ROUNDS = 8
SCENES = 410  # new ones for each round
STEPS = 32_000
BATCH = 256
SURELY_TISSUE = 5.2  # in a breast with calcifications, a peak of more contrast may be one of them
DOUBT = 0.03
PATCH_PX, GLANCE_PX = 49, 17  # what the speck net sees, and what its screen sees
LEAST_SCREEN_LOGIT = -4.0  # a peak under it keeps that logit, which is far below a speck's MIN_SCORE


@dataclass(frozen=True, kw_only=True)
class Peaks:
    patches: np.ndarray  # int8
    targets: np.ndarray
    weights: np.ndarray  # how many peaks each stands for


class SpeckNet(nn.Module):
    """One branch sees the body in full detail, and one sees the strands, edges and specks around it."""

    def __init__(self) -> None:
        super().__init__()
        self.body = _trunk((1, 32, 5, 1), (32, 32, 3, 2), (32, 48, 3, 1), (48, 64, 3, 1))
        self.around = _trunk((1, 32, 7, 3), (32, 48, 3, 2), (48, 64, 3, 1), (64, 64, 3, 1), (64, 64, 1, 1))
        self.head = nn.Sequential(
            *(nn.Linear(64 + 64 * 9, 192, bias=False), nn.BatchNorm1d(192), nn.ReLU()),
            *(nn.Linear(192, 96), nn.ReLU(), nn.Linear(96, 7)),
        )

    def forward(self, patches: Any) -> Any:
        return self.head(torch.cat([self.body(_middle(patches, 15)), self.around(patches)], 1))


class _Both(nn.Module):
    """The speck net's outputs, and then the screen's logit."""

    def __init__(self) -> None:
        super().__init__()
        self.speck_net = SpeckNet()
        glance = _trunk((1, 16, 5, 2), (16, 32, 3, 1), (32, 32, 3, 2))
        self.screen = nn.Sequential(glance, nn.Linear(32 * 4, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, patches: Any) -> Any:
        patches = patches.float() / 127
        return torch.cat([self.speck_net(patches), self.screen(_middle(patches, GLANCE_PX))], 1)


class _Screened(nn.Module):
    """What is shipped: the speck net, asked only about the peaks that the screen lets through."""

    def __init__(self, both: _Both) -> None:
        super().__init__()
        self.both = both

    def forward(self, patches: Any) -> Any:
        glanced = self.both.screen(_middle(patches, GLANCE_PX))
        rows = (glanced[:, 0] >= LEAST_SCREEN_LOGIT).nonzero()
        answers = self.both.speck_net(patches[rows[:, 0]])
        return glanced.expand(-1, 7).scatter(0, rows.expand(-1, 7), answers)


def train_speck_net(sources: Sequence[Source], run: TrainingRun) -> bytes:
    run.seed_torch("speck-net")
    net = _Both()
    optimiser = Optimiser(net, run.scaled(STEPS, at_least=10 * ROUNDS), peak_rate=4e-3, decay=0.03)

    def errors(peaks: Peaks, rows: slice) -> Any:
        labels = torch.from_numpy(peaks.targets[rows, 0])
        logits = forward(net, peaks.patches[rows])[:, 0]
        return doubting_error(logits, labels, DOUBT) + 0.1 * labels  # every speck has a size to teach

    harvest = partial(_harvest, sources, run)
    batches = mined_batches("speck-net", optimiser, harvest, errors, run, rounds=ROUNDS, batch=BATCH)
    for peaks, rows, shares, rng in batches:
        orientation = ORIENTATIONS[rng.integers(len(ORIENTATIONS))]
        outputs = forward(net, orientation.apply(peaks.patches[rows]))
        optimiser.step(_losses(outputs, torch.from_numpy(_turned(peaks.targets[rows], orientation))) @ shares)
    return export_onnx(_Screened(net), {"patches": torch.zeros(2, 1, PATCH_PX, PATCH_PX)}, free_axes=(0,))


def _trunk(*layers: tuple[int, int, int, int]) -> Any:
    return nn.Sequential(*(convolution(*layer) for layer in layers), nn.Flatten())


def _middle(patches: Any, side: int) -> Any:
    start = (PATCH_PX - side) // 2
    return patches[:, :, start : start + side, start : start + side]


def _harvest(sources: Sequence[Source], run: TrainingRun, turn: int) -> Peaks:
    parts, count = [], run.scaled(SCENES, 2)
    for index in run.track(range(turn * count, (turn + 1) * count), f"speck scenes {turn + 1} of {ROUNDS}"):
        rng, source = run.rng("speck-scene", index), sources[index % len(sources)]
        # Without many lone specks, the net would believe a speck only for its company.
        scene = make_scene(
            source, rng, apart_mm=18, lesion_share=0.55, strewn_share=0.7, subtle=rng.random() < 0.15
        )
        peaks = find_peaks(scene.field)
        targets = _targets(scene, peaks)
        contrast = scene.field.band[peaks[:, 1], peaks[:, 0]]
        x, y = scene.field.to_stored(peaks).round().astype(int).T
        known = source.label.is_clear | (scene.canvas.layer[y, x] > 0) | (contrast < SURELY_TISSUE)
        share = np.where(targets[:, 0] > 0, 1, np.exp(np.minimum(1.1 * (contrast - 4.4), 0)) * known)
        kept = rng.random(len(peaks)) < share
        patches = (127 * speck_patches(scene.field, peaks[kept], PATCH_PX)).round().astype(np.int8)
        parts.append((patches, targets[kept], 1 / share[kept]))
    patches, targets, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Peaks(patches=patches, targets=targets, weights=weights)


def _targets(scene: Scene, peaks: np.ndarray) -> np.ndarray:
    """Per peak, what `find_specks` reads from the net, with a label of 0 or 1 in the place of the logit."""
    bodies = scene.canvas.bodies
    if not bodies:
        return np.zeros((len(peaks), 7), np.float32)
    x, y, length, width, angle = np.array(
        [(b.x, b.y, b.length_mm, b.width_mm, b.angle_deg) for b in bodies]
    ).T
    centers, axes = (
        np.column_stack([x, y]),
        np.column_stack([np.cos(np.radians(angle)), np.sin(np.radians(angle))]),
    )
    axes = scene.field.from_stored(centers + axes) - scene.field.from_stored(centers)
    centers, angle = scene.field.from_stored(centers), np.arctan2(axes[:, 1], axes[:, 0])
    near = np.minimum(KDTree(centers).query(peaks, k=3)[1], len(bodies) - 1)
    offsets = centers[near] - peaks[:, None]
    turned = (offsets[..., 0] + 1j * offsets[..., 1]) * np.exp(-1j * angle[near]) * PITCH_MM
    reach = np.hypot(turned.real / (length[near] / 2 + 0.12), turned.imag / (width[near] / 2 + 0.12))
    best = np.arange(len(peaks)), reach.argmin(axis=1)
    elongation = np.log(length / width)
    shapes = [np.log(length), np.log(width), elongation * np.cos(2 * angle), elongation * np.sin(2 * angle)]
    return np.column_stack([reach[best] < 1, offsets[best], np.column_stack(shapes)[near[best]]]).astype(
        np.float32
    )


def _turned(targets: np.ndarray, orientation: Orientation) -> np.ndarray:
    turned = targets.copy()
    turned[:, 1:3] = orientation.move(targets[:, 1:3], (1, 1))
    turned[:, 5] *= -1 if orientation.transpose else 1
    turned[:, 6] *= -1 if orientation.mirror_x != orientation.mirror_y else 1
    return turned


def _losses(outputs: Any, targets: Any) -> Any:
    judged = doubting_entropy(outputs[:, [0, 7]], targets[:, [0, 0]], DOUBT).sum(1)
    misfit = functional.smooth_l1_loss(outputs[:, 1:7], targets[:, 1:], reduction="none", beta=0.2)
    return judged + targets[:, 0] * (misfit @ torch.tensor([0.15, 0.15, 0.4, 0.6, 0.2, 0.2]))
