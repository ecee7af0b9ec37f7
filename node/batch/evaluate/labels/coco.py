"""COCO annotations: polygons, boxes and run-length masks."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from node.batch.evaluate.labels.collector import ABOUT_AN_IMAGE, Draft, LabelCollector
from node.batch.evaluate.labels.shapes import borders_of, outline_around, outline_from
from node.dicom.pixels import MAX_PIXELS
from pipeline.outlines import as_outline
from pipeline.records import Outline
from pipeline.scoring import Box

_TO_CENTRES = -0.5  # COCO counts from the corner of the first pixel
_Side = Annotated[int, Field(gt=0, le=0xFFFF)]


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class _Document(_Record):
    images: list[dict[str, Any]]
    annotations: list[dict[str, Any]] = []
    categories: list[dict[str, Any]] = []


class _Category(_Record):
    id: str
    name: str


class _Image(_Record):
    id: str
    file_name: str
    height: int | None = None
    width: int | None = None


class _Annotation(_Record):
    image_id: str
    category_id: str | None = None
    segmentation: Any = None
    bbox: Any = None


class _Shape(_Record):
    segmentation: list[list[Annotated[float, Field(gt=-1e6, lt=1e6)]]] = []
    bbox: Box | None = None


class _RunLengths(_Record):
    size: tuple[_Side, _Side]
    counts: list[Annotated[int, Field(ge=0, le=MAX_PIXELS)]]


def read_coco(fields: dict[str, Any], collector: LabelCollector) -> None:
    document = _Document.model_validate(fields)
    names: dict[str | None, str] = {None: ""}
    drafts: dict[str, Draft] = {}
    for index, each in enumerate(document.categories):
        with collector.at(f"categories[{index}]"):
            category = _Category.model_validate(each)
            if names.setdefault(category.id, category.name) != category.name:
                raise ValueError("an earlier category has the same id")
    for index, each in enumerate(document.images):
        with collector.at(place := f"images[{index}]"):
            image = _Image.model_validate(each)
            draft = collector.draft(place, image.file_name)
            if drafts.setdefault(image.id, draft) is not draft:
                raise ValueError("an earlier image has the same id")
            draft.state({name: each[name] for name in ABOUT_AN_IMAGE if each.get(name) not in (None, "")})
            if image.height and image.width:
                draft.state({"drawn_on": (image.height, image.width)})
    collector.refuse_faults()
    for index, each in enumerate(document.annotations):
        with collector.at(f"annotations[{index}]"):
            annotation = _Annotation.model_validate(each)
            if annotation.image_id not in drafts:
                raise ValueError("no image has its image_id")
            if document.categories and annotation.category_id not in names:
                raise ValueError("no category has its category_id")
            draft, name = drafts[annotation.image_id], names.get(annotation.category_id, "")
            outline = _outline(annotation, draft)
            if not (outline or name):
                raise ValueError("it has neither a segmentation nor a bbox")
            collector.add_finding(draft, name, outline)
    collector.finish_drafts()


def _outline(annotation: _Annotation, draft: Draft) -> Outline | None:
    """One annotation is one finding, however many parts it has."""
    if isinstance(runs := annotation.segmentation, dict):
        counts = runs.get("counts")
        runs = runs | {"counts": _unpacked(counts) if isinstance(counts, str) else counts}
        return _outline_of_runs(_RunLengths.model_validate(runs), draft)
    shape = _Shape.model_validate({"segmentation": runs or [], "bbox": annotation.bbox or None})
    if parts := [part for part in shape.segmentation if part]:
        if any(len(part) < 6 or len(part) % 2 for part in parts):
            raise ValueError("segmentation: a polygon is x and y of three points or more")
        points = [np.reshape(part, (-1, 2)) + _TO_CENTRES for part in parts]
        return as_outline(points[0]) if len(points) == 1 else outline_around(points)
    if not shape.bbox:
        return None
    corners = outline_from(dict(zip(("x", "y", "width", "height"), shape.bbox, strict=True)))
    return tuple((x + _TO_CENTRES, y + _TO_CENTRES) for x, y in corners)


def _outline_of_runs(runs: _RunLengths, draft: Draft) -> Outline:
    """The runs go down the columns, and begin with background."""
    rows, columns = runs.size
    if rows * columns > MAX_PIXELS:
        raise ValueError(f"segmentation: the mask has more than {MAX_PIXELS:,} pixels")
    if sum(runs.counts) != rows * columns:
        raise ValueError("segmentation: the counts do not add up to the size")
    if not any(runs.counts[1::2]):
        raise ValueError("segmentation: the mask is empty")
    draft.state({"drawn_on": runs.size})
    # Only the columns that hold something are unfolded.
    left, first = divmod(runs.counts[0], rows)
    counts = [first, *runs.counts[1 : len(runs.counts) // 2 * 2]]
    counts.append(-sum(counts) % rows)
    painted = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(-1, rows).T
    return outline_around([np.add(border, (left, 0)) for border in borders_of(painted)])


def _unpacked(text: str) -> list[int]:
    """Each character holds five bits of a signed number, low bits first, and a flag that more follow.

    From the fourth on, a number is the difference to the count two places before it.
    """
    counts: list[int] = []
    value = bits = 0
    for character in text:
        if not 0 <= (code := ord(character) - 48) < 64 or bits > 60:
            raise ValueError("segmentation: the counts are damaged")
        value, bits = value | (code & 31) << bits, bits + 5
        if code < 32:
            signed = value - (1 << bits if code & 16 else 0)
            counts.append(signed + (counts[-2] if len(counts) > 2 else 0))
            value = bits = 0
    return counts
