"""Gathers the marks of a study into lesions, and scores the study."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, reduce

import numpy as np
from scipy.optimize import linear_sum_assignment

from pipeline.location.likeness import across_projections, in_a_part, in_one_projection
from pipeline.location.place import locate
from pipeline.location.records import Lesion, Mark, View
from pipeline.location.sightings import MeasuredView, Sighting

Group = list[Sighting]  # of one lesion
Likeness = Callable[[Sighting, Sighting], float]

_DOUBT = 1.0  # in log-odds: a pair must be this much better than the best way of doing without it


def find_lesions(views: Mapping[int, MeasuredView]) -> tuple[Lesion, ...]:
    """Each mark is in exactly one lesion. `views` are keyed by the number that their marks are to bear."""
    groups = [group for breast in _breasts(views) for group in _gather(breast)]
    ranked = sorted((sorted(group, key=_rank) for group in groups), key=lambda group: _rank(group[0]))
    return tuple(_lesion(number, group) for number, group in enumerate(ranked, 1))


def study_score(views: Iterable[View]) -> float | None:
    """The score of the best cluster, marked or not. None if nothing was analyzed."""
    best = (max((cluster.score for cluster in view.findings.clusters), default=0.0) for view in views)
    return max(best, default=None)


def _breasts(views: Mapping[int, MeasuredView]) -> Iterable[list[Group]]:
    """The marks of each breast, image by image. An image of unknown side shares a breast with no other."""
    breasts = defaultdict(list)
    for image, on in views.items():
        clusters = enumerate(on.view.findings.clusters)
        if marks := [Sighting(Mark(image, number, each), on) for number, each in clusters if each.marked]:
            breasts[on.view.side or image].append(marks)
    return breasts.values()


def _gather(images: list[list[Sighting]]) -> list[Group]:
    """First within each projection, then across them, then the views of a part, and of those the aimed last."""
    projections, parts = defaultdict(list), []
    for marks in sorted(images, key=lambda marks: marks[0].on.view.is_aimed):
        view, alone = marks[0].on.view, [[mark] for mark in marks]
        if view.is_whole:
            projections[view.projection or marks[0].mark.image].append(alone)
        else:
            parts.append(alone)
    # Within a projection, doubt about which mark is which does not change how many lesions there are.
    within = [
        reduce(partial(_join, in_one_projection, 0.0), projections[name])
        for name in sorted(projections, key=str)
    ]
    groups: list[Group] = reduce(partial(_join, across_projections, _DOUBT), within, [])
    return reduce(partial(_join, in_a_part, _DOUBT), parts, groups)


def _join(likeness: Likeness, doubt: float, known: list[Group], new: list[Group]) -> list[Group]:
    """Adds each new group to a known one, or else to the list. No two of either list become one."""
    rows, columns = list(map(_one_per_projection, known)), list(map(_one_per_projection, new))
    odds = [[max(likeness(a, b) for a in row for b in column) for column in columns] for row in rows]
    pairs = dict(_sure_pairs(np.reshape(odds, (len(known), len(new))).clip(0), doubt))
    joined = [group + new[pairs[row]] if row in pairs else group for row, group in enumerate(known)]
    return joined + [group for column, group in enumerate(new) if column not in pairs.values()]


def _sure_pairs(odds: np.ndarray, doubt: float) -> Iterator[tuple[int, int]]:
    """Of the best way to pair rows with columns, the pairs that it would cost at least `doubt` to give up."""
    best = linear_sum_assignment(odds, maximize=True)
    for row, column in zip(*best, strict=True):
        is_sure = not doubt or odds[best].sum() - _best_without(odds, row, column) >= doubt
        if is_sure and odds[row, column] > 0:
            yield int(row), int(column)


def _best_without(odds: np.ndarray, row: int, column: int) -> float:
    odds = odds.copy()
    odds[row, column] = 0
    return float(odds[linear_sum_assignment(odds, maximize=True)].sum())


def _one_per_projection(group: Group) -> Group:
    """The best sighting in each, of those whose view tells the most: a nipple, and which way it hangs."""
    ranked = sorted(
        group, key=lambda each: (not each.on.frame, not each.on.handedness, _rank(each)), reverse=True
    )
    return list({each.on.view.projection: each for each in ranked}.values())


def _rank(sighting: Sighting) -> tuple[float, str, str, tuple[float, float]]:
    cluster, view = sighting.mark.cluster, sighting.on.view
    return -cluster.score, view.side, view.projection, cluster.center


def _lesion(number: int, group: Group) -> Lesion:
    side = group[0].on.view.side
    places = [
        (each.on.frame, each.mark.cluster.center) for each in _one_per_projection(group) if each.on.frame
    ]
    return Lesion(
        number=number, side=side, marks=tuple(each.mark for each in group), location=locate(places, side)
    )
