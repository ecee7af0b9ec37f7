"""Groups calcifications into clusters and draws each cluster's outline."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pipeline.records import Calcification, Cluster

MIN_SPECKS = 3
REACH_MM = 5.0
BEST_SPECKS = 12
MAX_AREA_MM2 = 400.0
LINKS_MM = (5.0, 4.0, 3.0, 2.0)
MARGIN_MM = 1.5


def find_clusters(
    calcifications: Sequence[Calcification], spacing_mm: tuple[float, float], shape: tuple[int, ...]
) -> tuple[Cluster, ...]:
    """Best first, each scored by its densest spot."""
    points_mm = positions_mm(calcifications, spacing_mm)
    evidence = local_evidence(points_mm, np.array([speck.score for speck in calcifications]))
    clusters = [
        make_cluster(
            [calcifications[i] for i in group], evidence[group].max() / BEST_SPECKS, spacing_mm, shape
        )
        for group in group_points(points_mm)
    ]
    return tuple(sorted(clusters, key=lambda cluster: -cluster.score))


def positions_mm(calcifications: Sequence[Calcification], spacing_mm: tuple[float, float]) -> np.ndarray:
    return np.array([(speck.x, speck.y) for speck in calcifications]).reshape(-1, 2) * spacing_mm[::-1]


def local_evidence(points_mm: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each point, the summed scores of the nearest `BEST_SPECKS` within reach, itself included."""
    _, nearest = KDTree(points_mm).query(points_mm, k=BEST_SPECKS, distance_upper_bound=REACH_MM)
    return np.append(scores, 0.0)[nearest].sum(axis=1)  # a missing neighbour has the index one past the end


def group_points(points_mm: np.ndarray, links_mm: Sequence[float] = LINKS_MM) -> list[np.ndarray]:
    """The indices of each group of at least `MIN_SPECKS` points that short links join.

    A group that sprawls is linked again more tightly, so that stray specks do not chain across the breast.
    """
    groups = []
    for group in _linked(points_mm, links_mm[0]):
        if len(links_mm) > 1 and hull_area(points_mm[group]) > MAX_AREA_MM2:
            groups += [group[part] for part in group_points(points_mm[group], links_mm[1:])] or [group]
        else:
            groups.append(group)
    return groups


def hull_area(points: np.ndarray) -> float:
    return cv2.contourArea(cv2.convexHull(points.astype(np.float32)))


def make_cluster(
    calcifications: Sequence[Calcification],
    score: float,
    spacing_mm: tuple[float, float],
    shape: tuple[int, ...],
) -> Cluster:
    points_mm = positions_mm(calcifications, spacing_mm)
    corners_mm = points_mm[
        cv2.convexHull(points_mm.astype(np.float32), returnPoints=False).ravel().astype(int)
    ]
    margin_mm = MARGIN_MM + max(speck.length_mm for speck in calcifications) / 2
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring_mm = margin_mm * np.column_stack([np.cos(turns), np.sin(turns)])
    around = (corners_mm[:, None] + ring_mm).reshape(-1, 2) / spacing_mm[::-1]
    inside = np.clip(around, 0, (shape[1] - 1, shape[0] - 1))
    outline = inside[cv2.convexHull(inside.astype(np.float32), returnPoints=False).ravel()]
    x, y = points_mm.mean(axis=0) / spacing_mm[::-1]
    return Cluster(
        score=float(score),
        center=(float(x), float(y)),
        outline=tuple(map(tuple, outline.tolist())),
        extent_mm=float(np.linalg.norm(corners_mm[:, None] - corners_mm, axis=2).max()),
        calcifications=tuple(calcifications),
    )


def _linked(points_mm: np.ndarray, link_mm: float) -> list[np.ndarray]:
    count = len(points_mm)
    if count < MIN_SPECKS:
        return []
    pairs = KDTree(points_mm).query_pairs(link_mm, output_type="ndarray")
    _, labels = connected_components(
        coo_array((np.ones(len(pairs), bool), pairs.T), (count, count)), directed=False
    )
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return [group for group in members if len(group) >= MIN_SPECKS]
