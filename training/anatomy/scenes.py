"""Makes new images from a training view: another shape, another machine, another display."""

from enum import Enum, auto

import cv2
import numpy as np

from pipeline.anatomy.segmentation import muscle_window
from training.anatomy import artefacts
from training.anatomy.artefacts import Rng, smooth_field
from training.anatomy.views import View


class Framing(Enum):
    """The three passes of `pipeline.anatomy.segmentation`."""

    WHOLE = auto()
    BREAST = auto()
    MUSCLE = auto()


def scene(rng: Rng, view: View, shape: tuple[int, int], framing: Framing) -> tuple[np.ndarray, np.ndarray]:
    """A picture from 0 to 1, and (rows, columns, 2) masks of breast and muscle that are 0 if not known."""
    loose = framing is Framing.WHOLE
    picture, masks = reshaped(rng, view, shape, framing)
    if view.breast is not None:
        if view.muscle is not None:
            artefacts.obscure_muscle(rng, picture, masks)
        picture = _other_machine(rng, picture, masks[..., 0])
    if rng.random() < 0.2:
        artefacts.add_tape(rng, picture)
    if rng.random() < 0.7:
        picture = _other_display(rng, picture)
    if rng.random() < (0.1 if framing is Framing.MUSCLE else 0.25):
        artefacts.add_borders(rng, picture, masks)
    if framing is not Framing.MUSCLE and rng.random() < (0.25 if loose else 0.15):
        picture, masks = _padded(rng, picture, masks, 0.3 if loose else 0.06)
    return picture, masks


def reshaped(rng: Rng, view: View, shape: tuple[int, int], framing: Framing) -> tuple[np.ndarray, np.ndarray]:
    left, top, right, bottom = _window(rng, view, framing)
    v, u = (np.mgrid[: shape[0], : shape[1]].astype(np.float32) + 0.5) / np.array(shape, np.float32)[
        :, None, None
    ]
    strength = rng.uniform(0, 0.03)
    # Nothing may come in from beyond the chest wall or the top, where the body goes on unseen.
    x = u + strength * smooth_field(rng, shape) * np.minimum(6 * u, 1)
    x += (rng.uniform(0, 0.12) * (rng.random() < 0.5)) * (v if rng.random() < 0.5 else 1 - v) * (1 - u)
    y = v + (strength * smooth_field(rng, shape) + rng.uniform(-0.15, 0.15) * u) * np.minimum(5 * v, 1)
    if rng.random() < 0.4:  # a thinner or a thicker muscle
        x += rng.uniform(-0.3, 1) * u * np.exp(-4 * u) * (1 - u)
    if view.craniocaudal and rng.random() < 0.5:
        x, y = x[::-1], y[::-1]
    maps = (
        (left + x * (right - left) - 0.5).astype(np.float32),
        (top + y * (bottom - top) - 0.5).astype(np.float32),
    )

    def warp(source: np.ndarray | None) -> np.ndarray:
        if source is None:
            return np.zeros(shape, np.float32)
        warped = cv2.remap(source, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return warped.astype(np.float32) / np.iinfo(source.dtype).max

    return warp(view.picture), np.dstack([warp(view.breast), warp(view.muscle)])


def _window(rng: Rng, view: View, framing: Framing) -> tuple[float, float, float, float]:
    rows, columns = view.picture.shape
    extent = view.picture > 6000 if view.breast is None else view.breast > 127
    x, y, width, height = cv2.boundingRect(extent.view(np.uint8))
    cut = rng.uniform(0, 0.08) * (rng.random() < 0.4)  # as if positioned less deeply
    if framing is Framing.MUSCLE and view.muscle is not None and (muscle := view.muscle > 127).any():
        down, across = muscle_window(extent, muscle)
        right, bottom = (
            across.stop + width * rng.uniform(-0.1, 0.1),
            down.stop + height * rng.uniform(-0.15, 0.1),
        )
        return x + cut * width / 3, y + rng.uniform(0, 0.05) * height, right, min(rows, bottom)
    if framing is Framing.WHOLE:
        left = x + cut * width if rng.random() < 0.7 else 0
        spare = rng.uniform(0, 0.6) * rows * (view.craniocaudal and 0 < y < rows - height - 1)
        return left, -spare, max(columns, x + width * rng.uniform(1, 2.2)), rows + spare
    top = y + height * (rng.uniform(-0.06, 0.12) if rng.random() < 0.5 else -0.05)
    left = x + cut * width if cut else max(0, x - 0.05 * width)
    bottom = min(rows, y + height * rng.uniform(0.92, 1.15))
    return left, max(0, top), x + width * rng.uniform(0.97, 1.2), bottom


def _other_machine(rng: Rng, picture: np.ndarray, breast: np.ndarray) -> np.ndarray:
    depth = cv2.distanceTransform((breast > 0.5).view(np.uint8), cv2.DIST_L2, 3).clip(0, 999) / len(breast)
    style = rng.random()
    if style < 0.25:  # film: the thinning edge fades into the fog
        rim = picture[(depth > 0) & (depth < 0.02)]
        if rim.size and np.percentile(rim, 25) > 0.25:  # unless it has faded already
            picture *= 1 - breast * rng.uniform(0.6, 0.97) * np.exp(-depth / rng.uniform(0.01, 0.06))
    elif style < 0.47:  # digital processing: even thickness, dark fat, a bright skin line, blanked air
        side = int(rng.uniform(0.1, 0.5) * len(breast)) | 1
        mean = cv2.blur(picture * breast, (side, side)) / (cv2.blur(breast, (side, side)) + 1e-3)
        detail = picture - rng.uniform(0.3, 0.9) * mean
        low, high = np.percentile(detail[::4, ::4][depth[::4, ::4] >= depth.max() / 8], (2, 99.5)).tolist()
        detail = ((detail - low) / (high - low + 1e-3)).clip(0, 1) ** rng.uniform(0.8, 2)
        skin = rng.uniform(0, 0.8) * np.exp(-((depth / rng.uniform(0.005, 0.015)) ** 2))
        floor = rng.uniform(0.01, 0.3)
        picture = (floor + (1 - floor) * (detail + skin).clip(0, 1)) * breast
    if rng.random() < 0.15:
        artefacts.add_body(rng, picture, (depth * 20).clip(0, 1))
    if rng.random() < 0.15:
        artefacts.add_wall_glow(rng, picture, breast)
    if rng.random() < 0.15:
        artefacts.add_abdomen(rng, picture, breast)
    if rng.random() < 0.4:
        artefacts.add_labels(rng, picture, 1 - cv2.dilate(breast, np.ones((3, 3))))
    return picture


def _other_display(rng: Rng, picture: np.ndarray) -> np.ndarray:
    picture = picture.clip(0, 1) ** float(np.exp(rng.normal(0, 0.35)))
    if rng.random() < 0.5:
        curve = np.cumsum([0, *rng.uniform(0.3, 1.7, 6)])
        table = np.interp(np.linspace(0, 6, 4096), np.arange(7), curve / curve[-1]).astype(np.float32)
        picture = table.take((picture * 4095).astype(int))
    if rng.random() < 0.2:
        picture = (picture / (picture.max() * rng.uniform(0.75, 1) + 1e-6)).clip(0, 1)
    if rng.random() < 0.5:
        picture *= 1 + rng.uniform(0, 0.1) * smooth_field(rng, picture.shape)
    if rng.random() < 0.5:
        picture = 0.85 * picture + rng.uniform(0, 0.15)
        picture += rng.uniform(0, 0.012) * smooth_field(rng, picture.shape, int(rng.integers(2, 6)))
        picture += rng.uniform(0, 0.003) * rng.standard_normal(
            picture.shape[1], np.float32
        )  # a scanner's streaks
        picture += 10 ** rng.uniform(-3.3, -1.9) * rng.standard_normal(picture.shape, np.float32)
    if rng.random() < 0.3:
        picture = cv2.GaussianBlur(picture, (3, 3), rng.uniform(0.4, 0.9))
    return picture


def _padded(rng: Rng, picture: np.ndarray, masks: np.ndarray, most: float) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = picture.shape
    top, bottom, left, right = (
        rng.uniform(0, most, 4) * (rng.random(4) < (0.2, 0.2, 0.9, 0.5)) * columns
    ).astype(int)
    inner = np.s_[top : rows - bottom, left : columns - right]
    size = (columns - left - right, rows - top - bottom)
    framed, framed_masks = np.full_like(picture, float(rng.random() < 0.15)), np.zeros_like(masks)
    framed[inner], framed_masks[inner] = cv2.resize(picture, size), cv2.resize(masks, size)
    return framed, framed_masks
