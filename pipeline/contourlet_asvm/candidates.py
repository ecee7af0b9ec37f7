"""Thresholds the enhanced image by K-means. The brightest class gives the candidate regions."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.bodies import Bodies, measure_bodies
from pipeline.contourlet_asvm.enhance import SHIPPED, ContourletVariant, enhance
from pipeline.field import Field
from pipeline.records import ShowStage

CONTRAST_RANGE = (0.0, 4.0)  # in units of the local noise; one coarse body must not take a class for itself
LEAST_CONTRAST = 3.0  # K-means has a brightest class even where nothing is bright
MAX_CANDIDATES = 2500  # the brightest; it bounds the time


@dataclass(frozen=True, kw_only=True)
class Candidates:
    bodies: Bodies
    labels: np.ndarray  # on the field's grid


def find_candidates(
    field: Field, show_stage: ShowStage | None = None, variant: ContourletVariant = SHIPPED
) -> Candidates:
    size = field.pixels.shape[::-1]
    breast = cv2.resize(field.breast.view(np.uint8), size, interpolation=cv2.INTER_NEAREST).view(bool)
    low_pass, detail = enhance(field.pixels, variant)
    contrast = cv2.GaussianBlur(detail, (5, 5), 0.75) / cv2.resize(field.noise, size)
    grey = contrast.clip(*CONTRAST_RANGE) if variant.classes_of == "detail" else low_pass + detail
    borders = kmeans_borders(grey[breast], variant.classes)
    bodies, labels = measure_bodies(breast & (grey > borders[-1]), field.band)
    bodies = bodies[bodies.speck_sized & (bodies.peak >= LEAST_CONTRAST)].within(field, field.breast)
    bodies = bodies[np.argsort(-bodies.peak, kind="stable")[:MAX_CANDIDATES]]
    if show_stage:
        show_stage("contourlet-enhanced", low_pass + detail)
        show_stage("contourlet-detail", contrast.clip(*CONTRAST_RANGE))
        show_stage("k-means-classes", np.searchsorted(borders, grey).astype(np.uint8) * breast)
        show_stage("candidates", np.isin(labels, bodies.label))
    return Candidates(bodies=bodies, labels=labels)


def kmeans_borders(values: np.ndarray, classes: int) -> np.ndarray:
    """The borders between the classes. The centroids start evenly spaced, and move until none does."""
    counts, edges = np.histogram(values, 1024)
    levels = (edges[:-1] + edges[1:]) / 2
    centroids = edges[0] + (np.arange(classes) + 0.5) * (edges[-1] - edges[0]) / classes
    while True:
        borders = (centroids[:-1] + centroids[1:]) / 2
        member = np.searchsorted(borders, levels)
        sizes, sums = (np.bincount(member, weights, classes) for weights in (counts, counts * levels))
        moved = np.divide(sums, sizes, out=centroids.copy(), where=sizes > 0)
        if np.array_equal(moved, centroids):
            return borders
        centroids = moved
