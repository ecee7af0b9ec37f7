"""Analysis by itself: no socket, no database and no result object."""

import time
from pathlib import Path

import numpy as np
import pywt

from node.analysis.files import read_mammogram
from node.analysis.image import analyze_dicom
from node.records import AnalysisOptions
from node.workers.pool import LocalWorkers

_DEFAULTS = AnalysisOptions()


def cpu_beside_yardstick(files: list[Path]) -> tuple[list[float], list[float], float]:
    """CPU seconds for each file, ours and the yardstick's in turn, and the peak MB of our process."""
    with LocalWorkers(1, 600) as ours, LocalWorkers(1, 600) as theirs:
        pairs = [
            (ours.submit(_analyze, file).result(), theirs.submit(_yardstick, file).result())
            for file in [files[0], *files]
        ][1:]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs], ours.submit(peak_mb).result()


def seconds_alone(files: list[Path], workers: int) -> float:
    with LocalWorkers(workers, 600) as pool:
        list(pool.map(_analyze, files[: 3 * workers]))  # warms every worker up
        started = time.perf_counter()
        list(pool.map(_analyze, files))
        return time.perf_counter() - started


def time_and_memory(file: Path, options: AnalysisOptions) -> str:
    """For a worker of its own; the first analysis warms it up."""
    return f"{min(_analyze(file, options) for _ in range(2)):.2f} s, {peak_mb():.0f} MB"


def peak_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _analyze(file: Path, options: AnalysisOptions = _DEFAULTS) -> float:
    started = time.process_time()
    outcome = analyze_dicom(file.read_bytes(), options).outcome
    assert outcome.findings, outcome.reason
    return time.process_time() - started


def _yardstick(file: Path) -> float:
    pixels = read_mammogram(file).pixels.astype(np.float32)
    started = time.process_time()
    pywt.waverec2(pywt.wavedec2(pixels, "bior3.5", level=4), "bior3.5")
    return time.process_time() - started
