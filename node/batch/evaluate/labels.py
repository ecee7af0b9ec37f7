"""Reads a labels file: one JSON object a line, each describing one image or crop. See docs/evaluate.md."""

import difflib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from node.analysis.files import read_mammogram
from node.analysis.pictures import decode_picture
from node.errors import NodeError
from pipeline.records import Mammogram, Outline
from pipeline.scoring import Box

Polygon = Annotated[Outline, Field(min_length=3)]
Code = Annotated[str, StringConstraints(to_upper=True)]
Birads = Annotated[str, StringConstraints(to_lower=True, pattern="^([0-6]|4[a-cA-C])$")]
Spacing = Annotated[float, Field(gt=0)]
CropKind = Literal["lesion", "benign", "control"]
CROP_SIDES_MM = (3, 100)
_PICTURE_SUFFIXES = (".png", ".pgm", ".tif", ".tiff", ".jpg", ".jpeg")
_OF_WHOLE_IMAGES = ("calcifications", "clusters", "specks", "pectoral", "breast")
_FAULTS_SHOWN = 10


class LabelsError(NodeError):
    """The labels cannot be used; the message says where and why."""


class LabelledFile(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True
    )

    file: str  # as the labels file spells it
    path: Path
    set: str = "all"
    patient: str = Field(repr=False)
    split: str | None = None

    @property
    def patient_key(self) -> tuple[str, str]:
        return self.set, self.patient


class LabelledCrop(LabelledFile):
    """A picture of one group of calcifications, or of tissue without any. Only training uses it."""

    kind: CropKind
    spacing_mm: tuple[Spacing, Spacing]  # between rows, then between columns

    @field_validator("spacing_mm", mode="before")
    @classmethod
    def _one_for_both(cls, spacing: object) -> object:
        return spacing if isinstance(spacing, list | tuple) else (spacing, spacing)

    def load(self) -> np.ndarray:
        pixels = decode_picture(self.path.read_bytes())
        sides_mm = np.multiply(pixels.shape, self.spacing_mm)
        least, most = CROP_SIDES_MM
        if sides_mm.min() < least or sides_mm.max() > most:
            raise LabelsError(
                f"A crop's sides are {least} to {most} mm, and this one is {sides_mm[1]:.1f} by "
                f"{sides_mm[0]:.1f}; check spacing_mm, or leave out `kind` if it is a whole image"
            )
        return pixels


class LabelledImage(LabelledFile):
    spacing_mm: Spacing | None = None  # for a file that states none
    view: Code | None = None
    side: Code | None = None
    birads: Birads | None = None
    calcifications: Literal["none", "present", "unknown"] = "unknown"
    clusters: tuple[Polygon, ...] = ()
    specks: tuple[Box, ...] = ()
    pectoral: Polygon | None = None
    breast: Polygon | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.is_clear and (self.clusters or self.specks):
            raise ValueError("calcifications is none, yet clusters or specks are labelled")
        if any(x1 < x0 or y1 < y0 for x0, y0, x1, y1 in self.specks):
            raise ValueError("a speck is [left, top, right, bottom], not a corner and a size")
        if self.spacing_mm is None and self.path.suffix.lower() in _PICTURE_SUFFIXES:
            raise ValueError("a picture needs spacing_mm")
        return self

    @property
    def is_clear(self) -> bool:
        """It has no calcification, so every mark on it is false."""
        return self.calcifications == "none"

    @property
    def is_benign(self) -> bool:
        """It was read as normal or benign, so every mark on it is unwanted."""
        return self.birads in ("1", "2") and not self.clusters

    def load(self) -> Mammogram:
        mammogram = read_mammogram(self.path, spacing_mm=self.spacing_mm, view=self.view)
        rows, columns = mammogram.pixels.shape
        for polygon in filter(None, (*self.clusters, self.breast, self.pectoral)):
            x, y = np.mean(polygon, axis=0)
            if not (-1 <= x <= columns and -1 <= y <= rows):
                raise LabelsError(
                    f"A label lies outside the {columns} columns and {rows} rows; a point is [x, y]"
                )
        return mammogram


@dataclass(frozen=True, kw_only=True)
class Labels:
    images: list[LabelledImage]
    crops: list[LabelledCrop]

    @classmethod
    def of(cls, entries: Sequence[LabelledFile]) -> Self:
        return cls(
            images=[entry for entry in entries if isinstance(entry, LabelledImage)],
            crops=[entry for entry in entries if isinstance(entry, LabelledCrop)],
        )


def read_labels(path: Path, split: str | None = None) -> list[LabelledImage]:
    """The whole images of one split, or of all."""
    entries = read_entries(path)
    if not (images := Labels.of(entries).images):
        raise LabelsError(f"{path} lists no image" + ("; crops serve training alone" if entries else ""))
    if not (chosen := [image for image in images if split in (None, image.split)]):
        splits = sorted({image.split for image in images if image.split})
        raise LabelsError(f"{path} lists no image in the split {split!r}; it has {splits}")
    return chosen


def read_entries(path: Path) -> list[LabelledFile]:
    """Every image and crop. A fault in any line is refused, whichever split it is in."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise LabelsError(f"Cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise LabelsError(f"{path} is not UTF-8 text; save it as that") from error
    images, faults = {}, []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                images[number] = _parse(line, path.parent)
        except ValueError as error:
            faults.append(f"line {number}: {_explain(error)}")
    if faults := faults or _conflicts(images):
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
        raise LabelsError("\n  ".join([f"{path} cannot be used:", *faults[:_FAULTS_SHOWN], *more]))
    return list(images.values())


def _parse(line: str, folder: Path) -> LabelledFile:
    try:
        fields = json.loads(line.removeprefix("\ufeff"))  # files that were joined keep their marks
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(fields, dict):
        raise ValueError("each line must be one JSON object, in braces")
    # A line with a whole image's labels is one, and its `kind` is then a field of the site's own.
    kind = str(fields.get("kind")).strip().lower()
    is_crop = kind in get_args(CropKind) and not any(fields.get(name) for name in _OF_WHOLE_IMAGES)
    model = LabelledCrop if is_crop else LabelledImage
    known = model.model_fields.keys() - {"path"}
    # A site may add fields of its own, but a misspelt one would silently drop its labels.
    for name in sorted(fields.keys() - known):
        if meant := difflib.get_close_matches(name.strip().lower(), known - fields.keys(), 1, 0.82):
            raise ValueError(f"{name!r} is not a field; is {meant[0]!r} meant?")
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    if not isinstance(file := given.get("file"), str) or "\0" in file:
        raise ValueError("file must give the image's path")
    return model.model_validate({"patient": file, **given, "kind": kind, "path": folder / file})


def _explain(error: ValueError) -> str:
    """Without quoting the line, which may name a patient."""
    if isinstance(error, json.JSONDecodeError):
        return f"not one whole JSON object ({error.msg} at column {error.colno})"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else part for part in first["loc"])
        if place == "birads":
            return "birads: must be 0 to 6, 4a, 4b or 4c"
        return f"{place}: {first['msg']}" if place else first["msg"].removeprefix("Value error, ")
    return str(error)


def _conflicts(images: dict[int, LabelledFile]) -> list[str]:
    first_of_file: dict[Path, int] = {}
    first_of_patient: dict[tuple[str, str], int] = {}
    faults = []
    for number, image in images.items():
        if (earlier := first_of_file.setdefault(image.path, number)) != number:
            faults.append(f"line {number}: the same file as line {earlier}")
        earlier = first_of_patient.setdefault(image.patient_key, number)
        if images[earlier].split != image.split:
            faults.append(f"line {number}: the same patient as line {earlier}, in another split")
    return faults
