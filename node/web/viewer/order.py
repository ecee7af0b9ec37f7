"""The order in which a study's mammograms hang, and a label that tells each from the others."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from pydicom import Dataset

from node.audit.contents import StudyImage
from node.dicom.kinds import in_words, is_close_up, kinds_of
from node.dicom.views import modifiers_of
from node.records import Status

_VIEW_ORDER = {"MLO": 0, "CC": 1}
_NAMED_BY_KIND = ("M", "S")


@dataclass(frozen=True, kw_only=True)
class Place:
    image: StudyImage
    name: str  # such as "L CC ID"
    detail: str  # its kind, and which of several it is; empty for the only plain one
    pair: int  # shared with the other breast's image, if there is one

    @property
    def label(self) -> str:
        return f"{self.name} ({self.detail})" if self.detail else self.name


class _Sort(NamedTuple):
    """What the two images of a pair share, in the order of hanging."""

    is_close_up: bool
    kind: str
    view_order: int
    view: str
    modifiers: str


def places_of(mammograms: Sequence[StudyImage], headers: Mapping[int, Dataset]) -> list[Place]:
    """Pairs of one view and kind come first, right before left, so that none is split by the end of a row."""
    alike: dict[_Sort, list[StudyImage]] = defaultdict(list)
    for image in sorted(mammograms, key=lambda image: image.id):
        alike[_sort_of(image, headers[image.id])].append(image)
    groups: list[tuple[tuple[bool, bool, bool], list[Place]]] = []
    for sort, images in sorted(alike.items()):
        for repeat, group in enumerate(_paired(images)):
            # Of those without a partner the left come first, or two of them would look like a pair.
            is_single = len(group) == 1
            order = is_single, is_single and group[0].side == "R", repeat > 0
            groups.append((order, [_place(image, images, sort, len(groups)) for image in group]))
    return [place for _, group in sorted(groups, key=lambda each: each[0]) for place in group]


def _sort_of(image: StudyImage, header: Dataset) -> _Sort:
    modifiers = " ".join(each for each in modifiers_of(header) if each not in _NAMED_BY_KIND)
    kind = in_words(kinds_of(header))
    return _Sort(is_close_up(header), kind, _VIEW_ORDER.get(image.view, 2), image.view, modifiers)


def _paired(images: list[StudyImage]) -> list[list[StudyImage]]:
    """A repeat that could be analyzed takes the place in the pair of one that could not."""
    best_first = sorted(images, key=lambda image: image.status != Status.ANALYZED)
    right, left = ([image for image in best_first if image.side == side] for side in "RL")
    pairs = [[image for image in pair if image] for pair in zip_longest(right, left)]
    return pairs + [[image] for image in images if image.side not in ("R", "L")]


def _place(image: StudyImage, alike: list[StudyImage], sort: _Sort, pair: int) -> Place:
    repeats = [each.id for each in alike if each.name == image.name]
    which = f"{repeats.index(image.id) + 1} of {len(repeats)}" if len(repeats) > 1 else ""
    name = f"{image.name} {sort.modifiers}".strip()
    return Place(image=image, name=name, detail=", ".join(filter(None, (sort.kind, which))), pair=pair)
