"""Measures the other readings of each paper on the training split, changing one choice at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree

from benchmarks.figures import heading, row
from node.batch.evaluate.labels import LabelledImage
from pipeline.bodies import Bodies
from pipeline.clustering import MIN_SPECKS
from pipeline.cnn_wavelet import variant as cnn_wavelet
from pipeline.cnn_wavelet.anatomy import segment
from pipeline.cnn_wavelet.specks import find_specks
from pipeline.cnn_wavelet.tiles import STRIDE_PX, tile_centers
from pipeline.contourlet_asvm import enhance as contourlet
from pipeline.contourlet_asvm.candidates import find_candidates
from pipeline.field import Field, make_field
from pipeline.scoring import overlap
from training.contourlet_asvm.samples import MATCH_PX
from training.run import TrainingRun
from training.sowing import sow

Change = dict[str, Any]
ANATOMY: list[Change] = [
    {},
    {"breast_threshold": "otsu"},
    {"breast_threshold": "tenth"},
    {"frame_cuts_tissue": True},
    {"fixed_seed": True},
    {"snap_to_edge": False},
    {"stop_by": "uniformity", "snap_to_edge": False},
]
WAVELET: list[Change] = [
    {},
    {"approximation_is": "signal"},
    {"otsu_over": "tile"},
    {"i_min_reads": "image"},
    {"i_min_reads": "tile"},
]
CONTOURLET: list[Change] = [
    {},
    {"median_of": "values"},
    {"dots_go_by": "opening"},
    {"dots_go_by": "nothing"},
    {"noise_medians": 0},
    {"noise_medians": 2},
    {"classes_of": "grey"},
    {"classes": 4},
    {"classes": 8},
]


@dataclass(frozen=True)
class _Scene:
    field: Field
    clusters: list[np.ndarray]  # the specks of simulated ones, or the polygons of labelled ones


def print_readings(images: list[LabelledImage], run: TrainingRun) -> None:
    _print_anatomy([image for image in images if image.pectoral or image.breast])
    sown = [
        _scene(image, run.rng("readings", i))
        for i, image in enumerate(images)
        if image.is_clear and i % 8 == 0
    ]
    labelled = [_scene(image, None) for image in images if image.clusters]
    for name, changes, find in (
        ("cnn-wavelet", WAVELET, _wavelet),
        ("contourlet-asvm", CONTOURLET, _contourlet),
    ):
        heading(
            f"`{name}`", "Simulated specks kept", "Other objects an image", "Labelled clusters with 3 or more"
        )
        for change in changes:
            _print_specks(_title(change), partial(find, change), sown, labelled)


def _print_anatomy(images: list[LabelledImage]) -> None:
    heading("`cnn-wavelet`", "Breast Dice", "Pectoral Dice", "Pectoral false positive", "false negative")
    loaded = [(image, image.load()) for image in images]
    for change in ANATOMY:
        breasts, muscles = [], []
        for image, mammogram in loaded:
            found = segment(
                mammogram, oblique=bool(image.pectoral), variant=replace(cnn_wavelet.SHIPPED, **change)
            )
            breasts += [overlap(found.breast, image.breast, mammogram.pixels.shape)] if image.breast else []
            muscles += (
                [overlap(found.pectoral, image.pectoral, mammogram.pixels.shape)] if image.pectoral else []
            )
        dice = (f"{np.mean([each.dice for each in part]):.3f}" for part in (breasts, muscles))
        areas = np.mean([(each.false_positive, each.false_negative) for each in muscles], axis=0)
        row(_title(change), *dice, *(f"{100 * area:.1f} %" for area in areas))


def _scene(image: LabelledImage, rng: np.random.Generator | None) -> _Scene:
    mammogram = image.load()
    anatomy = segment(mammogram, oblique=False)
    clusters: Iterable[Any] = image.clusters
    if rng:
        mammogram, clusters = sow(mammogram, anatomy, rng, most=8)
    field = make_field(mammogram, anatomy)
    return _Scene(field, [field.from_stored(np.array(points)) for points in clusters])


def _wavelet(change: Change, scene: _Scene) -> Bodies:
    """In the tiles that a faultless CNN would keep."""
    centers = tile_centers(scene.field.breast)
    wanted = np.vstack([*scene.clusters, *(points.mean(axis=0) for points in scene.clusters)])
    kept = centers[KDTree(wanted).query(centers, p=np.inf)[0] < STRIDE_PX]
    return find_specks(scene.field, kept, variant=replace(cnn_wavelet.SHIPPED, **change))


def _contourlet(change: Change, scene: _Scene) -> Bodies:
    return find_candidates(scene.field, variant=replace(contourlet.SHIPPED, **change)).bodies


def _print_specks(
    title: str, find: Callable[[_Scene], Bodies], sown: list[_Scene], labelled: list[_Scene]
) -> None:
    kept, others, enough = [], [], []
    for scene in sown:
        specks, points = np.vstack(scene.clusters), find(scene).points
        kept += (KDTree(points).query(specks)[0] < MATCH_PX).tolist()
        others.append((KDTree(specks).query(points)[0] >= MATCH_PX).sum())
    for scene in labelled:
        found = find(scene).points.tolist()
        for polygon in (polygon.astype(np.float32) for polygon in scene.clusters):
            enough.append(
                sum(cv2.pointPolygonTest(polygon, point, False) >= 0 for point in found) >= MIN_SPECKS
            )
    row(title, f"{100 * np.mean(kept):.0f} %", f"{np.mean(others):.0f}", f"{sum(enough)} / {len(enough)}")


def _title(change: Change) -> str:
    return ", ".join(f"`{name}={value}`" for name, value in change.items()) or "as shipped"
