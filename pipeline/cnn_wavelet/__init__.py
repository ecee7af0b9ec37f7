"""The method of Hernández Gómez, Echeverry-Correa and Orozco Gutiérrez, doi:10.4258/hir.2021.27.3.222.

A CNN keeps the tiles that hold calcifications, and a top-hat, a wavelet and size rules locate them.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.special import expit

from models.loader import Model
from pipeline.anatomy import Anatomy, find_anatomy
from pipeline.bodies import Bodies, worth_showing
from pipeline.clustering import REACH_MM, group_points, local_evidence, make_cluster
from pipeline.cnn_wavelet.anatomy import segment
from pipeline.cnn_wavelet.specks import I_MIN, find_specks
from pipeline.cnn_wavelet.tiles import STRIDE_PX, odds_around, tile_centers, tile_odds
from pipeline.cutout import BLOCK_PX
from pipeline.field import PITCH_MM, Field, make_field
from pipeline.outlines import fill_outline
from pipeline.records import Findings, Mammogram, ShowStage

MODELS = ("anatomy", "cnn-wavelet")
MOST_RESCORED = 40  # clusters that the CNN looks at again, centred; the rest keep their best tile's odds


def analyze(
    mammogram: Mammogram,
    models: Mapping[str, Model],
    show_stage: ShowStage | None = None,
    anatomy: Anatomy | None = None,
) -> Findings:
    net = models["cnn-wavelet"]
    anatomy = anatomy or find_anatomy(mammogram, models["anatomy"])
    if not mammogram.partial:  # the paper knows only whole breasts
        anatomy = segment(mammogram, oblique=_is_oblique(mammogram, anatomy), show_stage=show_stage)
    field = make_field(mammogram, anatomy)
    searched = _searched(field, anatomy)
    centers = tile_centers(searched)
    odds = tile_odds(field, centers, net)
    kept = centers[odds >= net.parameters["least_tile_odds"]]
    if show_stage:
        show_stage("tiles-kept", _picture_of(field, kept))
    bodies = find_specks(field, kept, show_stage).within(field, searched)
    own_odds = odds[KDTree(centers).query(bodies.points)[1]]
    calcifications = bodies.calcifications(field, _brightness(bodies) * _score(own_odds))
    clusters = [
        make_cluster(
            [calcifications[row] for row in group], score, mammogram.spacing_mm, mammogram.pixels.shape
        )
        for group, score in _scored_groups(field, bodies, own_odds, net)
    ]
    return Findings(
        breast=anatomy.breast,
        pectoral=anatomy.pectoral,
        calcifications=worth_showing(calcifications, clusters, net),
        clusters=tuple(clusters),
    )


def _is_oblique(mammogram: Mammogram, shared: Anatomy) -> bool:
    """The paper takes the view as known. The shared anatomy supplies it, and refuses what is no breast."""
    shows_muscle = shared.pectoral is not None
    return mammogram.view in ("MLO", "LMO") if mammogram.view else shows_muscle


def _searched(field: Field, anatomy: Anatomy) -> np.ndarray:
    """The blocks of the breast without the muscle, and a rim, as an outline is known only to a block."""
    searched = field.breast
    if anatomy.pectoral:
        muscle = (field.from_stored(np.array(anatomy.pectoral)) + 0.5) / BLOCK_PX - 0.5
        searched = searched & ~fill_outline(muscle, searched.shape)
    return cv2.dilate(searched.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)


def _scored_groups(
    field: Field, bodies: Bodies, own_odds: np.ndarray, net: Model
) -> Iterator[tuple[np.ndarray, float]]:
    """The rows of each cluster, and what the CNN says of a tile centred on it."""
    groups = sorted(group_points(bodies.points * PITCH_MM), key=lambda group: -own_odds[group].max())
    for group in groups[:MOST_RESCORED]:
        yield group, _score(odds_around(field, _densest_spot(bodies[group]), net))
    for group in groups[MOST_RESCORED:]:
        yield group, _score(own_odds[group].max())


def _densest_spot(bodies: Bodies) -> np.ndarray:
    points_mm, weights = bodies.points * PITCH_MM, _brightness(bodies)
    best = points_mm[local_evidence(points_mm, weights).argmax()]
    return np.average(bodies.points, 0, weights * (np.linalg.norm(points_mm - best, axis=1) < REACH_MM))


def _brightness(bodies: Bodies) -> np.ndarray:
    """0 to 1, and a half where the peak is half as bright again as I_min."""
    return expit((bodies.peak - 1.5 * I_MIN) / 60)


def _score(log_odds: ArrayLike) -> Any:
    """Flatter than the softmax, which would round every clear cluster to 1."""
    return expit(np.divide(log_odds, 2))


def _picture_of(field: Field, kept: np.ndarray) -> np.ndarray:
    picture = field.pixels * 0.4
    for x, y in kept - STRIDE_PX // 2:
        picture[y : y + STRIDE_PX, x : x + STRIDE_PX] /= 0.4
    return picture
