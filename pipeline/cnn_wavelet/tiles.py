"""Cuts the breast into overlapping tiles, and asks the CNN which of them hold calcifications."""

import cv2
import numpy as np

from models.loader import Model
from pipeline.cutout import BLOCK_PX, cut_patches
from pipeline.field import Field
from pipeline.grid import ORIENTATIONS

TILE_PX = 101
STRIDE_PX = 56  # the central squares of this side cover the breast once; a whole number of blocks
BATCH = 16


def tile_centers(searched: np.ndarray) -> np.ndarray:
    """The `(x, y)` of each tile whose central square touches a mask of the field's blocks."""
    blocks = STRIDE_PX // BLOCK_PX
    touched = cv2.dilate(searched.view(np.uint8), np.ones((blocks, blocks), np.uint8), anchor=(0, 0))
    return np.argwhere(touched[::blocks, ::blocks])[:, ::-1] * STRIDE_PX + STRIDE_PX // 2


def cut_tiles(field: Field, centers: np.ndarray, side: int = TILE_PX) -> np.ndarray:
    """(n, 1, side, side): fine detail in units of the local noise, squeezed so that no body dominates."""
    tiles = cut_patches(field.band, np.rint(centers).astype(int).reshape(-1, 2), side)[:, None]
    return tiles / (np.abs(tiles) / 4 + 3)


def tile_odds(field: Field, centers: np.ndarray, net: Model) -> np.ndarray:
    """The log odds that each tile holds calcifications."""
    batches = [centers[first : first + BATCH] for first in range(0, len(centers), BATCH)]
    return np.concatenate([[], *(_log_odds(cut_tiles(field, batch), net) for batch in batches)])


def odds_around(field: Field, center: np.ndarray, net: Model) -> float:
    """The log odds of one tile, averaged over its eight flips and turns."""
    tile = cut_tiles(field, center)
    return float(_log_odds(np.concatenate([turn.apply(tile) for turn in ORIENTATIONS]), net).mean())


def _log_odds(tiles: np.ndarray, net: Model) -> np.ndarray:
    clear, calcified = np.log(net.run(np.ascontiguousarray(tiles))[0] + 1e-30).T
    return calcified - clear
