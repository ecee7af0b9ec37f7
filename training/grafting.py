"""Sets real crops into a clear breast, for the two published methods.

Lesions, benign groups and controls go through the same steps, so neither the seam nor the film tells them apart.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from node.batch.evaluate.labels import CropKind
from pipeline.anatomy import Anatomy
from pipeline.field import Field, make_field
from pipeline.outlines import as_outline
from pipeline.records import Mammogram, Point
from training.crops import MAX_SIDE_MM, Crop, graft, pick
from training.sowing import spots

REACH_MM = MAX_SIDE_MM * 0.7  # of the tissue that is kept around a graft; its noise is measured there
DEPTH_MM = 8  # from a graft's middle to the skin


@dataclass(frozen=True, kw_only=True)
class Graft:
    kind: CropKind
    field: Field  # of the tissue around it alone
    inside: np.ndarray  # the mask of the crop, on the field's grid


def grafts(
    mammogram: Mammogram,
    anatomy: Anatomy,
    crops: Sequence[Crop],
    counts: Mapping[CropKind, int],
    rng: np.random.Generator,
) -> Iterator[Graft]:
    """Up to so many of each kind, each in a copy of its own."""
    places = spots(mammogram, anatomy, rng, depth_mm=DEPTH_MM)
    kinds = [kind for kind, count in counts.items() for _ in range(count)]
    for kind in kinds if places else ():
        if (crop := pick(crops, kind, rng)) is None:
            continue
        host, around, center = _surroundings(mammogram, anatomy, places[rng.integers(len(places))])
        corners = graft(host.pixels, min(host.spacing_mm), center, crop, rng)
        if corners is not None:
            field = make_field(host, around)
            inside = np.zeros(field.band.shape, np.uint8)
            cv2.fillConvexPoly(inside, np.rint(field.from_stored(corners)).astype(np.int32), 1)
            yield Graft(kind=kind, field=field, inside=inside.view(bool))


def _surroundings(mammogram: Mammogram, anatomy: Anatomy, place: Point) -> tuple[Mammogram, Anatomy, Point]:
    """A copy of the tissue around a place, its anatomy, and the place in it."""
    reach_px = REACH_MM / np.array(mammogram.spacing_mm[::-1])
    left, top = np.maximum(place - reach_px, 0).astype(int)
    right, bottom = (place + reach_px).astype(int)
    pixels = mammogram.pixels[top:bottom, left:right].astype(np.float32)
    breast = np.clip(np.subtract(anatomy.breast, (left, top)), 0, np.subtract(pixels.shape[::-1], 1))
    return (
        replace(mammogram, pixels=pixels),
        replace(anatomy, breast=as_outline(breast), pectoral=None),
        (place[0] - left, place[1] - top),
    )
