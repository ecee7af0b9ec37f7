"""`python -m benchmarks.methods LABELS` prints the tables of docs/methods.md and draws its plot."""

import hashlib
import time
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from benchmarks.analysis import peak_mb
from benchmarks.figures import heading, row, spread
from benchmarks.methods_papers import print_classifiers, print_tile_accuracy, show
from benchmarks.methods_readings import print_readings
from models.loader import SHIPPED
from node.demo.phantom import generate_view
from node.dispatch.pool import LocalWorkers
from node.evaluate.cases import Case, run_cases
from node.evaluate.labels import LabelledImage, read_labels
from node.evaluate.plot import plot_froc
from node.evaluate.progress import track
from node.evaluate.report import Report, make_report
from node.records import AnalysisOptions
from pipeline.methods import load_method
from pipeline.names import MethodName
from pipeline.records import Mammogram
from pipeline.scoring import threshold_at
from training.run import TrainingRun

Part = StrEnum("Part", ["methods", "speed", "tiles", "classifiers", "readings"])
FIGURES = (
    *("sensitivity", "false_marks", "benign_marks", "sensitivity_at_0.05", "sensitivity_at_0.28"),
    *("sensitivity_at_1", "image_auc", "image_sensitivity", "speck_sensitivity", "breast_dice"),
    *("pectoral_dice", "pectoral_false_positive", "pectoral_false_negative"),
)
PAPER_RATES = (0.28, 0.74, 2.33, 3.27)
FULL_SHAPE, FULL_SPACING_MM, CROWD = (4096, 3328), 0.07, 5000


def main(
    labels: Path,
    part: Annotated[list[Part] | None, typer.Option(help="Only this part; may be repeated.")] = None,
    plot: Path = Path("docs/methods-froc.png"),
    cache: Annotated[
        Path, typer.Option(help="Results by model hash; empty it after a change of code.")
    ] = Path(".cache/methods"),
) -> None:
    cv2.setNumThreads(1)
    parts = part or list(Part)
    train, test = read_labels(labels, "train"), read_labels(labels, "test")
    run = TrainingRun(
        output=SHIPPED, checkpoints=cache / hashlib.sha256(labels.read_bytes()).hexdigest()[:12]
    )
    if "methods" in parts:
        reports = [_report(name, test, run) for name in MethodName]
        plot_froc([(report.method.name, report.overall) for report in reports], "Test split", plot)
        _print_side_by_side(reports)
    if "speed" in parts:
        _print_speed()
    if "tiles" in parts:
        print_tile_accuracy(test)
    if "classifiers" in parts:
        print_classifiers(train, test, run)
    if "readings" in parts:
        print_readings(train, run)


def _report(name: MethodName, images: list[LabelledImage], run: TrainingRun) -> Report:
    method = load_method(name)
    cases = track(run_cases(images, AnalysisOptions(method=name)), name, len(images))
    return make_report(run.stage(f"{name}-{method.model_hash[:12]}", partial(list, cases)), method, "test")


def _print_side_by_side(reports: list[Report]) -> None:
    heading("", *(f"`{report.method.name}`" for report in reports))
    row("Model hash", *(f"`{report.method.model_hash[:12]}`" for report in reports))
    for key in ("analyzed", *FIGURES):
        figures = [report.overall.figures[key] for report in reports]
        row(figures[0].title, *map(show, figures))
    heading("Method", "Set", *(f"Clusters at {rate} false marks" for rate in PAPER_RATES))
    for report in reports:
        for name, summary in report.sets.items():
            if summary.froc:
                cases = [case for case in report.cases if case.image.set == name]
                row(f"`{report.method.name}`", name, *(_found_at(cases, rate) for rate in PAPER_RATES))


def _found_at(cases: list[Case], rate: float) -> str:
    clear = [case.cluster_scores for case in cases if case.image.is_clear]
    found = np.concatenate([case.hit_scores for case in cases])
    return f"{(found >= threshold_at(np.concatenate(clear), len(clear), rate)).sum()} / {len(found)}"


def _print_speed() -> None:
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
    specks = np.zeros(pixels.shape, np.float32)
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


if __name__ == "__main__":
    typer.run(main)
