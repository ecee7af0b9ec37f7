"""What the speck net should answer for each cell of a scene."""

import cv2
import numpy as np

from pipeline.cutout import band_pass
from pipeline.grid import Orientation
from pipeline.speck_net.relief import HALF_HEIGHT, NOISE_BAND_PX, PITCH_MM
from pipeline.speck_net.specks import CELL_PX, Answer, cell_centers
from training.speck_net.scenes import Scene

UNKNOWN = -1  # in the place of a label of 0 or 1
CORE, LEAST_CORE_MM = 0.6, 0.15  # cells this near a body's middle are to find it; at least one always is
RIM_MM = 0.14
VISIBLE_LOOKALIKE = 3  # in units of the noise
SURELY_TISSUE = 4.8  # in a breast with calcifications, a peak of more contrast may be one of them
_AROUND = np.stack(np.meshgrid(*[np.arange(-3, 4)] * 2), -1).reshape(-1, 2)


def speck_targets(scene: Scene, *, is_clear: bool) -> np.ndarray:
    """(answers, rows, columns), with the label in the place of the logit."""
    targets = np.zeros((len(Answer), *np.floor_divide(scene.relief.heights.shape, CELL_PX)), np.float16)
    targets[Answer.LOOKALIKE_LOGIT] = _lookalike_cells(scene, targets.shape[1:])
    unknown = np.zeros(targets.shape[1:], np.uint8) if is_clear else _unlabelled(scene)
    bodies = [(b.x, b.y, b.length_mm, b.width_mm, b.angle_deg) for b in scene.canvas.bodies]
    x, y, length, width, angle = np.reshape(bodies, (-1, 5)).T
    centers = scene.relief.from_stored(np.column_stack([x, y]))
    sizes = (np.column_stack([length, width]) + 2 * RIM_MM) / (CELL_PX * PITCH_MM)
    for center, size, turn in zip(((centers - 0.5) / CELL_PX).tolist(), sizes.tolist(), angle, strict=True):
        cv2.ellipse(unknown, (center, size, turn), 1, cv2.FILLED)
    targets[Answer.LOGIT] = UNKNOWN * unknown.view(np.int8)
    _mark_cores(targets, centers, length, width, np.radians(angle))
    return targets


def turned(targets: np.ndarray, orientation: Orientation) -> np.ndarray:
    """A batch of targets, as they are for the relief in that orientation."""
    result = orientation.apply(targets).astype(np.float32)
    offsets = [Answer.TO_MIDDLE_X, Answer.TO_MIDDLE_Y]
    if orientation.transpose:
        result[:, offsets] = result[:, offsets[::-1]]
    for answer, flips in (
        (Answer.TO_MIDDLE_X, orientation.mirror_x),
        (Answer.TO_MIDDLE_Y, orientation.mirror_y),
        (Answer.AXIS_COS, orientation.transpose),
        (Answer.AXIS_SIN, orientation.mirror_x != orientation.mirror_y),
    ):
        result[:, answer] *= -1 if flips else 1
    return result


def _mark_cores(
    targets: np.ndarray, centers: np.ndarray, length: np.ndarray, width: np.ndarray, angle: np.ndarray
) -> None:
    cells = (centers[:, None] // CELL_PX).astype(int) + _AROUND
    offsets = centers[:, None] - cell_centers(cells)
    along = (offsets[..., 0] + 1j * offsets[..., 1]) * np.exp(-1j * angle)[:, None] * PITCH_MM
    half_length, half_width = (
        np.maximum(CORE * size / 2, LEAST_CORE_MM)[:, None] for size in (length, width)
    )
    inside = ((cells >= 0) & (cells < targets.shape[:0:-1])).all(axis=2)
    body, cell = np.nonzero(inside & (np.hypot(along.real / half_length, along.imag / half_width) < 1))
    axis = np.log(length / width) * np.exp(2j * angle)
    x, y = cells[body, cell].T
    for answer, values in {
        Answer.LOGIT: 1,
        Answer.TO_MIDDLE_X: offsets[body, cell, 0],
        Answer.TO_MIDDLE_Y: offsets[body, cell, 1],
        Answer.LOG_LENGTH: np.log(length)[body],
        Answer.LOG_WIDTH: np.log(width)[body],
        Answer.AXIS_COS: axis.real[body],
        Answer.AXIS_SIN: axis.imag[body],
    }.items():
        targets[answer, y, x] = values


def _lookalike_cells(scene: Scene, shape: tuple[int, ...]) -> np.ndarray:
    first, one_right, one_down = scene.relief.from_stored(np.array([(0, 0), (1, 0), (0, 1)])) / CELL_PX - 0.25
    affine = np.column_stack([one_right - first, one_down - first, first])
    return cv2.warpAffine(scene.canvas.lookalikes, affine, shape[::-1]) > VISIBLE_LOOKALIKE


def _unlabelled(scene: Scene) -> np.ndarray:
    """The cells around bright peaks of the tissue itself."""
    contrast = band_pass(scene.relief.heights.astype(np.float32), NOISE_BAND_PX) * (HALF_HEIGHT / 127)
    # The relief squeezes what is bright, so this errs toward tissue.
    y, x = np.divmod(np.flatnonzero(contrast > 0.75 * SURELY_TISSUE), contrast.shape[1])
    across, down = scene.relief.to_stored(np.column_stack([x, y])).round().astype(int).T
    own = scene.canvas.layer[down, across] == 0
    cells = np.zeros(np.floor_divide(contrast.shape, CELL_PX), np.uint8)
    cells[y[own] // CELL_PX, x[own] // CELL_PX] = 1
    return cv2.dilate(cells, np.ones((3, 3), np.uint8))
