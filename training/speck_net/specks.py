"""Trains the net that judges and measures each bright peak."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import nn
from torch.nn import functional

from pipeline.field import PITCH_MM
from pipeline.grid import ORIENTATIONS, Orientation
from pipeline.speck_net.specks import PATCH_PX, find_peaks, speck_patches
from training.run import TrainingRun, export_onnx
from training.speck_net.fitting import Optimiser, convolution, in_bfloat16, mined_batches
from training.speck_net.scenes import Scene, Source, make_scene

SCENES = 1230
STEPS = 13_500
BATCH = 256
SURELY_TISSUE = 5.2  # in a breast with calcifications, a peak of more contrast may be one of them


def train_speck_net(sources: Sequence[Source], run: TrainingRun) -> bytes:
    patches, targets, weights = run.stage("speck-patches", lambda: _harvest(sources, run))
    run.seed_torch("speck-net")
    net = _build()
    optimiser = Optimiser(net, run.scaled(STEPS), peak_rate=4e-3)

    def errors(rows: slice) -> Any:
        labels = torch.from_numpy(targets[rows, 0])
        scores = in_bfloat16(net, patches[rows] / np.float32(127))[:, 0].sigmoid()
        return (scores - labels).abs() + 0.2 * labels  # every speck stays worth drawing, to learn its size

    for rows, shares, rng in mined_batches("speck-net", optimiser, weights, errors, BATCH, run):
        orientation = ORIENTATIONS[rng.integers(len(ORIENTATIONS))]
        outputs = in_bfloat16(net, orientation.apply(patches[rows]) / np.float32(127))
        optimiser.step(_losses(outputs, torch.from_numpy(_turned(targets[rows], orientation))) @ shares)
    return export_onnx(net, {"patches": torch.zeros(2, 1, PATCH_PX, PATCH_PX)}, free_axes=(0,))


def _build() -> Any:
    trunk = [
        convolution(1, 32, 5, 2),
        convolution(32, 32, 3, 2),
        *(convolution(inputs, 48, 3, 1) for inputs in (32, 48)),
    ]
    return nn.Sequential(*trunk, nn.Flatten(), nn.Linear(48 * 9, 96), nn.ReLU(), nn.Linear(96, 7))


def _harvest(sources: Sequence[Source], run: TrainingRun) -> list[np.ndarray]:
    """Patches, their targets, and how many peaks each stands for."""
    parts = []
    for index in run.track(range(run.scaled(SCENES, 2)), "speck scenes"):
        rng, source = run.rng("speck-scene", index), sources[index % len(sources)]
        scene = make_scene(source, rng, apart_mm=16, lesion_share=0.6)
        peaks = find_peaks(scene.field)
        targets = _targets(scene, peaks)
        contrast = scene.field.band[peaks[:, 1], peaks[:, 0]]
        x, y = scene.field.to_stored(peaks).round().astype(int).T
        known = source.label.is_clear | (scene.canvas.layer[y, x] > 0) | (contrast < SURELY_TISSUE)
        share = np.where(targets[:, 0] > 0, 1, np.exp(np.minimum(1.3 * (contrast - 4.8), 0)) * known)
        kept = rng.random(len(peaks)) < share
        patches = (127 * speck_patches(scene.field, peaks[kept])).round().astype(np.int8)
        parts.append((patches, targets[kept], 1 / share[kept]))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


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
    judged = functional.binary_cross_entropy_with_logits(outputs[:, 0], targets[:, 0], reduction="none")
    misfit = functional.smooth_l1_loss(outputs[:, 1:], targets[:, 1:], reduction="none", beta=0.2)
    return judged + targets[:, 0] * (misfit @ torch.tensor([0.15, 0.15, 0.4, 0.6, 0.2, 0.2]))
