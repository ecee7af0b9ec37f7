"""Sums cases up in figures, each with its counts and an interval from a bootstrap over patients."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Literal, NamedTuple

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
    threshold: float | None = None  # of a figure that is read off the curve: the setting that gives it


class Corner(NamedTuple):
    false_marks: float  # an image
    sensitivity: float
    threshold: float | None


@dataclass(frozen=True)
class _Definition:
    key: str
    title: str
    unit: Unit
    measure: Measure
    is_count: bool = True
    lower_is_better: bool = False
    threshold: Callable[[Copies], float] | None = None


class _Column:
    """Values that belong to cases, any number to each."""

    def __init__(self, cases: Sequence[Case], values_of: Callable[[Case], Sequence[float]]) -> None:
        rows = [values_of(case) for case in cases]
        values = np.array([value for row in rows for value in row], np.float64)
        order = np.argsort(values)
        self.values = values[order]
        self._owners = np.repeat(np.arange(len(cases)), [len(row) for row in rows])[order]

    def of(self, copies: Copies) -> np.ndarray:
        return self.values.repeat(copies[self._owners])

    def mean(self, copies: Copies) -> tuple[float, float]:
        weights = copies[self._owners]
        return self.values @ weights, weights.sum()

    def reaching(self, threshold: float, copies: Copies) -> tuple[float, float]:
        weights = copies[self._owners]
        return weights[self.values.searchsorted(threshold) :].sum(), weights.sum()


def figures_of(cases: Sequence[Case], threshold: float) -> dict[str, Figure]:
    """Every figure that these cases have the labels for."""
    _, patients = np.unique([repr(case.patient_key) for case in cases], return_inverse=True)
    whole = np.ones(len(cases), int)
    possible = (*_detection(cases, threshold), *_by_image(cases), *_outlines(cases))
    definitions = [each for each in possible if each.measure(whole)[1]]
    resampled: dict[str, list[float]] = {each.key: [] for each in definitions}
    chances, rng = np.full(patients.max() + 1, 1 / (patients.max() + 1)), np.random.default_rng(0)
    for _ in range(RESAMPLES if len(chances) > 1 else 1):
        copies = rng.multinomial(len(chances), chances)[patients]
        for definition in definitions:
            numerator, denominator = definition.measure(copies)
            if denominator:
                resampled[definition.key].append(numerator / denominator)
    scores = _scores_of(cases)
    figures = {}
    for definition in definitions:
        numerator, denominator = definition.measure(whole)
        low, high = np.percentile(resampled[definition.key], (2.5, 97.5)).tolist()
        figures[definition.key] = Figure(
            title=definition.title,
            unit=definition.unit,
            value=float(numerator / denominator),
            count=int(numerator) if definition.is_count else None,
            of=int(denominator),
            interval=(low, high),
            lower_is_better=definition.lower_is_better,
            threshold=definition.threshold and _typable(definition.threshold(whole), scores),
        )
    return figures


def froc_of(cases: Sequence[Case]) -> list[Corner]:
    """The corners of the curve, or none."""
    found = np.sort([score for case in cases for score in case.hit_scores])
    clear = [case for case in cases if case.is_clear]
    if not (clear and len(found)):
        return []
    false = np.sort([score for case in clear for score in case.cluster_scores])
    scores = _scores_of(cases)
    return [
        Corner(
            false_marks=float((len(false) - false.searchsorted(at)) / len(clear)),
            sensitivity=float((len(found) - found.searchsorted(at)) / len(found)),
            threshold=_typable(at, scores),
        )
        for at in (np.inf, *np.unique(found[found > MISSED])[::-1], 0)
    ]


def breasts_are_known(cases: Sequence[Case]) -> bool:
    """A patient's only image with a cluster needs no side."""
    groups = _grouped(cases, attrgetter("patient_key")).values()
    return all(len(group) == 1 or all(case.side for case in group) for group in groups)


def _grouped(cases: Sequence[Case], key: Callable[[Case], Hashable]) -> dict[Hashable, list[Case]]:
    """Of the cases with a labelled cluster."""
    groups: dict[Hashable, list[Case]] = {}
    for case in cases:
        if case.hit_scores:
            groups.setdefault(key(case), []).append(case)
    return groups


def _best_hit_of_each(cases: Sequence[Case], key: Callable[[Case], Hashable]) -> _Column:
    """A group's score belongs to its first case. The bootstrap draws whole patients, and so whole groups."""
    groups = _grouped(cases, key).values()
    best = {id(group[0]): [max(max(case.hit_scores) for case in group)] for group in groups}
    return _Column(cases, lambda case: best.pop(id(case), []))


def _scores_of(cases: Sequence[Case]) -> np.ndarray:
    scores = [score for case in cases for score in (*case.hit_scores, *case.cluster_scores)]
    return np.unique([0, *(score for score in scores if score > 0)])


def _typable(threshold: float, scores: np.ndarray) -> float | None:
    """The lowest short number that marks the same clusters, or None if no setting can. `scores` are sorted."""
    if threshold > 1:
        return None
    place = max(1, int(scores.searchsorted(threshold)))
    below, above = float(scores[place - 1]), float(scores[place]) if place < len(scores) else 1.0
    for digits in range(3, 16):
        rounded = round(below, digits)
        if (short := rounded if rounded > below else round(rounded + 10**-digits, digits)) <= above:
            return short
    return above


def _detection(cases: Sequence[Case], threshold: float) -> Iterator[_Definition]:
    def marks(case: Case) -> list[float]:
        return [sum(score >= threshold for score in case.cluster_scores)]

    analyzed = _Column(cases, lambda case: [case.failure is None])
    found = _Column(cases, lambda case: case.hit_scores)
    false = _Column(cases, lambda case: case.cluster_scores if case.is_clear else [])
    false_marks = _Column(cases, lambda case: marks(case) if case.is_clear else [])
    benign_marks = _Column(cases, lambda case: marks(case) if case.is_benign else [])
    specks = _Column(cases, lambda case: [i < case.specks_found for i in range(len(case.image.specks))])

    patients = _best_hit_of_each(cases, attrgetter("patient_key"))
    breasts = _best_hit_of_each(cases, attrgetter("patient_key", "side"))
    searched = _Column(cases, lambda case: [not case.unsearched] if case.failure is None else [])

    def threshold_for(rate: float, copies: Copies) -> float:
        return threshold_at(false.of(copies), false_marks.mean(copies)[1], rate)

    def found_at(rate: float, copies: Copies) -> tuple[float, float]:
        return found.reaching(threshold_for(rate, copies), copies) if false_marks.mean(copies)[1] else (0, 0)

    yield _Definition("analyzed", "Images analyzed", "share", analyzed.mean)
    if not searched.values.all():
        yield _Definition("searched_whole", "Of those, searched whole", "share", searched.mean)
    yield _Definition("sensitivity", "Clusters marked", "share", partial(found.reaching, threshold))
    if breasts_are_known(cases):
        measure = partial(breasts.reaching, threshold)
        yield _Definition("breast_sensitivity", "Breasts with a hit", "share", measure)
    measure = partial(patients.reaching, threshold)
    yield _Definition("patient_sensitivity", "Patients with a hit", "share", measure)
    yield _Definition("false_marks", "False marks an image", "rate", false_marks.mean, lower_is_better=True)
    yield _Definition(
        "benign_marks", "Benign marks an image", "rate", benign_marks.mean, lower_is_better=True
    )
    for rate in FALSE_MARK_RATES:
        key, title = f"sensitivity_at_{rate:g}", f"Clusters at {rate:g} false marks"
        yield _Definition(
            key, title, "share", partial(found_at, rate), threshold=partial(threshold_for, rate)
        )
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

    def threshold(copies: Copies) -> float:
        clear = negative.of(copies)
        return threshold_at(clear, len(clear), 1 - SPECIFICITY)

    def sensitivity(copies: Copies) -> tuple[float, float]:
        return positive.reaching(threshold(copies), copies) if negative.mean(copies)[1] else (0, 0)

    yield _Definition("image_auc", "Image-level AUC", "score", area, is_count=False)
    title = f"Images at specificity {SPECIFICITY}"
    yield _Definition("image_sensitivity", title, "share", sensitivity, threshold=threshold)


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
