"""The rules by which findings are compared with labels. The model card states them in words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pipeline.outlines import area_of, fill_outline
from pipeline.records import Calcification, Cluster, Outline

Box = tuple[float, float, float, float]  # x0, y0, x1, y1

HIT_MARGIN_MM = 1.0
HIT_SPECKS = 2
HULL_LIMIT_MM2 = 400.0
HULL_LIMIT_RATIO = 4.0
SPECK_MARGIN_MM = 0.3
MISSED = -1.0  # the score of a label that nothing hits: below every threshold


def hits(cluster: Cluster, label: Outline, spacing_mm: tuple[float, float]) -> bool:
    """Two specks lie in the label or within 1 mm, and the mark is not so large as to hit by chance."""
    if len(cluster.calcifications) < HIT_SPECKS:
        return False
    polygon = _in_mm(label, spacing_mm)
    specks = _in_mm([(speck.x, speck.y) for speck in cluster.calcifications], spacing_mm)
    near = sum(cv2.pointPolygonTest(polygon, speck, True) >= -HIT_MARGIN_MM for speck in specks.tolist())
    limit_mm2 = max(HULL_LIMIT_MM2, HULL_LIMIT_RATIO * area_of(polygon))
    return near >= HIT_SPECKS and area_of(cv2.convexHull(specks)) <= limit_mm2


def hit_score(clusters: Iterable[Cluster], label: Outline, spacing_mm: tuple[float, float]) -> float:
    """The score of the best cluster that hits the label, or `MISSED`."""
    return max((cluster.score for cluster in clusters if hits(cluster, label, spacing_mm)), default=MISSED)


def specks_found(
    found: Sequence[Calcification], labels: Sequence[Box], spacing_mm: tuple[float, float]
) -> int:
    """How many of the boxes have a calcification's centre inside, or within 0.3 mm."""
    centres = _in_mm([(speck.x, speck.y) for speck in found], spacing_mm)
    boxes = _in_mm(labels, spacing_mm).reshape(-1, 2, 2)
    return sum(
        bool(((centres >= low - SPECK_MARGIN_MM) & (centres <= high + SPECK_MARGIN_MM)).all(axis=1).any())
        for low, high in boxes
    )


def threshold_at(false_scores: ArrayLike, images: float, rate: float) -> float:
    """The lowest threshold at which at most `rate` false marks an image score at or above it."""
    ranked = np.sort(np.asarray(false_scores, np.float64))[::-1]
    allowed = int(rate * images + 1e-9)  # 0.29 * 100 falls just short of 29
    return float(np.nextafter(ranked[allowed], np.inf)) if allowed < len(ranked) else 0.0


def auc(positive: ArrayLike, negative: ArrayLike) -> float:
    """The chance that a positive outscores a negative, with ties counted half."""
    ranked, scores = np.sort(np.asarray(negative)), np.asarray(positive)
    below = np.searchsorted(ranked, scores, "left") + np.searchsorted(ranked, scores, "right")
    return float(below.mean() / (2 * len(ranked)))


@dataclass(frozen=True, kw_only=True)
class Overlap:
    dice: float
    false_positive: float  # area found outside the label, as a share of the label
    false_negative: float  # area of the label that was not found, likewise


def overlap(found: Outline | None, label: Outline, shape: tuple[int, ...]) -> Overlap:
    ours, theirs = fill_outline(found, shape), fill_outline(label, shape)
    found_px, label_px = int(np.count_nonzero(ours)), int(np.count_nonzero(theirs)) or 1
    shared_px = np.count_nonzero(ours & theirs)
    return Overlap(
        dice=float(2 * shared_px / (found_px + label_px)),
        false_positive=float((found_px - shared_px) / label_px),
        false_negative=float((label_px - shared_px) / label_px),
    )


def _in_mm(points: ArrayLike, spacing_mm: tuple[float, float]) -> np.ndarray:
    return (np.asarray(points, np.float64).reshape(-1, 2) * spacing_mm[::-1]).astype(np.float32)
