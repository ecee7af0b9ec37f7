"""What the study page draws for each mammogram: how it hangs, its marks, and what readers decided."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from node.audit.contents import StudyImage
from node.operate.review.decisions import CLUSTERS, WHOLE_IMAGE, Decision, decisions_on
from node.operate.stored_image import StoredImage, stored_image
from node.web.viewer.hanging import Hanging, hang
from pipeline.records import Cluster, Outline, Point

MAX_PANES = 16
MAX_REGION_PX = 2048
_MIN_CROP_MM = 18


@dataclass(frozen=True, kw_only=True)
class Region:
    """A mark of the node's, or a cluster that a reader holds to be there."""

    label: str  # a mark has the number that the reports give it
    outline: Outline
    top: Point  # the outline's highest point on the screen, where its label stands
    crop: tuple[int, int, int, int]  # x, y, width and height in stored pixels
    crop_box: tuple[float, float, float, float]  # the crop on the screen
    rank: int | None  # among the image's marks, from 1
    cluster: Cluster | None
    decision: Decision | None


@dataclass(frozen=True, kw_only=True)
class Pane:
    image: StudyImage
    stored: StoredImage
    hanging: Hanging | None  # None if there is no picture to show
    regions: list[Region]
    reading: Decision | None  # of the whole image

    @property
    def content_box(self) -> tuple[float, float, float, float]:
        """What should fill the pane: the breast if it is known, or else the whole image."""
        assert self.hanging
        rows, columns = self.stored.shape
        findings = self.stored.findings
        return self.hanging.box(findings.breast if findings else ((-0.5, -0.5), (columns - 0.5, rows - 0.5)))


def panes_of(connection: Connection, mammograms: Sequence[StudyImage]) -> list[Pane]:
    panes: list[Pane] = []
    decided = decisions_on(connection, [image.id for image in mammograms])
    for image in mammograms:
        stored = stored_image(connection, image.id)
        hanging = hang(stored) if all(stored.shape) else None
        regions = _regions(stored, hanging, decided[image.id]) if hanging else []
        reading = next((each for each in decided[image.id] if each.verdict in WHOLE_IMAGE), None)
        shown = None if stored.why_not_shown else hanging
        panes.append(Pane(image=image, stored=stored, hanging=shown, regions=regions, reading=reading))
    return panes


def _regions(image: StoredImage, hanging: Hanging, decided: list[Decision]) -> list[Region]:
    def region(label: str, outline: Outline, rank: int | None, cluster: Cluster | None) -> Region:
        x, y, width, height = crop = _crop_around(outline, image)
        return Region(
            label=label,
            outline=outline,
            top=min(map(hanging.place, outline), key=lambda point: point[1]),
            crop=crop,
            crop_box=hanging.box(((x - 0.5, y - 0.5), (x + width - 0.5, y + height - 0.5))),
            rank=rank,
            cluster=cluster,
            decision=by_outline.pop(outline, None),
        )

    by_outline = {each.outline: each for each in decided}
    marks = image.findings.marks if image.findings else ()
    regions = [region(str(rank), mark.outline, rank, mark) for rank, mark in enumerate(marks, 1)]
    # What is left was added by a reader, or accepted before a new analysis moved or dropped the mark.
    own = [each.outline for each in by_outline.values() if each.verdict in CLUSTERS]
    return regions + [region(f"A{n}", outline, None, None) for n, outline in enumerate(own, 1)]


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
