"""Sums cases up in figures, each with its counts and an interval from a bootstrap over patients."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from node.batch.evaluate.cases import Case
from pipeline.scoring import MISSED, auc, threshold_at

FALSE_MARK_RATES = (0.05, 0.1, 0.14, 0.2, 0.28, 0.5, 1.0)
SPECIFICITY = 0.938
GOOD_DICE = 0.9
RESAMPLES = 1000

Unit = Literal["share", "rate", "score"]
Copies = np.ndarray  # how often each case is in a sample
Measure = Callable[[Copies], tuple[float, float]]  # a figure's numerator and denominator


@dataclass(frozen=True, kw_only=True)
class Figure:
    title: str
    unit: Unit
    value: float
    count: int | None  # the numerator, where the figure is a ratio of counts
    of: int
    interval: tuple[float, float]  # 95 %
    lower_is_better: bool


@dataclass(frozen=True)
class _Definition:
    key: str
    title: str
    unit: Unit
    measure: Measure
    is_count: bool = True
    lower_is_better: bool = False


class _Column:
    """Values that belong to cases, any number to each."""

    def __init__(self, cases: Sequence[Case], values_of: Callable[[Case], Sequence[float]]) -> None:
        rows = [values_of(case) for case in cases]
        self._owners = np.repeat(np.arange(len(cases)), [len(row) for row in rows])
        self.values = np.array([value for row in rows for value in row], np.float64)

    def of(self, copies: Copies) -> np.ndarray:
        return self.values.repeat(copies[self._owners])

    def mean(self, copies: Copies) -> tuple[float, float]:
        values = self.of(copies)
        return values.sum(), len(values)

    def reaching(self, threshold: float, copies: Copies) -> tuple[float, float]:
        values = self.of(copies)
        return (values >= threshold).sum(), len(values)


def figures_of(cases: Sequence[Case], threshold: float) -> dict[str, Figure]:
    """Every figure that these cases have the labels for."""
    _, patients = np.unique([repr(case.image.patient_key) for case in cases], return_inverse=True)
    count = patients.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    figures = {}
    for definition in (*_detection(cases, threshold), *_by_image(cases), *_outlines(cases)):
        numerator, denominator = definition.measure(np.ones(len(cases), int))
        if denominator:
            resampled = [a / b for a, b in (definition.measure(draw[patients]) for draw in draws) if b]
            low, high = np.percentile(resampled, (2.5, 97.5)).tolist()
            figures[definition.key] = Figure(
                title=definition.title,
                unit=definition.unit,
                value=float(numerator / denominator),
                count=int(numerator) if definition.is_count else None,
                of=int(denominator),
                interval=(low, high),
                lower_is_better=definition.lower_is_better,
            )
    return figures


def froc_of(cases: Sequence[Case]) -> list[tuple[float, float]]:
    """The corners of the curve, as false marks an image and the share of clusters found; or none."""
    found = np.array([score for case in cases for score in case.hit_scores])
    clear = [case for case in cases if case.image.is_clear]
    if not (clear and len(found)):
        return []
    false = np.array([score for case in clear for score in case.cluster_scores])
    thresholds = [np.inf, *np.unique(found[found > MISSED])[::-1], 0]
    return [(float((false >= at).sum() / len(clear)), float((found >= at).mean())) for at in thresholds]


def _detection(cases: Sequence[Case], threshold: float) -> Iterator[_Definition]:
    def marks(case: Case) -> list[float]:
        return [sum(score >= threshold for score in case.cluster_scores)]

    analyzed = _Column(cases, lambda case: [case.failure is None])
    found = _Column(cases, lambda case: case.hit_scores)
    false = _Column(cases, lambda case: case.cluster_scores if case.image.is_clear else [])
    false_marks = _Column(cases, lambda case: marks(case) if case.image.is_clear else [])
    benign_marks = _Column(cases, lambda case: marks(case) if case.image.is_benign else [])
    specks = _Column(cases, lambda case: [i < case.specks_found for i in range(len(case.image.specks))])

    def found_at(rate: float, copies: Copies) -> tuple[float, float]:
        clear = len(false_marks.of(copies))
        return found.reaching(threshold_at(false.of(copies), clear, rate), copies) if clear else (0, 0)

    yield _Definition("analyzed", "Images analyzed", "share", analyzed.mean)
    yield _Definition("sensitivity", "Clusters marked", "share", partial(found.reaching, threshold))
    yield _Definition("false_marks", "False marks an image", "rate", false_marks.mean, lower_is_better=True)
    yield _Definition(
        "benign_marks", "Benign marks an image", "rate", benign_marks.mean, lower_is_better=True
    )
    for rate in FALSE_MARK_RATES:
        title = f"Clusters at {rate:g} false marks"
        yield _Definition(f"sensitivity_at_{rate:g}", title, "share", partial(found_at, rate))
    yield _Definition("speck_sensitivity", "Single specks found", "share", specks.mean)


def _by_image(cases: Sequence[Case]) -> Iterator[_Definition]:
    """Images with a cluster against clear ones, each scored by its best cluster. A failure is wrong."""

    def best(case: Case, if_failed: float) -> list[float]:
        return [max(case.cluster_scores, default=0) if case.failure is None else if_failed]

    positive = _Column(cases, lambda case: best(case, MISSED) if case.image.clusters else [])
    negative = _Column(cases, lambda case: best(case, 2) if case.image.is_clear else [])

    def area(copies: Copies) -> tuple[float, float]:
        ill, clear = positive.of(copies), negative.of(copies)
        images = len(ill) + len(clear)
        return (auc(ill, clear) * images, images) if len(ill) and len(clear) else (0, 0)

    def sensitivity(copies: Copies) -> tuple[float, float]:
        clear = negative.of(copies)
        if not len(clear):
            return 0, 0
        return positive.reaching(threshold_at(clear, len(clear), 1 - SPECIFICITY), copies)

    yield _Definition("image_auc", "Image-level AUC", "score", area, is_count=False)
    yield _Definition("image_sensitivity", f"Images at specificity {SPECIFICITY}", "share", sensitivity)


def _outlines(cases: Sequence[Case]) -> Iterator[_Definition]:
    breast = _Column(cases, lambda case: [case.breast.dice] if case.breast else [])
    dice = _Column(cases, lambda case: [case.pectoral.dice] if case.pectoral else [])
    good = _Column(cases, lambda case: [case.pectoral.dice > GOOD_DICE] if case.pectoral else [])
    extra = _Column(cases, lambda case: [case.pectoral.false_positive] if case.pectoral else [])
    lost = _Column(cases, lambda case: [case.pectoral.false_negative] if case.pectoral else [])
    area = partial(_Definition, unit="share", is_count=False, lower_is_better=True)
    yield _Definition("breast_dice", "Breast Dice, mean", "score", breast.mean, is_count=False)
    yield _Definition("pectoral_dice", "Pectoral Dice, mean", "score", dice.mean, is_count=False)
    yield _Definition("pectoral_good", f"Pectoral Dice over {GOOD_DICE}", "share", good.mean)
    yield area("pectoral_false_positive", "Pectoral false-positive area", measure=extra.mean)
    yield area("pectoral_false_negative", "Pectoral false-negative area", measure=lost.mean)
