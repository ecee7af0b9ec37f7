"""Gathers the cluster net's examples: the sites in scenes, each with what it truly is."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from models.loader import Model
from pipeline.speck_net.relief import PITCH_MM
from pipeline.speck_net.sites import Sites, find_sites, strewn_around
from pipeline.speck_net.specks import Specks, find_specks
from training.run import TrainingRun
from training.speck_net.scenes import Recipe, Scene, make_scene
from training.speck_net.sources import Material, Source
from training.speck_net.speck_targets import UNKNOWN

SCENES_AN_IMAGE, SCENES_A_COARSE_IMAGE = 7, 2
RECIPE = Recipe(
    apart_mm=29,
    crop_shares={"lesion": 0.3, "benign": 0.07, "control": 0.2},
    lesion_share=0.26,
    strewn_share=0.12,
    adenosis_share=0.05,
    marker_share=0.1,
)
BAG = 3  # a lesion is judged by the best of this many of its sites
ON_MM, BESIDE_MM, SAME_SPECK_MM = 2.0, 6.5, 0.3


class Kind(IntEnum):
    TISSUE = 0  # whatever the breast itself held
    COARSE_TISSUE = 1  # the same, in an image coarser than any modality's
    PLANTED_BENIGN = 2
    HARMLESS_CROP = 3  # benign, or a control
    SIMULATED_LESION = 4
    REAL_LESION = 5


@dataclass(frozen=True, kw_only=True)
class Examples:
    """One row for each site."""

    pictures: np.ndarray
    features: np.ndarray
    present: np.ndarray
    strewn: np.ndarray
    members: np.ndarray  # 1 for each neighbour that is a speck of the lesion, 0 if not, or UNKNOWN
    kinds: np.ndarray
    leads: (
        np.ndarray
    )  # whether it is the first of a lesion's sites, which follow each other, or is of no lesion

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(**{column.name: getattr(self, column.name)[rows] for column in fields(self)})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(**{c.name: np.concatenate([getattr(part, c.name) for part in parts]) for c in fields(cls)})

    @property
    def inputs(self) -> tuple[np.ndarray, ...]:
        return self.pictures, self.features, self.present, self.strewn

    @property
    def has_both_kinds(self) -> bool:
        return 0 < int(np.count_nonzero(self.kinds >= Kind.SIMULATED_LESION)) < len(self.kinds)

    @property
    def bags(self) -> np.ndarray:
        """(n, BAG): the rows of each lesion's sites, or of one other site, with the last repeated."""
        starts = np.flatnonzero(self.leads)
        return np.minimum(
            starts[:, None] + np.arange(BAG), np.append(starts[1:], len(self.leads))[:, None] - 1
        )


def harvest_sites(material: Material, speck_net: Model, run: TrainingRun, name: str) -> list[Examples]:
    """Scenes of this material alone, so that a net that leaves its patients out has seen nothing of theirs."""
    plans = [
        source
        for source in material.sources
        if source.label.is_clear or source.label.is_benign  # any other may hold a lesion that nobody labelled
        for _ in range(run.scaled(SCENES_AN_IMAGE if source.is_modern else SCENES_A_COARSE_IMAGE))
    ]
    parts = []
    for index, source in enumerate(run.track(plans, name)):
        scene = make_scene(source, material.stock, RECIPE, run.rng(name, index))
        specks, answers = find_specks(scene.relief, speck_net)
        parts.append(_labelled(scene, source, specks, find_sites(scene.relief, specks, answers)))
    return [Examples.joined(parts)] if parts else []


@dataclass(frozen=True, kw_only=True)
class _Lesion:
    kind: Kind
    sites: np.ndarray  # the rows of those that are on it, strongest first
    beside: np.ndarray  # which sites see so much of it that they are neither it nor something else
    specks: np.ndarray  # which are its own


def _labelled(scene: Scene, source: Source, specks: Specks, sites: Sites) -> Examples:
    x, y = scene.relief.to_stored(sites.centers).round().astype(int).T
    tissue = Kind.TISSUE if source.is_modern else Kind.COARSE_TISSUE
    kinds = np.where(scene.canvas.layer[y, x] != 0, Kind.PLANTED_BENIGN, tissue)
    lesions = [
        _simulated(scene.relief.from_stored(places), specks, sites)
        for places in scene.canvas.clusters
        if len(places) > 1
    ]
    for crop, corners in scene.canvas.grafts:
        box = scene.relief.from_stored(corners[[0, 2]])
        away_mm = _outside_mm(box, sites.centers)
        kinds[away_mm < 0] = Kind.HARMLESS_CROP
        if crop.kind == "lesion":
            on, own = np.flatnonzero(away_mm < 0), _outside_mm(box, specks.points) < 0
            lesions.append(_Lesion(kind=Kind.REAL_LESION, sites=on, beside=away_mm < BESIDE_MM, specks=own))

    # A scene holds half a dozen lesions, which must not make its breast look strewn.
    native = ~np.any([np.zeros(len(specks.score), bool), *(lesion.specks for lesion in lesions)], axis=0)
    pictures, features, present, _ = sites.inputs
    everything = Examples(
        pictures=pictures,
        features=features,
        present=present,
        strewn=strewn_around(specks[native], sites.centers),
        members=np.full(sites.neighbours.shape, UNKNOWN, np.int8),
        kinds=kinds,
        leads=np.ones(len(kinds), bool),
    )
    parts = [
        everything[~np.any([np.zeros(len(kinds), bool), *(lesion.beside for lesion in lesions)], axis=0)]
    ]
    for lesion in lesions:
        rows = lesion.sites[:BAG]
        neighbours = sites.neighbours[rows]
        known = (neighbours >= 0) & (lesion.kind == Kind.SIMULATED_LESION)
        parts.append(
            replace(
                everything[rows],
                strewn=strewn_around(specks[native | lesion.specks], sites.centers[rows]),
                members=np.where(known, lesion.specks[neighbours], UNKNOWN).astype(np.int8),
                kinds=np.full(len(rows), lesion.kind),
                leads=np.arange(len(rows)) == 0,
            )
        )
    return Examples.joined(parts)


def _simulated(places: np.ndarray, specks: Specks, sites: Sites) -> _Lesion:
    tree = KDTree(places * PITCH_MM)
    away_mm = tree.query(sites.centers * PITCH_MM, k=2)[0].mean(axis=1)
    return _Lesion(
        kind=Kind.SIMULATED_LESION,
        sites=np.flatnonzero(away_mm < ON_MM),
        beside=away_mm < BESIDE_MM,
        specks=tree.query(specks.points * PITCH_MM)[0] < SAME_SPECK_MM,
    )


def _outside_mm(box: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Negative inside."""
    return np.maximum(box[0] - points, points - box[1]).max(axis=1) * PITCH_MM
