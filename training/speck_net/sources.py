"""Reads the labelled images and crops into what scenes are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from models.loader import Model
from node.batch.evaluate.labels import LabelledImage, Labels
from pipeline.anatomy import find_anatomy
from pipeline.grid import Grid
from training.calibration import MODERN_MM
from training.crops import Crop, crops_of_clusters, load_crop
from training.run import TrainingRun
from training.simulate.specks import noise_near
from training.speck_net.canvas import Stock
from training.speck_net.real_specks import RealSpeck, lift_specks

FINEST_MM = 0.07  # anything finer only costs time
# In units of the noise. A whole breast has many more chances to show a peak that is no calcification.
LEAST_IN_CROP, LEAST_IN_BREAST = 5.5, 9.0


@dataclass(frozen=True, kw_only=True)
class Source:
    """A labelled image, cut to its breast, on square pixels, turned as its anatomy says."""

    label: LabelledImage
    pixels: np.ndarray
    spacing_mm: float
    breast: np.ndarray
    noise: float

    @property
    def is_modern(self) -> bool:
        return self.spacing_mm <= MODERN_MM


@dataclass(frozen=True, kw_only=True)
class Material:
    sources: Sequence[Source]  # none has a labelled cluster
    crops: Sequence[Crop]
    specks: Sequence[tuple[str, list[RealSpeck]]]  # those of each picture, with its patient

    @property
    def stock(self) -> Stock:
        return Stock(crops=self.crops, specks=[specks for _, specks in self.specks])

    def of_patients(self, patients: set[str]) -> Self:
        return type(self)(
            sources=[source for source in self.sources if source.label.patient in patients],
            crops=[crop for crop in self.crops if crop.patient in patients],
            specks=[(patient, specks) for patient, specks in self.specks if patient in patients],
        )


def load_material(labels: Labels, run: TrainingRun) -> Material:
    """An image of which nothing is known is left out."""
    anatomy = run.model("anatomy")
    known = [i for i in labels.images if not i.clusters and (i.calcifications != "unknown" or i.is_benign)]
    sources = [_load_source(image, anatomy) for image in run.track(known, "reading")]
    crops = [*map(load_crop, labels.crops)]
    crops += [crop for image in labels.images if image.clusters for crop in crops_of_clusters(image)]
    specks = [
        (crop.patient, lift_specks(crop.pixels, crop.spacing_mm, LEAST_IN_CROP))
        for crop in crops
        if crop.kind == "lesion"
    ]
    specks += [
        (source.label.patient, lift_specks(source.pixels, (source.spacing_mm,) * 2, LEAST_IN_BREAST))
        for source in sources
        if source.label.calcifications == "present"
    ]
    return Material(sources=sources, crops=crops, specks=[pair for pair in specks if len(pair[1]) >= 2])


def _load_source(label: LabelledImage, anatomy_model: Model) -> Source:
    mammogram = label.load()
    spacing_mm = max(*mammogram.spacing_mm, FINEST_MM)
    anatomy = find_anatomy(mammogram, anatomy_model)
    grid = Grid.over(mammogram, spacing_mm, anatomy.orientation)
    breast = grid.from_stored(anatomy.breast)
    corner = np.maximum(breast.min(axis=0) - 3 / spacing_mm, 0).astype(int)
    right, bottom = (breast.max(axis=0) + 3 / spacing_mm).astype(int)
    pixels = grid.resample(mammogram.pixels)[corner[1] : bottom, corner[0] : right]
    breast -= corner
    inside = (breast[:: max(len(breast) // 12, 1)] + breast.mean(axis=0)) / 2
    return Source(
        label=label,
        pixels=pixels.astype(mammogram.pixels.dtype),
        spacing_mm=spacing_mm,
        breast=breast,
        noise=float(np.median([noise_near(pixels, spacing_mm, point) for point in inside.tolist()])),
    )
