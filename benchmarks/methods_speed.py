"""Each method's time and memory on a full-size image, in a worker of its own."""

import time

import cv2
import numpy as np

from benchmarks.analysis import peak_mb
from benchmarks.figures import heading, row, spread
from node.cli.demo.phantom import generate_view
from node.workers.pool import LocalWorkers
from pipeline.methods import load_method
from pipeline.names import MethodName
from pipeline.records import Mammogram

FULL_SHAPE, FULL_SPACING_MM, CROWD = (4096, 3328), 0.07, 5000


def print_speed() -> None:
    pixels = generate_view(shape=FULL_SHAPE, spacing_mm=FULL_SPACING_MM).pixel_array
    heading("Method", "CPU time", f"With {CROWD:,} specks", "Peak memory")
    for name in MethodName:
        with LocalWorkers(1, 600) as worker:
            times = [worker.submit(_seconds, name, each).result() for each in (pixels, crowded(pixels))]
            row(
                f"`{name}`",
                *(spread(each, "s") for each in times),
                f"{worker.submit(peak_mb).result():.0f} MB",
            )


def crowded(pixels: np.ndarray) -> np.ndarray:
    """With bright specks all over the breast."""
    specks: np.ndarray = np.zeros(pixels.shape, np.float32)
    specks.flat[np.random.default_rng(0).choice(np.flatnonzero(pixels > pixels.mean()), CROWD)] = 1
    specks = cv2.GaussianBlur(specks, (0, 0), 1.7)
    return pixels + (specks * (0.15 * pixels.max() / np.median(specks[specks > 0.04]))).astype(pixels.dtype)


def _seconds(name: MethodName, pixels: np.ndarray) -> list[float]:
    """Five runs, after one that loads the models."""
    method = load_method(name)
    mammogram = Mammogram(pixels=pixels, spacing_mm=(FULL_SPACING_MM, FULL_SPACING_MM), view="MLO")
    clock = []
    for _ in range(6):
        method(mammogram)
        clock.append(time.process_time())
    return np.diff(clock).tolist()
