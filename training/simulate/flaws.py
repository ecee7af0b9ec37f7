"""Large things that lie over a breast, and tone curves that are put on it afterwards. All work in place."""

import cv2
import numpy as np

from pipeline.records import Point
from training.simulate.specks import log_uniform, paste


def implant(
    pixels: np.ndarray, spacing_mm: float, site: Point, noise: float, rng: np.random.Generator
) -> None:
    """A smooth bright dome, as an implant or a pacemaker. Little of the tissue shows through it."""
    (x, y), (half_width, half_height) = site, rng.uniform(8, 30, 2) / spacing_mm
    rows, columns = (np.arange(size, dtype=np.float32) for size in pixels.shape)
    depth = np.sqrt(
        np.maximum(1 - ((columns - x) / half_width) ** 2 - ((rows[:, None] - y) / half_height) ** 2, 0)
    )
    cover = np.minimum(depth * log_uniform(rng, 2, 30), 1) * rng.choice([1, rng.uniform(0.5, 1)])
    pixels += cover * (float(pixels.max()) + noise * rng.uniform(0, 60) * depth - pixels)


def edge(pixels: np.ndarray, spacing_mm: float, site: Point, noise: float, rng: np.random.Generator) -> None:
    """A straight step with a rim, as a paddle or a collimator leaves."""
    turn = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
    rows, columns = (np.arange(size, dtype=np.float32) for size in pixels.shape)
    away_mm = (columns - site[0]) * float(np.cos(turn)) + (rows[:, None] - site[1]) * float(np.sin(turn))
    ramp = np.clip(away_mm * (spacing_mm / log_uniform(rng, 0.1, 1)), -1, 1)
    pixels += noise * (rng.uniform(-40, 40) * ramp + rng.uniform(0, 30) * (1 - ramp * ramp))


def faulty_line(
    pixels: np.ndarray, spacing_mm: float, site: Point, noise: float, rng: np.random.Generator
) -> None:
    """A piece of a row or a column with the wrong gain, or dead pixels, too slight or too short to be mended."""
    axis = int(rng.integers(2))
    along, across = int(site[axis]), int(site[1 - axis])
    reach = round(log_uniform(rng, 2, 60) / spacing_mm)
    line = pixels.swapaxes(0, axis)[
        across : across + rng.integers(1, 3), max(along - reach, 0) : along + reach
    ]
    line += (
        noise
        * log_uniform(rng, 4, 150)
        * rng.choice([-1, 1])
        * (rng.random(line.shape) < rng.choice([1, 0.05]))
    )


def marker(
    pixels: np.ndarray, spacing_mm: float, site: Point, noise: float, rng: np.random.Generator
) -> None:
    """A biopsy clip or a bead on the skin, which is put just where a lesion is."""
    half_width, half_length = (
        rng.uniform(0.3, 1.2) / spacing_mm,
        rng.choice([0, rng.uniform(1, 3)]) / spacing_mm,
    )
    steps = np.arange(-round(5 / spacing_mm), round(5 / spacing_mm) + 1)
    turned = (steps + 1j * steps[:, None]) * np.exp(1j * rng.uniform(0, np.pi))
    away = np.hypot(np.maximum(np.abs(turned.real) - half_length, 0), turned.imag)
    x, y = rng.normal(site, 1.5 / spacing_mm)
    paste(
        pixels, noise * log_uniform(rng, 25, 200) * np.clip(half_width - away + 0.5, 0, 1), round(x), round(y)
    )


FLAWS = (implant, edge, faulty_line, faulty_line, faulty_line)


def retone(pixels: np.ndarray, tissue: np.ndarray, rng: np.random.Generator) -> None:
    """A sigmoid window, which may saturate the brightest of the tissue. `tissue` is a sample of its values."""
    low, high = np.quantile(tissue, (0.02, 0.98)).tolist()
    pixels -= low + (high - low) * rng.uniform(0.3, 0.9)
    pixels *= -rng.uniform(1.5, 5) / max(high - low, 1e-9)
    np.minimum(pixels, 30, out=pixels)
    np.reciprocal(1 + cv2.exp(pixels), out=pixels)
    if rng.random() < 0.3:
        np.minimum(pixels, np.quantile(pixels[::9, ::9], 0.98), out=pixels)
