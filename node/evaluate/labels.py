"""Reads a labels file: one JSON object a line, each describing one image. See docs/evaluate.md."""

from pathlib import Path
from typing import Annotated, Literal

import cv2
from pydantic import BaseModel, ConfigDict, Field

from node.errors import NodeError
from pipeline.records import Mammogram, Outline
from pipeline.scoring import Box

Polygon = Annotated[Outline, Field(min_length=3)]


class LabelsError(NodeError):
    """The labels file cannot be used; the message names the line."""


class LabelledImage(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    file: str
    path: Path
    set: str = "all"
    patient: str
    split: str | None = None
    spacing_mm: float | None = None
    view: str | None = None
    side: str | None = None
    birads: str | None = None
    calcifications: Literal["none", "present", "unknown"] = "unknown"
    clusters: tuple[Polygon, ...] = ()
    specks: tuple[Box, ...] = ()
    pectoral: Polygon | None = None
    breast: Polygon | None = None

    @property
    def is_clear(self) -> bool:
        """It has no calcification, so every mark on it is false."""
        return self.calcifications == "none"

    @property
    def is_benign(self) -> bool:
        """It was read as normal or benign, so every mark on it is unwanted."""
        return self.birads in ("1", "2") and not self.clusters

    def load(self) -> Mammogram:
        pixels = cv2.imread(str(self.path), cv2.IMREAD_ANYDEPTH)
        spacing = (self.spacing_mm, self.spacing_mm)
        return Mammogram(pixels=pixels, spacing_mm=spacing, view=self.view, side=self.side)


def read_labels(path: Path, split: str | None = None) -> list[LabelledImage]:
    import json

    rows = [json.loads(line) for line in Path(path).read_text("utf-8-sig").splitlines() if line.strip()]
    images = [LabelledImage(**row, path=Path(path).parent / row["file"]) for row in rows]
    return [image for image in images if split in (None, image.split)]
