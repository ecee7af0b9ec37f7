"""Trains the net that judges each site: one for each fold of the patients, and their average is shipped."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree
from torch import nn
from torch.nn import functional

from models.loader import Model
from pipeline.grid import ORIENTATIONS
from pipeline.speck_net.sites import (
    CONTEXT_PX,
    NEIGHBOURS,
    REACH_PX,
    find_sites,
    site_neighbours,
    site_pictures,
    site_settings,
)
from pipeline.speck_net.specks import Specks, find_specks
from training.run import TrainingRun, export_onnx
from training.speck_net.fitting import Optimiser, convolution, in_bfloat16, mined_batches
from training.speck_net.planting import visibility
from training.speck_net.scenes import Scene, Source, cut_grafts, make_scene

SCENES = 2150
SUBTLE_SCENES = 450
STEPS = 1650
REFINING_STEPS = 540
BATCH = 64
SHARP = 0.9  # the visibility above which an image shows about all that there is
LESION_WEIGHT = 0.3  # lesions are far rarer in life than in the scenes


@dataclass(frozen=True, kw_only=True)
class Examples:
    inputs: list[np.ndarray]  # pictures, neighbours and settings
    labels: np.ndarray
    weights: np.ndarray
    folds: np.ndarray

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(
            inputs=[np.concatenate(pair) for pair in zip(self.inputs, other.inputs, strict=True)],
            labels=np.append(self.labels, other.labels),
            weights=np.append(self.weights, other.weights),
            folds=np.append(self.folds, other.folds),
        )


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


class _Average(nn.Module):
    def __init__(self, nets: Sequence[SiteNet]) -> None:
        super().__init__()
        self.nets = nn.ModuleList(nets)

    def forward(self, pictures: Any, neighbours: Any, settings: Any) -> Any:
        return torch.stack([net(pictures, neighbours, settings) for net in self.nets]).mean((0, 2))


def export_average(nets: Sequence[SiteNet]) -> bytes:
    inputs = {
        "pictures": torch.zeros(2, 3, CONTEXT_PX, CONTEXT_PX, dtype=torch.int8),
        "neighbours": torch.zeros(2, NEIGHBOURS, 9),
        "settings": torch.zeros(2, 5),
    }
    return export_onnx(_Average(nets), inputs, free_axes=(0,))


def harvest_sites(
    sources: Sequence[Source], folds: Mapping[str, int], speck_net: Model, run: TrainingRun, *, subtle: bool
) -> Examples:
    """A real cluster is grafted only into patients of its own fold, so the net that leaves it out never sees it."""
    grafts = [(folds[s.label.patient], graft) for s in sources if s.clusters for graft in cut_grafts(s)]
    name, count = ("subtle", SUBTLE_SCENES) if subtle else ("cluster", SCENES)
    if subtle:  # a coarse image would not show them
        tissue = [source for source in sources if not source.clusters]
        sources = [source for source in tissue if visibility(source.spacing_mm) > SHARP] or tissue
    parts = []
    for index in run.track(range(run.scaled(count, len(sources))), f"{name} scenes"):
        rng, source = run.rng(f"{name}-scene", index), sources[index % len(sources)]
        fold = folds[source.label.patient]
        own = [graft for home, graft in grafts if home == fold]
        apart_mm, share = None if source.clusters else 28, 0.9 if subtle else 0.35
        scene = make_scene(source, rng, apart_mm=apart_mm, lesion_share=share, grafts=own, subtle=subtle)
        specks = find_specks(scene.field, speck_net)
        sites = find_sites(specks)
        labels, weights = _label(scene, specks, sites, subtle)
        if (kept := weights > 0).any():
            inputs = _inputs(scene, specks, sites[kept])
            parts.append((*inputs, labels[kept], weights[kept], np.full(kept.sum(), fold)))
    *inputs, labels, weights, homes = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Examples(inputs=inputs, labels=labels, weights=weights, folds=homes)


def train_site_net(examples: Examples, left_out: int, run: TrainingRun) -> SiteNet:
    name = f"cluster-net-{left_out}"
    run.seed_torch(name)
    net = SiteNet()
    _fit(name, Optimiser(net, run.scaled(STEPS), peak_rate=3e-3, decay=0.1), examples, left_out, run)
    return net


def refine_site_net(net: SiteNet, examples: Examples, left_out: int, run: TrainingRun) -> SiteNet:
    """A copy that has gone on learning, from examples that include the subtle lesions."""
    optimiser = Optimiser(deepcopy(net), run.scaled(REFINING_STEPS), peak_rate=2e-3, decay=0.1)
    _fit(f"refined-net-{left_out}", optimiser, examples, left_out, run)
    return optimiser.net


def _fit(name: str, optimiser: Optimiser, examples: Examples, left_out: int, run: TrainingRun) -> None:
    net = optimiser.net
    labels = torch.from_numpy(examples.labels)[:, None].expand(-1, 2)

    def errors(rows: slice) -> Any:
        logits = in_bfloat16(net, *(part[rows] for part in examples.inputs))
        return (logits.sigmoid() - labels[rows]).abs().mean(1)

    weights = examples.weights * (examples.folds != left_out)
    for rows, shares, rng in mined_batches(name, optimiser, weights, errors, BATCH, run):
        pictures, *others = (part[rows] for part in examples.inputs)
        logits = in_bfloat16(net, ORIENTATIONS[rng.integers(len(ORIENTATIONS))].apply(pictures), *others)
        losses = functional.binary_cross_entropy_with_logits(logits, labels[rows], reduction="none")
        optimiser.step(shares @ losses.mean(1))


def _inputs(scene: Scene, specks: Specks, sites: np.ndarray) -> list[np.ndarray]:
    x, y = scene.field.to_stored(specks.points).round().astype(int).T
    # A scene holds a dozen lesions, which must not make its breast look strewn.
    native = specks[scene.canvas.layer[y, x] < 1e-6]
    pictures = site_pictures(scene.field, specks, sites)
    return [pictures, site_neighbours(specks, sites), site_settings(scene.field, native, sites)]


def _label(scene: Scene, specks: Specks, sites: np.ndarray, subtle: bool) -> tuple[np.ndarray, np.ndarray]:
    """Whether each site is a lesion, and its weight: 0 where that is unclear."""
    labels = np.zeros(len(sites), np.float32)
    # Beside a labelled cluster there may be unlabelled ones.
    weights = np.full(len(sites), 0.0 if scene.real_clusters else 1.0)
    likely = specks.points[specks.fine & (specks.score > 0.3)]
    lesions = [_inside(likely, scene.field.from_stored(outline)) for outline in scene.real_clusters]
    lesions += [_matching(likely, scene.field.from_stored(places)) for places in scene.canvas.clusters]
    # A large lesion that shows under five specks is unclear in a sharp image; on coarse film they are its tip.
    seen = visibility(scene.canvas.resolution_mm)
    least = 5 if seen > SHARP and not subtle else 3
    weight = LESION_WEIGHT if subtle else LESION_WEIGHT / seen**6
    for points in lesions:
        counts = KDTree(points).query_ball_point(sites, REACH_PX, return_length=True)
        weights[(counts >= 2) & (labels == 0)] = 0
        if (hit := counts >= max(least, counts.max(initial=0) / 2)).any():
            labels[hit], weights[hit] = 1, weight / np.sqrt(hit.sum())
    return labels, weights


def _inside(points: np.ndarray, outline: np.ndarray) -> np.ndarray:
    polygon = outline.astype(np.float32)
    return points[
        np.array([cv2.pointPolygonTest(polygon, point, False) >= 0 for point in points.tolist()], bool)
    ]


def _matching(points: np.ndarray, planted: np.ndarray) -> np.ndarray:
    return points[KDTree(planted).query(points)[0] < 3]
