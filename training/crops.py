"""Real calcifications, cropped, and how they are set into another breast."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from node.batch.evaluate.labels import CropKind, LabelledCrop, LabelledImage
from pipeline.grid import ORIENTATIONS
from pipeline.records import Point
from training.simulate.specks import log_uniform

MAX_SIDE_MM = 32
WHOLE_MM = 9  # a smaller crop is likely to show only a piece of its lesion
MARGIN_MM, SEAM_MM = 1.5, 0.8
DETAIL_MM = 1.5  # what is coarser than this stays the host's own


@dataclass(frozen=True, kw_only=True)
class Crop:
    kind: CropKind
    patient: str
    pixels: np.ndarray  # float32
    spacing_mm: tuple[float, float]


def load_crop(label: LabelledCrop) -> Crop:
    pixels = _middle(label.load(), label.spacing_mm)
    return Crop(kind=label.kind, patient=label.patient, pixels=pixels, spacing_mm=label.spacing_mm)


def crops_of_clusters(label: LabelledImage) -> list[Crop]:
    mammogram, crops = label.load(), []
    margin_px = MARGIN_MM / np.array(mammogram.spacing_mm[::-1])
    for outline in label.clusters:
        left, top = np.maximum(np.min(outline, axis=0) - margin_px, 0).astype(int)
        right, bottom = (np.max(outline, axis=0) + margin_px).astype(int)
        pixels = _middle(mammogram.pixels[top:bottom, left:right], mammogram.spacing_mm)
        crops.append(
            Crop(kind="lesion", patient=label.patient, pixels=pixels, spacing_mm=mammogram.spacing_mm)
        )
    return crops


def pick(crops: Sequence[Crop], kind: CropKind, rng: np.random.Generator) -> Crop | None:
    """A patient with many crops, or with only small pieces, does not get more than her share."""
    own = [crop for crop in crops if crop.kind == kind]
    if not own:
        return None
    _, patients, counts = np.unique([crop.patient for crop in own], return_inverse=True, return_counts=True)
    sides_mm = np.array([np.multiply(crop.pixels.shape, crop.spacing_mm).max() for crop in own])
    weights = np.minimum(sides_mm / WHOLE_MM, 1) ** 3 / np.sqrt(counts[patients])
    return own[rng.choice(len(own), p=weights / weights.sum())]


def graft(
    host: np.ndarray,
    spacing_mm: float,
    center: Point,
    crop: Crop,
    rng: np.random.Generator,
    *,
    plain: bool = False,
) -> np.ndarray | None:
    """Puts the crop's detail in the place of the host's, and returns its four corners; None if it does not fit.

    The crop keeps its contrast over its own noise. Unless `plain`, it is scaled a little, and some of the
    host's detail may stay, which makes a lesion fainter and leaves no medium to know it by.
    """
    scale = 1.0 if plain else log_uniform(rng, 0.82, 1.2) * rng.lognormal(0, 0.05, 2)
    rows, columns = (np.multiply(crop.pixels.shape, crop.spacing_mm) * scale / spacing_mm).round().astype(int)
    method = cv2.INTER_AREA if rows * columns < crop.pixels.size else cv2.INTER_CUBIC
    new = cv2.resize(crop.pixels, (columns, rows), interpolation=method)
    new = np.ascontiguousarray(ORIENTATIONS[rng.integers(len(ORIENTATIONS))].apply(new))
    height, width = new.shape
    if height > host.shape[0] or width > host.shape[1]:
        return None
    top, left = np.clip(
        (center[1] - height / 2, center[0] - width / 2), 0, np.subtract(host.shape, new.shape)
    )
    top, left = int(top), int(left)
    place = host[top : top + height, left : left + width]
    old = place.copy()
    if not (grain := _grain(new, spacing_mm)) or not (gain := _grain(old, spacing_mm) / grain):
        return None
    share = 1.0 if plain or rng.random() < 0.5 else rng.uniform(0.75, 1)
    change = share * gain * _detail(new, spacing_mm) - (1 - (1 - share**2) ** 0.5) * _detail(old, spacing_mm)
    down, across = (np.minimum(np.arange(1, n + 1), np.arange(n, 0, -1)) for n in new.shape)
    place += change * np.minimum(np.minimum.outer(down, across) * (spacing_mm / SEAM_MM), 1)
    return np.add([(0, 0), (width, 0), (width, height), (0, height)], (left, top), dtype=float)


def _middle(pixels: np.ndarray, spacing_mm: tuple[float, float]) -> np.ndarray:
    top, left = (np.maximum(pixels.shape - np.divide(MAX_SIDE_MM, spacing_mm), 0) // 2).astype(int)
    return pixels[top : pixels.shape[0] - top, left : pixels.shape[1] - left].astype(np.float32)


def _detail(pixels: np.ndarray, spacing_mm: float) -> np.ndarray:
    return pixels - cv2.GaussianBlur(pixels, (0, 0), DETAIL_MM / spacing_mm)


def _grain(pixels: np.ndarray, spacing_mm: float) -> float:
    fine, coarse = (cv2.GaussianBlur(pixels, (0, 0), sigma_mm / spacing_mm) for sigma_mm in (0.07, 0.2))
    return float(np.median(np.abs(fine - coarse)))
