"""A working grid of square pixels over a stored image, optionally turned, and the way back."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pipeline.outlines import fill_outline
from pipeline.records import Mammogram, Outline


@dataclass(frozen=True)
class Orientation:
    """One of the eight flips and quarter turns: first transpose, then mirror."""

    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    def apply(self, array: np.ndarray) -> np.ndarray:
        """A view of the array, whose last two axes are rows and columns."""
        turned = array.swapaxes(-1, -2) if self.transpose else array
        return turned[..., :: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]

    @property
    def inverse(self) -> "Orientation":
        return Orientation(True, self.mirror_y, self.mirror_x) if self.transpose else self

    def move(self, points: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
        """Where the `(x, y)` points of an array of this shape lie after `apply`."""
        moved = np.asarray(points, np.float64).reshape(-1, 2)
        last = np.array([shape[1], shape[0]]) - 1
        if self.transpose:
            moved, last = moved[:, ::-1], last[::-1]
        return np.where([self.mirror_x, self.mirror_y], last - moved, moved)


AS_STORED = Orientation()
ORIENTATIONS = tuple(Orientation(*flags) for flags in product((False, True), repeat=3))


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Covers the stored image edge to edge, so its true pitch is within a rounding of the one asked for."""

    stored_shape: tuple[int, int]
    unturned_shape: tuple[int, int]
    orientation: Orientation = AS_STORED

    @classmethod
    def over(cls, mammogram: Mammogram, pitch_mm: float, orientation: Orientation = AS_STORED) -> "Grid":
        rows, columns = mammogram.pixels.shape
        height_mm, width_mm = rows * mammogram.spacing_mm[0], columns * mammogram.spacing_mm[1]
        shape = max(1, round(height_mm / pitch_mm)), max(1, round(width_mm / pitch_mm))
        return cls(stored_shape=(rows, columns), unturned_shape=shape, orientation=orientation)

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.unturned_shape
        return (columns, rows) if self.orientation.transpose else (rows, columns)

    def resample(self, pixels: np.ndarray) -> np.ndarray:
        """The stored pixels on this grid, as contiguous float32: averaged if coarser, cubic if finer."""
        shrinks = np.prod(self.unturned_shape) <= pixels.size
        method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
        resized = cv2.resize(np.asarray(pixels, np.float32), self.unturned_shape[::-1], interpolation=method)
        return np.ascontiguousarray(self.orientation.apply(resized))

    def fill(self, outline: Outline | None) -> np.ndarray:
        """The boolean mask, on this grid, of an outline in the stored image."""
        return fill_outline(None if outline is None else self.from_stored(outline), self.shape)

    def from_stored(self, points: ArrayLike) -> np.ndarray:
        """`(x, y)` points of the stored image as an (n, 2) array on this grid."""
        scaled = (np.asarray(points, np.float64).reshape(-1, 2) + 0.5) / self._step - 0.5
        return self.orientation.move(scaled, self.unturned_shape)

    def to_stored(self, points: ArrayLike) -> np.ndarray:
        """`(x, y)` points of this grid as an (n, 2) array in the stored image, kept inside it."""
        scaled = (self.orientation.inverse.move(points, self.shape) + 0.5) * self._step - 0.5
        return scaled.clip(0, np.array(self.stored_shape[::-1]) - 1)

    def angle_to_stored(self, angle_deg: float) -> float:
        """The direction of an axis on this grid as it lies in the stored image, from 0 up to 180."""
        mirrored = -angle_deg if self.orientation.mirror_x != self.orientation.mirror_y else angle_deg
        return (90 - mirrored if self.orientation.transpose else mirrored) % 180

    @property
    def _step(self) -> np.ndarray:
        return np.divide(self.stored_shape, self.unturned_shape)[::-1]
