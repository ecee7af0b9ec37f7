from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest

from node.batch.evaluate.cases import Case, Stated
from node.batch.evaluate.figures import FALSE_MARK_RATES, figures_of, froc_of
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
    assert froc_of(CASES) == [
        *[(0, 0, None), (0, 0.25, 0.901), (0.1, 0.5, 0.601), (0.2, 0.75, 0.301), (0.3, 0.75, 0.001)]
    ]


@pytest.mark.parametrize("seed", range(6))
def test_a_rows_threshold_gives_that_row(seed, monkeypatch):
    monkeypatch.setattr("node.batch.evaluate.figures.RESAMPLES", 20)
    rng = np.random.default_rng(seed)
    # Some scores tie, and some lie closer than three decimals.
    scores = iter(rng.choice([*rng.random(30), *(0.5 + rng.random(30) / 1e5)], 200).tolist())
    cases = [ill(next(scores)) for _ in range(15)]
    cases += [clear(*islice(scores, rng.integers(3))) for _ in range(25)]
    figures = figures_of(cases, 0.5)
    for rate in FALSE_MARK_RATES:
        row = figures[f"sensitivity_at_{rate:g}"]
        again = figures_of(cases, row.threshold)
        assert again["sensitivity"].count == row.count and again["false_marks"].value <= rate
    for corner in froc_of(cases)[1:]:
        again = figures_of(cases, corner.threshold)
        assert (again["false_marks"].value, again["sensitivity"].value) == corner[:2]


def test_no_threshold_is_given_where_none_would_do():
    assert figures_of([ill(0.9), clear(1.0)], 0.5)["sensitivity_at_0.5"].threshold is None


def test_a_breast_or_a_patient_is_found_in_any_of_its_views():
    def view(patient, side, *hits):
        return case(image(patient, side=side, clusters=[TRIANGLE] * len(hits)), hits=hits)

    cases = [view("a", "L", 0.9), view("a", "left", MISSED), view("a", "R", 0.2), view("b", None, 0.1, 0.3)]
    figures = figures_of(cases, 0.5)
    found = [counts(figures, f"{unit}sensitivity") for unit in ("", "breast_", "patient_")]
    assert found == [(1, 5), (1, 3), (1, 2)]
    assert "breast_sensitivity" not in figures_of([*cases, view("a", None, 0.9)], 0.5)


def test_the_header_gives_the_side_and_a_study_stands_for_an_unnamed_patient():
    def view(name, side, score):
        labelled = LabelledImage(file=name, path=Path(name), patient=name, side="R", clusters=[TRIANGLE])
        return replace(case(labelled, hits=(score,)), stated=Stated(side=side, study_uid="1.2"))

    figures = figures_of([view("a", "L", 0.9), view("b", "L", 0.1), view("c", "R", 0.1)], 0.5)
    assert (counts(figures, "breast_sensitivity"), counts(figures, "patient_sensitivity")) == ((1, 2), (1, 1))


def test_a_clear_image_that_was_not_searched_does_not_pass_for_one_without_false_marks():
    failed = Case.failed(image(calcifications="none", birads="1"), NodeError("damaged"))
    figures = figures_of([failed, clear(0.9, birads="1"), replace(ill(0.9), unsearched=0.4)], 0.5)
    assert counts(figures, "false_marks") == counts(figures, "benign_marks") == (1, 1)
    assert counts(figures, "searched_whole") == (1, 2)


def test_without_clear_images_there_is_no_curve():
    assert froc_of([ill(0.9)]) == []
    assert list(figures_of([ill(0.9)], 0.5)) == [
        "analyzed",
        "sensitivity",
        "breast_sensitivity",
        "patient_sensitivity",
    ]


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
