"""Mask files: pictures of an image's size, black but for what is labelled."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from node.analysis.pictures import decode_picture
from node.batch.evaluate.labels.shapes import borders_of
from node.dicom.header import UnreadableError
from pipeline.clustering import REACH_MM

MAX_REGIONS = 10_000
_MOST_COLOURS = 8  # more levels than this are soft edges, unless they are small numbers
_MOST_NUMBERED = 100


@dataclass(frozen=True)
class Mask:
    pixels: np.ndarray  # 0, or the number of a lesion
    levels: list[int]

    @classmethod
    def read(cls, path: Path) -> "Mask":
        try:
            pixels = decode_picture(path.read_bytes())
        except OSError as error:
            raise ValueError(f"the mask cannot be read: {error.strerror}") from error
        except UnreadableError as error:
            raise ValueError(f"the mask must be a PNG, PGM, TIFF or JPEG picture. {error}") from error
        levels = np.unique(pixels[pixels > 0]).tolist()
        if len(levels) <= _MOST_COLOURS or levels[-1] <= _MOST_NUMBERED:
            return cls(pixels, levels)
        bright, dim = (np.count_nonzero(pixels > share * levels[-1]) for share in (0.75, 0.25))
        if dim > 3 * bright:
            raise ValueError("the mask is full of greys; it must be black but for what is labelled")
        return cls((pixels > levels[-1] / 2).view(np.uint8), [1])

    def regions(self) -> list[np.ndarray]:
        return _counted(borders_of(self.pixels > 0))

    def groups(self, spacing_mm: float) -> list[list[np.ndarray]]:
        """The regions of each lesion. Those of one level that lie as near as a cluster's specks are one."""
        if np.count_nonzero(self.pixels) > self.pixels.size / 2:
            raise ValueError("the mask covers most of the image; a lesion is bright on black")
        reach_px = REACH_MM / spacing_mm
        return [group for level in self.levels for group in _grouped(self.pixels == level, reach_px)]


def _grouped(painted: np.ndarray, reach_px: float) -> Iterable[list[np.ndarray]]:
    left, top, width, height = cv2.boundingRect(painted.view(np.uint8))
    window = painted[top : top + height, left : left + width]
    gaps = cv2.distanceTransform((~window).view(np.uint8), cv2.DIST_L2, 5)
    _, reaches = cv2.connectedComponents((gaps <= reach_px / 2).view(np.uint8))
    groups: dict[int, list[np.ndarray]] = {}
    for border in _counted(borders_of(window)):
        x, y = border[0]
        groups.setdefault(reaches[y, x], []).append(np.add(border, (left, top)))
    return groups.values()


def _counted(regions: list[np.ndarray]) -> list[np.ndarray]:
    if len(regions) > MAX_REGIONS:
        raise ValueError(f"the mask has more than {MAX_REGIONS:,} separate regions")
    return regions
