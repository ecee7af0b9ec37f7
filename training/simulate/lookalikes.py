"""Bright things that must not be marked. Each is a stamp in units of the local noise, to be pasted."""

from collections.abc import Callable

import cv2
import numpy as np

from training.simulate.specks import log_uniform

Lookalike = Callable[[float, np.random.Generator], np.ndarray]


def artery(spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A winding tube whose wall is calcified in patches: two broken rails, with grains between them."""
    radius_mm, wall_mm = log_uniform(rng, 0.15, 1.2), rng.uniform(0.04, 0.15)
    away_mm = _distance_to(winding_path(rng, rng.uniform(25, 50), log_uniform(rng, 0.04, 0.3)), spacing_mm)
    lumen = np.sqrt(np.maximum(radius_mm**2 - away_mm**2, 0))
    wall = np.sqrt(np.maximum((radius_mm + wall_mm) ** 2 - away_mm**2, 0)) - lumen
    patches = _texture(away_mm.shape, rng.uniform(2, 8) / spacing_mm, rng)
    grains = _texture(away_mm.shape, rng.uniform(0.3, 0.9) / spacing_mm, rng)
    calcium = np.clip(rng.uniform(-0.7, 0.7) + 0.5 * patches + rng.uniform(0.3, 0.7) * grains, 0, 1.5)
    stamp = log_uniform(rng, 6, 28) * calcium * wall / wall.max() + rng.uniform(1, 6) * lumen / radius_mm
    return _soften(stamp, spacing_mm, rng)


def coarse_body(spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A popcorn-like lump, often in pieces, or the thin shell of an oil cyst or a skin calcification."""
    hollow = rng.random() < 0.4
    radius_mm = log_uniform(rng, 0.7 if hollow else 1.3, 4.5)
    steps = np.arange(-1.8, 1.8, spacing_mm / radius_mm, dtype=np.float32)
    away = np.hypot(steps, steps[:, None] * rng.uniform(1, 1.5))
    lumps = _texture(away.shape, rng.uniform(0.8, 1.8) / spacing_mm, rng)
    grains = _texture(away.shape, rng.uniform(0.3, 0.7) / spacing_mm, rng)
    if hollow:
        body = np.sqrt(np.maximum(1.2 - away**2, 0)) - np.sqrt(np.maximum(1 - away**2, 0))
        body *= np.maximum(1 + rng.uniform(0.1, 0.6) * lumps + rng.uniform(0.1, 0.5) * grains, 0)
    else:
        body = np.sqrt(np.maximum(1 - away**2 + 0.45 * lumps * (away < 1.5), 0)) * (1 + 0.12 * grains)
    return _soften(log_uniform(rng, 12, 140) * body, spacing_mm, rng)


def dust(spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Motes on a film or dead pixels: sharper, and brighter for their size, than calcium can be."""
    side = round(rng.uniform(3, 14) / spacing_mm)
    stamp = np.zeros((side, side), np.float32)
    count = rng.integers(1, 9)
    stamp[rng.integers(side, size=count), rng.integers(side, size=count)] = rng.uniform(28, 90, count)
    return stamp


def scratch(spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A hair, a scratch or a detector's faulty line: thin, long and of uneven brightness."""
    path = winding_path(rng, log_uniform(rng, 4, 35), bend=rng.choice([0, 0.05, 0.5]))
    away_mm = _distance_to(path, spacing_mm)
    uneven = np.maximum(1 + rng.uniform(0, 0.6) * _texture(away_mm.shape, 0.6 / spacing_mm, rng), 0)
    return log_uniform(rng, 6, 40) * uneven * np.exp(-((away_mm / rng.uniform(0.05, 0.15)) ** 2))


def fold(spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A skin fold: a bright band with a line of trapped air along it."""
    path = winding_path(rng, rng.uniform(20, 40), bend=0.04)
    away_mm, width_mm = _distance_to(path, spacing_mm), log_uniform(rng, 0.15, 0.8)
    ridge = np.exp(-((away_mm / width_mm) ** 2))
    air = np.roll(ridge, round(1.5 * width_mm / spacing_mm), axis=int(np.ptp(path, axis=0).argmax()))
    return log_uniform(rng, 5, 25) * (ridge - rng.uniform(0.3, 1.2) * air)


def metal(spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A clip, a coil or a wire marker."""
    away_mm = _distance_to(winding_path(rng, log_uniform(rng, 3, 14), bend=rng.choice([0, 2.5])), spacing_mm)
    solid = np.clip((rng.uniform(0.15, 0.6) - away_mm) / spacing_mm + 0.5, 0, 1)
    return _soften(log_uniform(rng, 40, 120) * solid, spacing_mm, rng)


def lettering(spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A burned-in label that overlaps the breast."""
    height = round(rng.uniform(2.5, 6) / spacing_mm)
    stamp = np.zeros((2 * height, 6 * height), np.uint8)
    text = "".join(rng.choice(list("RLCMO0123458.:-"), 5))
    cv2.putText(stamp, text, (2, 3 * height // 2), cv2.FONT_HERSHEY_SIMPLEX, height / 22, 255, 1, cv2.LINE_AA)
    return stamp.astype(np.float32) * (log_uniform(rng, 30, 120) / 255)


LOOKALIKES: tuple[Lookalike, ...] = (artery, coarse_body, dust, scratch, fold, metal, lettering)


def winding_path(rng: np.random.Generator, length_mm: float, bend: float) -> np.ndarray:
    """Points in mm, a quarter of a millimetre apart. `bend` is the typical curvature, per mm."""
    count = round(4 * length_mm)
    knots = rng.normal(0, bend, count // 12 + 2)
    curvature = np.interp(np.linspace(0, len(knots) - 1, count), np.arange(len(knots)), knots)
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(curvature) / 4
    return np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]), axis=0) / 4


def _distance_to(path_mm: np.ndarray, spacing_mm: float) -> np.ndarray:
    """In mm, on a stamp that holds the path with a margin."""
    path = (path_mm - path_mm.min(axis=0) + 3) / spacing_mm
    width, height = (path.max(axis=0) + 3 / spacing_mm).astype(int)
    blank = np.ones((height, width), np.uint8)
    cv2.polylines(blank, [path.round().astype(np.int32)], False, 0)
    return cv2.distanceTransform(blank, cv2.DIST_L2, cv2.DIST_MASK_5) * spacing_mm


def _texture(shape: tuple[int, ...], cell_px: float, rng: np.random.Generator) -> np.ndarray:
    cells = rng.standard_normal((int(shape[0] / cell_px) + 2, int(shape[1] / cell_px) + 2), np.float32)
    return cv2.resize(cells, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def _soften(stamp: np.ndarray, spacing_mm: float, rng: np.random.Generator) -> np.ndarray:
    return cv2.GaussianBlur(stamp.astype(np.float32), (0, 0), rng.uniform(0.05, 0.1) / spacing_mm)
