"""Gathers the cluster net's examples: the sites in scenes, each with what it truly is."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import cv2
import numpy as np
from scipy.spatial import KDTree

from models.loader import Model
from pipeline.speck_net.sites import REACH_PX, find_sites, site_neighbours, site_pictures, site_settings
from pipeline.speck_net.specks import Specks, find_specks
from training.run import TrainingRun
from training.speck_net.planting import Graft, visibility
from training.speck_net.scenes import Scene, Source, cut_grafts, make_scene

SCENES_AN_IMAGE = 18
SUBTLE_SCENES_AN_IMAGE = 7
SHARP = 0.9  # the visibility above which an image shows about all that there is


class Kind(IntEnum):
    TISSUE = 0  # whatever the breast itself held
    LOOKALIKE = 1
    LESION = 2
    SUBTLE_LESION = 3


@dataclass(frozen=True, kw_only=True)
class Sites:
    inputs: list[np.ndarray]  # pictures, neighbours and settings
    kinds: np.ndarray
    shares: np.ndarray  # under 1 where one lesion has several sites

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            inputs=[np.concatenate(column) for column in zip(*(part.inputs for part in parts), strict=True)],
            kinds=np.concatenate([part.kinds for part in parts]),
            shares=np.concatenate([part.shares for part in parts]),
        )


def harvest_sites(sources: Sequence[Source], speck_net: Model, run: TrainingRun, name: str) -> list[Sites]:
    """Real clusters are grafted among these sources only, so a net that leaves them out never sees one."""
    grafts = [graft for source in sources if source.clusters for graft in cut_grafts(source)]
    plans = [(source, False) for source in sources] * run.scaled(SCENES_AN_IMAGE)
    # A coarse image would not show a subtle lesion.
    sharp = [source for source in sources if visibility(source.spacing_mm) > SHARP and not source.clusters]
    plans += [(source, True) for source in sharp] * run.scaled(SUBTLE_SCENES_AN_IMAGE)
    parts = []
    for index, (source, subtle) in enumerate(run.track(plans, name)):
        scene = _scene(source, grafts, subtle, run.rng(name, index))
        specks = find_specks(scene.field, speck_net)
        sites = find_sites(specks)
        kinds, shares = _label(scene, specks, sites, subtle)
        if (kept := shares > 0).any():
            inputs = _inputs(scene, specks, sites[kept])
            parts.append(Sites(inputs=inputs, kinds=kinds[kept], shares=shares[kept]))
    return [Sites.joined(parts)] if parts else []


def _scene(source: Source, grafts: Sequence[Graft], subtle: bool, rng: np.random.Generator) -> Scene:
    return make_scene(
        source,
        rng,
        apart_mm=None if source.clusters else 28,
        lesion_share=0.9 if subtle else 0.45,
        strewn_share=0.2,
        grafts=grafts,
        subtle=subtle,
    )


def _inputs(scene: Scene, specks: Specks, sites: np.ndarray) -> list[np.ndarray]:
    # A scene holds a dozen lesions, which must not make its breast look strewn.
    native = specks[~_planted(scene, specks.points)]
    pictures = site_pictures(scene.field, specks, sites)
    return [pictures, site_neighbours(specks, sites), site_settings(scene.field, native, sites)]


def _planted(scene: Scene, points: np.ndarray) -> np.ndarray:
    x, y = scene.field.to_stored(points).round().astype(int).T
    return scene.canvas.layer[y, x] >= 1e-6


def _label(scene: Scene, specks: Specks, sites: np.ndarray, subtle: bool) -> tuple[np.ndarray, np.ndarray]:
    """The kind of each site, and its share: 0 where the kind is unclear."""
    likely = specks.points[specks.fine & (specks.score > 0.3)]
    kinds = np.where(_counts(likely[_planted(scene, likely)], sites) >= 2, Kind.LOOKALIKE, Kind.TISSUE)
    # Beside a labelled cluster there may be unlabelled ones.
    shares = np.full(len(sites), 0.0 if scene.real_clusters else 1.0)
    lesions = [_inside(likely, scene.field.from_stored(outline)) for outline in scene.real_clusters]
    lesions += [_matching(likely, scene.field.from_stored(places)) for places in scene.canvas.clusters]
    # A large lesion that shows under four specks is unclear in a sharp image; on coarse film they are its tip.
    least = 4 if visibility(scene.canvas.resolution_mm) > SHARP and not subtle else 3
    for points in lesions:
        counts = _counts(points, sites)
        shares[(counts >= 2) & (kinds < Kind.LESION)] = 0
        if (hit := counts >= max(least, counts.max(initial=0) / 2)).any():
            kinds[hit], shares[hit] = Kind.SUBTLE_LESION if subtle else Kind.LESION, 1 / np.sqrt(hit.sum())
    return kinds, shares


def _counts(points: np.ndarray, sites: np.ndarray) -> np.ndarray:
    return KDTree(points).query_ball_point(sites, REACH_PX, return_length=True)


def _inside(points: np.ndarray, outline: np.ndarray) -> np.ndarray:
    polygon = outline.astype(np.float32)
    return points[
        np.array([cv2.pointPolygonTest(polygon, point, False) >= 0 for point in points.tolist()], bool)
    ]


def _matching(points: np.ndarray, planted: np.ndarray) -> np.ndarray:
    return points[KDTree(planted).query(points)[0] < 3]
