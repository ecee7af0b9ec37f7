"""What the study page draws for each mammogram: how it hangs, its marks, and what readers decided."""

import io
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydicom import Dataset
from sqlalchemy import Connection, select

from node.analysis.lesions import study_findings
from node.audit.contents import StudyImage
from node.dicom.header import read_header
from node.dicom.kinds import is_close_up
from node.flow.report.summary import DictatedLesion
from node.operate.review.history import (
    CLUSTERS,
    WHOLE_IMAGE,
    Decision,
    Verdict,
    by_mark,
    histories_of,
    standing,
    unreplaced,
)
from node.operate.stored_image import StoredImage, stored_image
from node.state.database.tables import headers
from node.web.viewer.hanging import Hanging, hang
from node.web.viewer.order import Place, places_of
from pipeline.records import Cluster, Outline, Point

MAX_PANES = 16  # even, so that no pair is split between pages
MAX_REGION_PX = 2048
MAX_ENTRIES = 30  # of an image's history on the page; the API has all
_MIN_CROP_MM = 18


@dataclass(frozen=True, kw_only=True)
class Region:
    """A mark of the node's, or the place of a decision that belongs to no mark."""

    label: str  # a mark has its lesion's number, as in the reports
    name: str  # within its image
    outline: Outline
    top: Point  # the outline's highest point on the screen, where its label stands
    crop: tuple[int, int, int, int]  # x, y, width and height in stored pixels
    crop_box: tuple[float, float, float, float]  # the crop on the screen
    rank: int | None  # among the image's marks, from 1
    cluster: Cluster | None
    lesion: DictatedLesion | None
    decision: Decision | None


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A line of an image's history."""

    subject: str
    decision: Decision
    can_be_undone: bool


@dataclass(frozen=True, kw_only=True)
class Pane:
    place: Place
    stored: StoredImage
    is_close_up: bool
    hanging: Hanging | None  # None if there is no picture to show
    nipple_line: tuple[Point, Point] | None
    regions: list[Region]
    reading: Decision | None  # of the whole image
    history: list[Entry]  # newest first

    @property
    def image(self) -> StudyImage:
        return self.place.image

    @property
    def has_cluster(self) -> bool:
        return any(each.decision and each.decision.verdict in CLUSTERS for each in self.regions)

    @property
    def notes(self) -> list[str]:
        """Without that on an unsearched part, which has a place of its own."""
        findings, outcome = self.stored.findings, self.stored.outcome
        stated = findings and findings.unsearched and findings.unsearched.sentence
        return [note for note in outcome.notes if note != stated] if findings and outcome else []

    @property
    def unsearched(self) -> list[Outline]:
        """On the screen, so that the hatching is alike on all images."""
        part = self.stored.findings and self.stored.findings.unsearched
        return (
            [tuple(map(self.hanging.place, each)) for each in part.regions] if part and self.hanging else []
        )

    @property
    def content_box(self) -> tuple[float, float, float, float]:
        """What should fill the pane: the breast if it is known, or else the whole image."""
        assert self.hanging
        rows, columns = self.stored.shape
        if not (findings := self.stored.findings):
            return self.hanging.box(((-0.5, -0.5), (columns - 0.5, rows - 0.5)))
        beyond = [
            *(findings.unsearched.regions if findings.unsearched else ()),
            *(each.outline for each in self.regions),
        ]
        return self.hanging.box(sum(beyond, findings.breast))


def kept_headers(connection: Connection, image_ids: Collection[int]) -> dict[int, Dataset]:
    kept = connection.execute(
        select(*headers.c["image_id", "header"]).where(headers.c.image_id.in_(image_ids))
    )
    return dict.fromkeys(image_ids, Dataset()) | {
        image_id: read_header(io.BytesIO(header)) for image_id, header in kept if header
    }


def nipple_line(image: StoredImage, header: Dataset) -> tuple[Point, Point] | None:
    return (
        study_findings([(header, image.outcome)]).nipple_line(0) if image.outcome and image.findings else None
    )


def lesions_by_mark(lesions: Sequence[DictatedLesion], image_id: int) -> dict[int, DictatedLesion]:
    return {mark.mark: lesion for lesion in lesions for mark in lesion.marks if mark.image_id == image_id}


def panes_of(
    connection: Connection, mammograms: Sequence[StudyImage], lesions: Sequence[DictatedLesion], skip: int
) -> list[Pane]:
    """One page of them."""
    kept = kept_headers(connection, [image.id for image in mammograms])
    places = places_of(mammograms, kept)[skip : skip + MAX_PANES]
    histories = histories_of(connection, [place.image.id for place in places])
    panes = []
    for place in places:
        stored = stored_image(connection, place.image.id)
        header, history = kept[stored.id], histories[stored.id]
        hanging = hang(stored, is_close_up=is_close_up(header)) if all(stored.shape) else None
        its_lesions = lesions_by_mark(lesions, stored.id)
        pane = Pane(
            place=place,
            stored=stored,
            is_close_up=is_close_up(header),
            hanging=None if stored.why_not_shown else hanging,
            nipple_line=nipple_line(stored, header),
            regions=_regions(stored, hanging, history, its_lesions) if hanging else [],
            reading=next((each for each in standing(history) if each.verdict in WHOLE_IMAGE), None),
            history=_entries(stored, history),
        )
        panes.append(pane)
    return panes


def _regions(
    image: StoredImage, hanging: Hanging, history: list[Decision], lesions: dict[int, DictatedLesion]
) -> list[Region]:
    """Each decision that stands is in exactly one, unless it is on the whole image."""

    def region(
        label: str, name: str, outline: Outline, decision: Decision | None, rank: int | None = None
    ) -> Region:
        x, y, width, height = crop = _crop_around(outline, image)
        return Region(
            label=label,
            name=name,
            outline=outline,
            top=min(map(hanging.place, outline), key=lambda point: point[1]),
            crop=crop,
            crop_box=hanging.box(((x - 0.5, y - 0.5), (x + width - 0.5, y + height - 0.5))),
            rank=rank,
            cluster=marks[rank - 1] if rank else None,
            lesion=lesions.get(rank or 0),
            decision=decision,
        )

    held, marks = standing(history), image.findings.marks if image.findings else ()
    on_marks, labels, regions = by_mark(image, held), _own_labels(history), []
    for rank, mark in enumerate(marks, 1):
        label = str(lesions[rank].number) if rank in lesions else f"M{rank}"
        regions.append(region(label, f"mark {rank}", mark.outline, on_marks.get(rank), rank))
    for each in held:
        if each.outline and each not in on_marks.values():
            regions.append(region(labels[each.outline], _subject(image, each, labels), each.outline, each))
    return regions


def _own_labels(history: list[Decision]) -> dict[Outline, str]:
    """A1 for an added cluster and E1 for an earlier mark. None changes when another is withdrawn."""
    added = dict.fromkeys(each.outline for each in history if each.verdict is Verdict.ADDED)
    marked = dict.fromkeys(each.outline for each in history if each.outline and each.outline not in added)
    return {
        outline: f"{letter}{number}"
        for letter, outlines in (("A", added), ("E", marked))
        for number, outline in enumerate(outlines, 1)
    }


def _subject(image: StoredImage, decision: Decision, labels: dict[Outline, str]) -> str:
    if not decision.outline:
        return "the whole image"
    marks = [mark.outline for mark in image.findings.marks] if image.findings else []
    if decision.outline in marks:
        return f"mark {marks.index(decision.outline) + 1}"
    label = labels[decision.outline]
    return f"{'cluster' if label.startswith('A') else 'earlier mark'} {label}"


def _entries(image: StoredImage, history: list[Decision]) -> list[Entry]:
    labels, latest = _own_labels(history), {each.id for each in unreplaced(history)}
    return [
        Entry(subject=_subject(image, each, labels), decision=each, can_be_undone=each.id in latest)
        for each in reversed(history[-MAX_ENTRIES:])
    ]


def _crop_around(outline: Outline, image: StoredImage) -> tuple[int, int, int, int]:
    """Square in the breast, with a margin, and moved inside the image."""
    row_mm, column_mm = (image.outcome and image.outcome.spacing_mm) or (0.1, 0.1)
    xs, ys = zip(*outline, strict=True)
    side_mm = max(_MIN_CROP_MM, 1.25 * (max(xs) - min(xs)) * column_mm, 1.25 * (max(ys) - min(ys)) * row_mm)

    def span(values: Sequence[float], mm: float, extent: int) -> tuple[int, int]:
        length = min(math.ceil(side_mm / mm), extent, MAX_REGION_PX)
        return min(max(round((min(values) + max(values) - length) / 2), 0), extent - length), length

    (x, width), (y, height) = span(xs, column_mm, image.shape[1]), span(ys, row_mm, image.shape[0])
    return x, y, width, height
