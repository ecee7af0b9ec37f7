"""Folds by patient, and operating points from the marks that a method should not have made."""

from collections.abc import Sequence

import numpy as np

from node.batch.evaluate.labels import LabelledImage
from pipeline.names import OperatingPoint
from pipeline.scoring import threshold_at

# Marks an image, on images without any calcification and on those read as BI-RADS 1 or 2
RATES = {
    OperatingPoint.SENSITIVE: (0.5, 0.5),
    OperatingPoint.BALANCED: (0.2, 0.18),
    OperatingPoint.SPECIFIC: (0.03, 0.06),
}


def patient_folds(images: Sequence[LabelledImage], count: int, rng: np.random.Generator) -> dict[str, int]:
    """Each patient's fold. Patients with a cluster are dealt out first, so that every fold gets some."""
    with_cluster = {image.patient for image in images if image.clusters}
    patients = rng.permutation(sorted({image.patient for image in images})).tolist()
    patients.sort(key=lambda patient: patient not in with_cluster)
    return {patient: place % count for place, patient in enumerate(patients)}


def operating_points(images: Sequence[LabelledImage], scores: Sequence[Sequence[float]]) -> dict[str, float]:
    """The lowest thresholds that keep to both of `RATES`, given the scores of each image's clusters."""
    clear = [found for image, found in zip(images, scores, strict=True) if image.is_clear]
    benign = [found for image, found in zip(images, scores, strict=True) if image.is_benign]
    return {
        str(point): max(
            threshold_at([score for found in group for score in found], len(group), rate)
            for group, rate in zip((clear, benign), rates, strict=True)
        )
        for point, rates in RATES.items()
    }
