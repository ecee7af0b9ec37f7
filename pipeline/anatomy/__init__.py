"""Finds the breast, the pectoral muscle and the way the image lies."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from models.loader import Model
from pipeline.anatomy.inputs import POSE_SHAPE, sample
from pipeline.anatomy.lit_field import completed, lit_window, textured
from pipeline.anatomy.pose import Pose, find_pose
from pipeline.anatomy.segmentation import brightest_region, regions, segment, window_around
from pipeline.grid import Grid, Orientation
from pipeline.outlines import as_outline, outline_of
from pipeline.records import Mammogram, NotAnalyzableError, Outline

CRANIOCAUDAL_VIEWS = ("CC", "FB")
_NARROW_LOGIT, _SURE_LOGIT = 2.0, 4.0
_NO_BREAST = "No breast was found in the image"


@dataclass(frozen=True, kw_only=True)
class Anatomy:
    breast: Outline  # includes the muscle
    pectoral: Outline | None
    orientation: Orientation  # puts the chest wall on the left, and gives one picture for all eight poses


def require_breast(mammogram: Mammogram, model: Model) -> None:
    """Raises `NotAnalyzableError` unless the image shows a breast."""
    _breast_pose(sample(mammogram.pixels), model)


def find_anatomy(mammogram: Mammogram, model: Model) -> Anatomy:
    """Raises `NotAnalyzableError` unless the image shows a breast."""
    samples = sample(mammogram.pixels)
    tissue = textured(samples) if mammogram.partial and samples.size else None
    pose = _breast_pose(samples if tissue is None else samples[lit_window(tissue)], model)
    orientation = pose.orientation
    is_oblique = mammogram.view == "MLO" or (pose.oblique and mammogram.view not in CRANIOCAUDAL_VIEWS)
    with_muscle = is_oblique and not mammogram.partial  # in a part of a breast, half of what it finds is none
    upright = np.ascontiguousarray(orientation.apply(samples))
    breast_mask, muscle_mask = regions(
        segment(upright, partial(_outline_logits, model), with_muscle=with_muscle)
    )
    if tissue is not None:
        breast_mask = completed(breast_mask, np.ascontiguousarray(orientation.apply(tissue)), upright)
    grid = Grid(stored_shape=mammogram.pixels.shape, unturned_shape=samples.shape, orientation=orientation)
    if (breast := _stored_outline(breast_mask, grid)) is None:
        raise NotAnalyzableError(_NO_BREAST)
    return Anatomy(breast=breast, pectoral=_stored_outline(muscle_mask, grid), orientation=orientation)


def _breast_pose(samples: np.ndarray, model: Model) -> Pose:
    if samples.size == 0 or samples.min() == samples.max():
        raise NotAnalyzableError("The image is blank")
    pose = find_pose(samples, model)
    shortfall = model.parameters["least_breast_logit"] - pose.breast_logit
    if shortfall <= 0:
        return pose
    # A very small breast is only a few pixels to the pose net, so a narrow refusal gets a closer look.
    if shortfall < _NARROW_LOGIT and (bright := brightest_region(samples)).any():
        closer = find_pose(samples[window_around(bright, margin=0.5)], model)
        if closer.breast_logit > _SURE_LOGIT:
            return closer
    raise NotAnalyzableError(_NO_BREAST)


def _outline_logits(model: Model, batch: np.ndarray) -> np.ndarray:
    return model.run(np.empty((0, 3, *POSE_SHAPE), np.float32), batch)[1]


def _stored_outline(mask: np.ndarray, grid: Grid) -> Outline | None:
    """Runs along the pixels' corners, not their centres, so that it reaches the edge of the stored image."""
    corners = cv2.dilate(np.pad(mask, (0, 1)).view(np.uint8), np.ones((2, 2)), anchor=(1, 1))
    outline = outline_of(corners, tolerance_px=0.9)
    return None if outline is None else as_outline(grid.to_stored(np.subtract(outline, 0.5)))
