"""The candidate regions that the classifiers learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from models.loader import Model
from node.batch.evaluate.labels import CropKind, LabelledImage, Labels
from pipeline.anatomy import find_anatomy
from pipeline.contourlet_asvm.candidates import Candidates, find_candidates
from pipeline.contourlet_asvm.features import FEATURE_COUNT, HOG_FEATURES, describe
from pipeline.field import Field, make_field
from training.crops import Crop, load_crop
from training.grafting import Graft, grafts
from training.run import TrainingRun
from training.sowing import rescan, sow

MATCH_PX = 2.5  # a candidate this close to a simulated speck is that speck
CLEAR_NEGATIVES, RESCANNED_NEGATIVES = 120, 50  # from one image
# Into one image. Benign crops are left out: they hold calcifications, which is all that the SVM is asked.
GRAFTS: dict[CropKind, int] = {"lesion": 10, "control": 5}
SOWN_BESIDE_CROPS, SOWN_ALONE = 1, 12  # clusters in one image; real specks teach more than simulated ones
BRIGHTEST_IN_CROP = 10
GRADIENT_WEIGHT = 0.2  # at full weight, the 200 gradient features drown the other 26 in the kernel
BRIGHTEST_IN_LABEL = 5  # the fainter candidates inside a labelled cluster may well be noise


@dataclass(frozen=True, kw_only=True)
class Samples:
    """Standardised and weighted features, in the order of the patients."""

    features: np.ndarray
    is_speck: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


def collect_samples(labels: Labels, run: TrainingRun) -> Samples:
    anatomy_model = run.model("anatomy")
    crops = [load_crop(label) for label in labels.crops]
    usable = [image for image in labels.images if image.is_clear or image.clusters or image.specks]
    ordered = sorted(usable, key=lambda image: image.patient)
    parts = [
        part
        for index, image in enumerate(run.track(ordered, "Candidates"))
        for part in _samples_of(image, crops, anatomy_model, run.rng("samples", index))
    ]
    features = np.concatenate([np.empty((0, FEATURE_COUNT), np.float32), *(rows for rows, _ in parts)])
    is_speck = np.repeat([label for _, label in parts], [len(rows) for rows, _ in parts])
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-6
    deviation[-HOG_FEATURES:] /= GRADIENT_WEIGHT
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
    image: LabelledImage, crops: Sequence[Crop], anatomy_model: Model, rng: np.random.Generator
) -> list[tuple[np.ndarray, bool]]:
    mammogram = image.load()
    anatomy = find_anatomy(mammogram, anatomy_model)
    field = make_field(mammogram, anatomy)
    candidates = find_candidates(field)
    if not image.is_clear:
        return [(_described(field, candidates, in_labels(image, field, candidates)), True)]
    some = rng.permutation(len(candidates.bodies))[:CLEAR_NEGATIVES]
    scanned, scanned_anatomy = rescan(mammogram, anatomy, rng)
    most = SOWN_BESIDE_CROPS if any(crop.kind == "lesion" for crop in crops) else SOWN_ALONE
    sown, clusters = sow(scanned, scanned_anatomy, rng, most=most)
    return [
        (_described(field, candidates, some), False),
        *_of_sown(make_field(sown, scanned_anatomy), clusters, rng),
        *map(_of_graft, grafts(scanned, scanned_anatomy, crops, GRAFTS, rng)),
    ]


def _of_sown(
    field: Field, clusters: list[np.ndarray], rng: np.random.Generator
) -> list[tuple[np.ndarray, bool]]:
    candidates = find_candidates(field)
    specks = field.from_stored(np.concatenate([np.empty((0, 2)), *clusters]))
    apart_px = KDTree(specks).query(candidates.bodies.points)[0]
    others = rng.permutation(np.flatnonzero(apart_px > 4 * MATCH_PX))[:RESCANNED_NEGATIVES]
    return [
        (_described(field, candidates, np.flatnonzero(apart_px < MATCH_PX)), True),
        (_described(field, candidates, others), False),
    ]


def _of_graft(graft: Graft) -> tuple[np.ndarray, bool]:
    """No speck of a crop is labelled, so its brightest candidates take the label of the whole."""
    candidates = find_candidates(graft.field)
    x, y = np.rint(candidates.bodies.points).astype(int).T
    rows = np.flatnonzero(graft.inside[y, x])[:BRIGHTEST_IN_CROP]
    return _described(graft.field, candidates, rows), graft.kind == "lesion"


def _described(field: Field, candidates: Candidates, rows: np.ndarray) -> np.ndarray:
    return describe(field, replace(candidates, bodies=candidates.bodies[rows]))
