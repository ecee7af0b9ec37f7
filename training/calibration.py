"""Folds by patient, and operating points from the marks that a method should not have made."""

from collections.abc import Sequence

import numpy as np

from node.batch.evaluate.labels import LabelledFile, LabelledImage
from pipeline.names import OperatingPoint
from pipeline.scoring import threshold_at

MODERN_MM = 0.145  # no modality sends coarser pixels, so they steer no threshold
IMAGES_A_LESION = 4  # a score is the share of lesions among like clusters, were there one in each exam
# Marks an image, on images without any calcification and on those read as BI-RADS 1 or 2
RATES = {
    OperatingPoint.SENSITIVE: (0.5, 0.6),
    OperatingPoint.BALANCED: (0.17, 0.27),
    OperatingPoint.SPECIFIC: (0.03, 0.08),
}


def patient_folds(entries: Sequence[LabelledFile], count: int, rng: np.random.Generator) -> dict[str, int]:
    """Each patient's fold. Those with a cluster, then those with a whole image, are dealt out first, evenly."""
    images = [entry for entry in entries if isinstance(entry, LabelledImage)]
    whole, with_cluster = (
        {image.patient for image in images},
        {image.patient for image in images if image.clusters},
    )
    patients = rng.permutation(sorted({entry.patient for entry in entries})).tolist()
    patients.sort(key=lambda patient: (patient not in with_cluster, patient not in whole))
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
