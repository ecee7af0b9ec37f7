"""Our own format: one JSON object a line, each describing one image or crop."""

import difflib
import json
from functools import lru_cache
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict

from node.batch.evaluate.labels.categories import Category
from node.batch.evaluate.labels.collector import ABOUT_AN_IMAGE, LabelCollector
from node.batch.evaluate.labels.records import CropKind, LabelledCrop, Polygon
from node.batch.evaluate.labels.shapes import FORMS, outline_from
from pipeline.scoring import Box

_MASK_CATEGORIES = {  # the fields that may name a mask file
    **dict.fromkeys(("clusters", "masks", "mask"), Category.CLUSTER),
    "specks": Category.SPECK,
    "breast": Category.BREAST,
    "pectoral": Category.PECTORAL,
}
_SHAPES = ("boxes", *_MASK_CATEGORIES)
_OF_IMAGES = frozenset({"file", *ABOUT_AN_IMAGE, *_SHAPES})
_OF_CROPS = frozenset(LabelledCrop.model_fields) - {"path"}


class _OtherShapes(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    clusters: list[Polygon] = []
    specks: list[Box] = []
    boxes: list[Box] = []
    masks: list[str] = []
    mask: list[str] = []


def read_lines(text: str, collector: LabelCollector) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with collector.at(place := f"line {number}"):
                # Files that were joined keep their byte-order marks.
                read_entry(parse_json(line.removeprefix("\ufeff")), place, collector)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def read_entry(fields: object, place: str, collector: LabelCollector) -> None:
    if not isinstance(fields, dict):
        raise ValueError("each line must be one JSON object, in braces")
    # A line with a whole image's labels is one, and its `kind` is then a field of the site's own.
    kind = str(fields.get("kind")).strip().lower()
    is_crop = kind in get_args(CropKind) and not any(map(fields.get, ("calcifications", *_SHAPES)))
    known = _OF_CROPS if is_crop else _OF_IMAGES
    if slip := misspelling(frozenset(fields), known):
        raise ValueError(f"{slip[0]!r} is not a field; is {slip[1]!r} meant?")
    given = {name: value for name, value in fields.items() if name in known and value not in (None, "")}
    draft = collector.new_draft(place, given.get("file"))
    if is_crop:
        crop = LabelledCrop.model_validate({"patient": draft.file, **given, "kind": kind, "path": draft.path})
        collector.entries.append((place, crop))
        return
    masks = {name: given.pop(name) for name in _MASK_CATEGORIES if isinstance(given.get(name), str)}
    draft.fields = given
    if masks or given.keys() & {"boxes", "masks", "mask"}:
        others = _OtherShapes.model_validate(given)
        given |= {"clusters": others.clusters, "specks": others.specks}
        for box in others.boxes:
            draft.add(Category.CLUSTER, outline_from(dict(zip(FORMS[0], box, strict=True))))
        for name, file in (*masks.items(), *(("masks", each) for each in others.masks + others.mask)):
            collector.add_mask(draft, _MASK_CATEGORIES[name], collector.beside.find(file))
    collector.finish(draft)


@lru_cache(maxsize=256)
def misspelling(names: frozenset[str], known: frozenset[str]) -> tuple[str, str] | None:
    """A site may add fields of its own, but a misspelt one would silently drop its labels."""
    for name in sorted(names - known):
        if meant := difflib.get_close_matches(name.strip().lower(), known - names, 1, 0.82):
            return name, meant[0]
    return None
