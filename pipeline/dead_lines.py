"""Mends the rows and columns that a faulty detector leaves black, white or far off."""

from dataclasses import replace

import numpy as np

from pipeline.records import Mammogram

PROBE_MM = 3.0  # a line is tried at points this far apart
LEAST_PROBES = 6  # in a row: longer than any calcification that is as straight and as thin
REACH_PX = 3  # a line up to this thick is found
LEAST_STEP = 8.0  # times the usual step between pixels


def mend_dead_lines(mammogram: Mammogram) -> Mammogram:
    """Each dead line is interpolated from the sound ones beside it. A sound image is returned as it is."""
    pixels = mammogram.pixels
    for axis in (0, 1):
        stride = max(round(PROBE_MM / mammogram.spacing_mm[1 - axis]), 1)
        dead = _dead_rows(pixels.swapaxes(0, axis)[:, ::stride].astype(np.float32))
        if dead.any():
            pixels = pixels.copy()
            _interpolate(pixels.swapaxes(0, axis), dead)
    return replace(mammogram, pixels=pixels)


def _dead_rows(probes: np.ndarray) -> np.ndarray:
    dead = np.zeros(len(probes), bool)
    middle = probes[REACH_PX:-REACH_PX]
    above, below = middle - probes[: -2 * REACH_PX], middle - probes[2 * REACH_PX :]
    steps = np.abs(above[::7])
    if not steps.any() or probes.shape[1] < LEAST_PROBES:
        return dead
    apart = np.maximum(np.minimum(above, below), -np.maximum(above, below))
    off = apart > LEAST_STEP * np.median(steps[steps > 0])
    starts = probes.shape[1] - LEAST_PROBES + 1
    runs = np.logical_and.reduce([off[:, shift : shift + starts] for shift in range(LEAST_PROBES)])
    dead[REACH_PX:-REACH_PX] = runs.any(axis=1)
    return dead


def _interpolate(pixels: np.ndarray, dead: np.ndarray) -> None:
    rows, sound = np.flatnonzero(dead), np.flatnonzero(~dead)
    after = np.searchsorted(sound, rows)
    above, below = sound[after - 1], sound[after]
    share = ((rows - above) / (below - above))[:, None]
    pixels[rows] = (1 - share) * pixels[above] + share * pixels[below]
