"""What the readers of all formats share: the labels of one image as they gather, and the faults."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from node.batch.analyze.inputs import header_of
from node.batch.evaluate.labels.categories import Category, category_of
from node.batch.evaluate.labels.masks import Mask
from node.batch.evaluate.labels.names import Files, plain_name
from node.batch.evaluate.labels.records import LabelledFile, LabelledImage, LabelsError
from node.batch.evaluate.labels.shapes import box_around, outline_around
from node.dicom.spacing import spacing_of
from node.terminal.text import printable
from pipeline.records import Outline

SPECK_MM = 1.0  # nothing smaller is a cluster
ABOUT_AN_IMAGE = ("patient", "set", "split", "spacing_mm", "view", "side", "birads", "calcifications")
_USUAL_SPACING_MM = 0.1  # groups the regions on an image that has none, and so will not be analyzed
_FAULTS_SHOWN = 10
_MASKS_A_LINE = 200  # of progress, as each takes a tenth of a second


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    images: Path | None = None  # where the images are, if not beside the labels
    spacing_mm: float | None = None  # for an image of which the labels state none
    categories: tuple[str, ...] = ()  # the site's names for a cluster
    encoding: str = "utf-8"


@dataclass
class Draft:
    """The labels of one image so far."""

    place: str  # where it is first named, such as "line 3"
    file: str
    path: Path
    fields: dict[str, Any] = field(default_factory=dict)
    is_normal: bool = False

    def state(self, about: Mapping[str, Any]) -> None:
        """Each of an image's rows may repeat what holds for the image, or leave it out."""
        for name, value in about.items():
            earlier = self.fields.setdefault(name, value)
            if name == "birads":  # of each lesion, and the gravest is the image's
                self.fields[name] = max(earlier, value, key=lambda each: str(each).replace("0", "3"))
            elif earlier != value:
                what = "the image's size" if name == "drawn_on" else name
                raise ValueError(f"{what} is not as in {self.place}, which has the same image")

    def add(self, category: Category, outline: Outline) -> None:
        if category in (Category.BREAST, Category.PECTORAL):
            if self.fields.setdefault(category.value, outline) != outline:
                raise ValueError(f"the image has a second {category} outline")
        elif category is Category.SPECK:
            self.fields.setdefault("specks", []).append(box_around(outline))
        else:
            self.fields.setdefault("clusters", []).append(outline)


class LabelCollector:
    """Gathers the images, findings and faults of one pass over a site's labels."""

    def __init__(self, path: Path, options: LabelOptions) -> None:
        self.path, self.options = path, options
        self.entries: list[tuple[str, LabelledFile]] = []  # each with its place
        self.masks: set[Path] = set()
        self.other_findings: Counter[str] = Counter()
        self.beside = Files(path if path.is_dir() else path.parent)
        self.images = Files(options.images, path.parent) if options.images else self.beside
        self._drafts: dict[Path, Draft] = {}
        self._faults: dict[str, list[str]] = {}  # the places of each

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Notes a fault and goes on, so that the user learns of all at once."""
        try:
            yield
        except ValueError as error:
            self._faults.setdefault(_explain(error), []).append(place)

    def refuse_faults(self) -> None:
        lines = [
            f"{places[0]}{f' and {len(places) - 1} more' * (len(places) > 1)}: {fault}"
            for fault, places in self._faults.items()
        ]
        if len(lines) > _FAULTS_SHOWN:
            lines[_FAULTS_SHOWN:] = [f"and {len(lines) - _FAULTS_SHOWN} more"]
        if lines:
            raise LabelsError("\n  ".join(map(printable, [f"{self.path} cannot be used:", *lines])))

    def new_draft(self, place: str, file: object) -> Draft:
        if not isinstance(file, str) or "\0" in file or not plain_name(file):
            raise ValueError("file must give the image's path")
        return Draft(place, file, self.images.find(file))

    def draft(self, place: str, file: object) -> Draft:
        """For formats that name an image once for each finding. `finish_drafts` ends them."""
        new = self.new_draft(place, file)
        return self._drafts.setdefault(new.path, new)

    def add_finding(self, draft: Draft, name: str, shape: Outline | Path | None) -> None:
        category = category_of(name, self.options.categories)
        if category is Category.OTHER:
            if isinstance(shape, Path):
                self.masks.add(shape)
            self.other_findings[name] += 1
            draft.fields["has_other_findings"] = True
        elif isinstance(shape, Path):
            self.add_mask(draft, category, shape)
        elif category is Category.NOTHING:
            if shape:
                raise ValueError(f"a finding of {name!r} has a place; leave it empty")
            draft.is_normal = True
        elif shape:
            draft.add(category, shape)
        elif name:
            raise ValueError(f"a finding of {name!r} has no place; give its box, outline or mask")

    def finish(self, draft: Draft) -> None:
        fields = {"patient": draft.file, "spacing_mm": self.options.spacing_mm} | draft.fields
        if draft.is_normal:
            fields.setdefault("calcifications", "none")
        image = LabelledImage.model_validate(fields | {"file": draft.file, "path": draft.path})
        self.entries.append((draft.place, image))

    def finish_drafts(self) -> None:
        for draft in self._drafts.values():
            for name in draft.fields.keys() & {"clusters", "specks"}:  # a repeated row is one finding
                draft.fields[name] = list(dict.fromkeys(draft.fields[name]))
            with self.at(draft.place):
                self.finish(draft)

    def add_mask(self, draft: Draft, category: Category, path: Path) -> None:
        self.masks.add(path)
        if len(self.masks) % _MASKS_A_LINE == 0:
            print(f"Masks: {len(self.masks)}", file=sys.stderr, flush=True)
        mask = Mask.read(path)
        if draft.fields.setdefault("drawn_on", mask.pixels.shape) != mask.pixels.shape:
            raise ValueError("the masks of one image differ in size")
        if category is Category.NOTHING:
            if mask.levels:
                raise ValueError("the image is said to have no finding, yet its mask is not empty")
            draft.is_normal = True
        elif category is Category.CLUSTER:
            spacing_mm = self._spacing_of(draft)
            for outline in map(outline_around, mask.groups(spacing_mm)):
                draft.add(Category.SPECK if is_speck_sized(outline, spacing_mm) else category, outline)
        elif category is Category.SPECK:
            for region in mask.regions():
                draft.add(category, outline_around([region]))
        elif mask.levels:
            draft.add(category, outline_around([max(mask.regions(), key=len)]))

    def _spacing_of(self, draft: Draft) -> float:
        if (header := header_of(draft.path)) and (spacing := spacing_of(header)):
            return spacing.mm[0]
        stated = draft.fields.get("spacing_mm") or self.options.spacing_mm or _USUAL_SPACING_MM
        if not isinstance(stated, str | int | float) or not float(stated) > 0:
            raise ValueError("spacing_mm: must be a number over 0")
        return float(stated)


def is_speck_sized(outline: Outline, spacing_mm: float) -> bool:
    return bool(np.ptp(outline, axis=0).max() * spacing_mm < SPECK_MM)


def _explain(error: ValueError) -> str:
    """Without quoting the line, which may name a patient."""
    if isinstance(error, json.JSONDecodeError):
        return f"not one whole JSON object ({error.msg} at column {error.colno})"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])[1:]
        if place == "birads":
            return "birads: must be 0 to 6, 4a, 4b or 4c"
        message = first["msg"].removeprefix("Value error, ")
        return f"{place}: {message}" if place else message
    return str(error)
