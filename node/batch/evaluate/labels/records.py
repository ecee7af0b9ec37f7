"""What is known of one labelled image or crop, whichever format it came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from node.analysis.files import read_mammogram
from node.analysis.pictures import decode_picture
from node.batch.evaluate.labels.names import plain_name
from node.errors import NodeError
from pipeline.records import Mammogram, Outline
from pipeline.scoring import Box

Polygon = Annotated[Outline, Field(min_length=3)]
Name = Annotated[str, AfterValidator(plain_name)]
Code = Annotated[str, StringConstraints(to_upper=True)]
Birads = Annotated[str, StringConstraints(to_lower=True, pattern="^([0-6]|4[a-cA-C])$")]
Spacing = Annotated[float, Field(gt=0)]
CropKind = Literal["lesion", "benign", "control"]
CROP_SIDES_MM = (3, 100)
PICTURE_SUFFIXES = (".png", ".pgm", ".tif", ".tiff", ".jpg", ".jpeg")


class LabelsError(NodeError):
    """The labels cannot be used; the message says where and why."""


class LabelledFile(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True
    )

    file: str  # as the labels file spells it
    path: Path
    set: Name = "all"
    patient: Name = Field(repr=False)
    split: Name | None = None

    @property
    def patient_key(self) -> tuple[str, str]:
        return self.set, self.patient

    @property
    def names_patient(self) -> bool:
        """Where the labels name none, the file stands in."""
        return self.patient != plain_name(self.file)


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
    drawn_on: tuple[int, int] | None = Field(None, exclude=True)  # rows and columns, if the labels tell
    has_other_findings: bool = Field(False, exclude=True)  # such as a mass

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.is_clear and (self.clusters or self.specks):
            raise ValueError("calcifications is none, yet clusters or specks are labelled")
        if any(x1 < x0 or y1 < y0 for x0, y0, x1, y1 in self.specks):
            raise ValueError("a speck is [left, top, right, bottom], not a corner and a size")
        if self.spacing_mm is None and self.path.suffix.lower() in PICTURE_SUFFIXES:
            raise ValueError("a picture needs spacing_mm, or give --spacing for all")
        return self

    @property
    def is_clear(self) -> bool:
        """It has no calcification, so every mark on it is false."""
        return self.calcifications == "none"

    @property
    def is_benign(self) -> bool:
        """It was read as normal or benign, so every mark on it is unwanted."""
        return self.birads in ("1", "2") and not self.clusters

    @property
    def is_scored(self) -> bool:
        """Some figure compares its findings with its labels."""
        return any((self.clusters, self.specks, self.breast, self.pectoral, self.is_clear, self.is_benign))

    @property
    def is_unlabelled(self) -> bool:
        """Nothing says whether it has calcifications, and nothing suggests that it might."""
        is_suspect = self.has_other_findings or self.birads not in (None, "1")
        return self.calcifications == "unknown" and not (self.clusters or self.specks or is_suspect)

    def load(self) -> Mammogram:
        mammogram = read_mammogram(self.path, spacing_mm=self.spacing_mm, view=self.view)
        self.check_fit(mammogram)
        return mammogram

    def check_fit(self, mammogram: Mammogram) -> None:
        rows, columns = mammogram.pixels.shape
        if self.drawn_on and self.drawn_on != (rows, columns):
            raise LabelsError(
                f"The labels were drawn on {self.drawn_on[1]} columns and {self.drawn_on[0]} rows, "
                f"and the image has {columns} and {rows}"
            )
        for polygon in filter(None, (*self.clusters, self.breast, self.pectoral)):
            x, y = np.mean(polygon, axis=0)
            if not (-1 <= x <= columns and -1 <= y <= rows):
                raise LabelsError(
                    f"A label lies outside the {columns} columns and {rows} rows; a point is [x, y]"
                )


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
