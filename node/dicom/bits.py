"""Takes each pixel's value out of its cell (PS3.5 8.1.1), also where the header states too few bits."""

import numpy as np
from pydicom import Dataset

from node.dicom.header import UnreadableError
from node.dicom.values import short

_STRAY_CARRIES = 0.02  # an overlay's edge may happen to lie on a marker's


def stated_bits(header: Dataset, allocated: int) -> int:
    return min(short(header, "BitsStored") or allocated, allocated)


def stored_values(cells: np.ndarray, header: Dataset) -> np.ndarray:
    """Drops the bits that hold an overlay or rubbish, and never one that is part of the picture."""
    allocated = 8 * cells.itemsize
    stored = stated_bits(header, allocated)
    if short(header, "PixelRepresentation") == 1:
        values = (cells << (allocated - stored)).view(f"i{cells.itemsize}") >> (allocated - stored)
        if _wraps_around(values, stored):
            raise UnreadableError(
                f"The pixel values do not fit the {stored} signed bits that the header states"
            )
        return values
    if stored == allocated or cells.max() < 1 << stored:
        return cells
    cells = cells >> (min(max((short(header, "HighBit") or 0) + 1, stored), allocated) - stored)
    used = int(np.bitwise_or.reduce(cells, axis=None))
    upper = (bit for bit in reversed(range(stored, allocated)) if used >> bit & 1)
    bits = next((bit + 1 for bit in upper if _is_in_picture(cells, bit, stored)), stored)
    return cells & ((1 << bits) - 1)


def _is_in_picture(cells: np.ndarray, bit: int, stored: int) -> bool:
    """Where a bit of the picture comes on, the bits below it wrap around. Under an overlay they run on."""
    left, right = cells[..., :-1], cells[..., 1:]
    changes = (left ^ right) & (1 << bit) != 0
    left, right = (side[changes].astype(np.int32) & ((2 << bit) - 1) for side in (left, right))
    steps = np.abs(left - right) / (1 << bit)
    carries, flips = np.count_nonzero(steps < 0.5), np.count_nonzero(np.abs(steps - 1) < 0.25)
    if _STRAY_CARRIES * flips < carries <= flips:
        raise UnreadableError(
            f"The pixels use more than the {stored} bits that the header states, and it cannot be told "
            "whether the others hold the picture or an overlay"
        )
    return bool(carries > flips)


def _wraps_around(values: np.ndarray, bits: int) -> bool:
    """Neighbours at the two ends of the range. A marker's edge has some too, but few of them are unclipped."""
    rows = values[..., ::4, :].astype(np.int32)
    top = (1 << (bits - 1)) - 1
    is_free = (rows < top) & (rows > -top - 1)
    leaps = (np.abs(np.diff(rows)) > 1.75 * top) & is_free[..., 1:] & is_free[..., :-1]
    return np.count_nonzero(leaps) > rows.shape[-2]
