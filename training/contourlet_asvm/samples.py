"""The candidate regions that the classifiers learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from models.loader import Model
from node.batch.evaluate.labels import LabelledImage
from pipeline.anatomy import find_anatomy
from pipeline.contourlet_asvm.candidates import Candidates, find_candidates
from pipeline.contourlet_asvm.features import FEATURE_COUNT, describe
from pipeline.field import Field, make_field
from training.run import TrainingRun
from training.sowing import rescan, sow

MATCH_PX = 2.5  # a candidate this close to a simulated speck is that speck
SCANS = 2
RESCANNED_NEGATIVES = 100
BRIGHTEST_IN_LABEL = 5  # the fainter candidates inside a labelled cluster may well be noise


@dataclass(frozen=True, kw_only=True)
class Samples:
    """Standardised features, in the order of the patients."""

    features: np.ndarray
    is_speck: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


def collect_samples(images: Sequence[LabelledImage], run: TrainingRun) -> Samples:
    anatomy_model = run.model("anatomy")
    usable = [image for image in images if image.is_clear or image.clusters or image.specks]
    ordered = sorted(usable, key=lambda image: image.patient)
    parts = [
        part
        for index, image in enumerate(run.track(ordered, "Candidates"))
        for part in _samples_of(image, anatomy_model, run.rng("samples", index))
    ]
    features = np.concatenate([np.empty((0, FEATURE_COUNT), np.float32), *(rows for rows, _ in parts)])
    is_speck = np.repeat([label for _, label in parts], [len(rows) for rows, _ in parts])
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-6
    return Samples(features=(features - mean) / deviation, is_speck=is_speck, mean=mean, deviation=deviation)


def in_labels(image: LabelledImage, field: Field, candidates: Candidates) -> np.ndarray:
    """The rows of the candidates in a speck's box, and of the brightest few in each labelled cluster."""
    points = field.to_stored(candidates.bodies.points).tolist()
    rows = [
        row
        for row, (x, y) in enumerate(points)
        if any(left <= x <= right and top <= y <= bottom for left, top, right, bottom in image.specks)
    ]
    for label in image.clusters:
        polygon = np.array(label, np.float32)
        inside = [row for row, point in enumerate(points) if cv2.pointPolygonTest(polygon, point, False) >= 0]
        rows += inside[:BRIGHTEST_IN_LABEL]  # candidates come brightest first
    return np.unique(np.array(rows, int))


def _samples_of(
    image: LabelledImage, anatomy_model: Model, rng: np.random.Generator
) -> list[tuple[np.ndarray, bool]]:
    mammogram = image.load()
    anatomy = find_anatomy(mammogram, anatomy_model)
    field = make_field(mammogram, anatomy)
    candidates = find_candidates(field)
    if not image.is_clear:
        return [(_described(field, candidates, in_labels(image, field, candidates)), True)]
    parts = [(describe(field, candidates), False)]
    for _ in range(SCANS):
        scanned, scanned_anatomy = rescan(mammogram, anatomy, rng)
        sown, clusters = sow(scanned, scanned_anatomy, rng, most=12)
        field = make_field(sown, scanned_anatomy)
        candidates = find_candidates(field)
        specks = field.from_stored(np.concatenate([np.empty((0, 2)), *clusters]))
        apart_px = KDTree(specks).query(candidates.bodies.points)[0]
        others = rng.permutation(np.flatnonzero(apart_px > 4 * MATCH_PX))[:RESCANNED_NEGATIVES]
        parts += [
            (_described(field, candidates, np.flatnonzero(apart_px < MATCH_PX)), True),
            (_described(field, candidates, others), False),
        ]
    return parts


def _described(field: Field, candidates: Candidates, rows: np.ndarray) -> np.ndarray:
    return describe(field, replace(candidates, bodies=candidates.bodies[rows]))
