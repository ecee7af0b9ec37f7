"""Gathers the marks of a study into lesions."""

from collections.abc import Mapping

from pipeline.location.frame import Frame, frame_of
from pipeline.location.place import locate
from pipeline.location.records import Lesion, Mark, View

_SAME_DEPTH_MM = 15.0


def find_lesions(views: Mapping[int, View]) -> tuple[Lesion, ...]:
    """Each mark is in exactly one lesion. `views` are keyed by the number that their marks are to bear."""
    frames = {image: frame for image, view in views.items() if (frame := frame_of(view))}
    marks = [
        Mark(image, number, cluster)
        for image, view in views.items()
        for number, cluster in enumerate(view.findings.clusters)
        if cluster.marked
    ]
    groups: list[list[Mark]] = []
    for mark in sorted(marks, key=lambda mark: -mark.cluster.score):
        fitting = [group for group in groups if all(_agree(mark, other, views, frames) for other in group)]
        if len(fitting) == 1:
            fitting[0].append(mark)
        else:
            groups.append([mark])
    return tuple(
        Lesion(
            number=number,
            side=(side := views[group[0].image].side),
            marks=tuple(group),
            location=locate([(frames[m.image], m.cluster.center) for m in group if m.image in frames], side),
        )
        for number, group in enumerate(groups, 1)
    )


def study_score(views: Mapping[int, View]) -> float | None:
    """The score of the best cluster, marked or not. None if nothing was analyzed."""
    scores = [cluster.score for view in views.values() for cluster in view.findings.clusters]
    return max(scores, default=0.0) if views else None


def _agree(one: Mark, other: Mark, views: Mapping[int, View], frames: Mapping[int, Frame]) -> bool:
    sides = {views[one.image].side, views[other.image].side}
    if one.image == other.image or sides not in ({"L"}, {"R"}) or not {one.image, other.image} <= set(frames):
        return False
    first, second = (frames[mark.image].depth_mm(mark.cluster.center) for mark in (one, other))
    return abs(first - second) <= _SAME_DEPTH_MM
