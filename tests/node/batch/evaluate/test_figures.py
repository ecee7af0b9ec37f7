from itertools import count
from pathlib import Path

import pytest

from node.batch.evaluate.cases import Case
from node.batch.evaluate.figures import figures_of, froc_of
from node.batch.evaluate.labels import LabelledImage
from node.errors import NodeError
from pipeline.scoring import MISSED, Overlap

TRIANGLE = ((1, 1), (9, 1), (5, 9))
NUMBERS = count()


def image(patient=None, **labels):
    return LabelledImage(file="a", path=Path("a"), patient=patient or next(NUMBERS), **labels)


def case(labelled, hits=(), found=(), pectoral=None):
    return Case(image=labelled, hit_scores=hits, cluster_scores=found, breast=None, pectoral=pectoral)


def ill(score, patient=None):
    return case(image(patient, clusters=[TRIANGLE]), hits=(score,), found=(max(score, 0.1),))


def clear(*scores, **labels):
    return case(image(calcifications="none", **labels), found=scores)


def counts(figures, key):
    return figures[key].count, figures[key].of


CASES = [
    *map(ill, (0.95, 0.7, 0.45, MISSED)),
    clear(0.8, 0.3, birads="1"),
    clear(0.5),
    *(clear() for _ in range(8)),
    case(image(calcifications="present", birads="2"), found=(0.9, 0.6, 0.1)),
    case(image(calcifications="present", birads="5"), found=(0.99,)),
]


def test_each_figure_counts_its_own_kind_of_image():
    figures = figures_of(CASES, 0.5)
    assert counts(figures, "sensitivity") == (2, 4)
    assert counts(figures, "false_marks") == (2, 10)
    assert counts(figures, "benign_marks") == (3, 2)
    assert [figures[f"sensitivity_at_{rate}"].count for rate in (0.05, 0.1, 0.14, 0.2, 1)] == [1, 2, 2, 3, 3]
    assert figures["image_auc"].value == pytest.approx((10 + 9 + 8 + 8) / 40)
    assert counts(figures, "image_sensitivity") == (1, 4)
    assert not {"speck_sensitivity", "breast_dice", "pectoral_dice"} & figures.keys()


def test_the_curve_has_a_corner_at_each_cluster():
    assert froc_of(CASES) == [(0, 0), (0, 0.25), (0.1, 0.5), (0.2, 0.75), (0.3, 0.75)]


def test_without_clear_images_there_is_no_curve():
    assert froc_of([ill(0.9)]) == []
    assert list(figures_of([ill(0.9)], 0.5)) == ["analyzed", "sensitivity"]


def test_a_failed_image_misses_everything_and_is_not_left_out():
    labelled = image(clusters=[TRIANGLE], specks=[(1, 1, 2, 2)], pectoral=TRIANGLE)
    perfect = case(image(pectoral=TRIANGLE), pectoral=Overlap(dice=1, false_positive=0, false_negative=0))
    figures = figures_of([Case.failed(labelled, NodeError("damaged")), ill(0.9), perfect, clear()], 0)
    assert counts(figures, "analyzed") == (3, 4)
    assert counts(figures, "sensitivity") == counts(figures, "pectoral_good") == (1, 2)
    assert counts(figures, "speck_sensitivity") == (0, 1)
    assert figures["pectoral_dice"].value == figures["image_auc"].value == 0.5


def test_a_foreign_errors_text_is_not_passed_on():
    assert Case.failed(image(), ValueError("Doe^Jane")).failure == "The analysis raised ValueError"


def test_the_bootstrap_draws_patients_not_images():
    apart = [ill(score) for score in (0.9, 0.1) for _ in range(50)]
    together = [ill(score, f"patient {score}") for score in (0.9, 0.1) for _ in range(50)]
    assert figures_of(apart, 0.5)["sensitivity"].interval == pytest.approx((0.4, 0.6), abs=0.015)
    assert figures_of(together, 0.5)["sensitivity"].interval == (0, 1)
