from collections import Counter

import numpy as np

from node.batch.evaluate.labels import LabelledImage
from training.calibration import RATES, operating_points, patient_folds

TRIANGLE = ((0, 0), (9, 0), (0, 9))


def image(patient, **labels):
    return LabelledImage(file="a.png", path="a.png", spacing_mm=0.1, patient=str(patient), **labels)


def test_patients_with_a_cluster_are_spread_evenly_over_the_folds():
    images = [image(i // 2, clusters=[TRIANGLE] * (i < 16)) for i in range(80)]
    folds = patient_folds(images, 4, np.random.default_rng(0))
    assert Counter(folds.values()) == dict.fromkeys(range(4), 10)
    assert Counter(folds[str(patient)] for patient in range(8)) == dict.fromkeys(range(4), 2)


def test_each_operating_point_keeps_to_both_rates_and_reaches_one():
    images = [image(i, calcifications="none") for i in range(100)] + [
        image(i, birads="2") for i in range(100)
    ]
    scores = np.random.default_rng(0).random((200, 3))
    for point, threshold in operating_points(images, scores.tolist()).items():
        spare = np.subtract(RATES[point], (scores >= threshold).reshape(2, -1).sum(axis=1) / 100)
        assert spare.min() == 0
