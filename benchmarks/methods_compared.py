"""The three methods side by side on the test split."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.figures import heading, row
from benchmarks.methods_papers import show
from node.batch.evaluate.cases import Case, run_cases
from node.batch.evaluate.labels import LabelledImage
from node.batch.evaluate.plot import plot_froc
from node.batch.evaluate.summary import Report, make_report
from node.records import AnalysisOptions
from node.terminal.progress import track
from pipeline.methods import load_method
from pipeline.names import MethodName
from pipeline.scoring import threshold_at
from training.run import TrainingRun

FIGURES = (
    *("sensitivity", "false_marks", "benign_marks", "sensitivity_at_0.05", "sensitivity_at_0.28"),
    *("sensitivity_at_1", "image_auc", "image_sensitivity", "speck_sensitivity", "breast_dice"),
    *("pectoral_dice", "pectoral_false_positive", "pectoral_false_negative"),
)
PAPER_RATES = (0.28, 0.74, 2.33, 3.27)


def print_comparison(images: list[LabelledImage], plot: Path, run: TrainingRun) -> None:
    reports = [_report(name, images, run) for name in MethodName]
    plot_froc([(report.method.name, report.overall) for report in reports], "Test split", plot)
    _print_side_by_side(reports)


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
    heading("Method", "Set", "Image AUC", *(f"At {rate}" for rate in PAPER_RATES))
    for report in reports:
        for name, summary in report.sets.items():
            if summary.froc:
                cases = [case for case in report.cases if case.image.set == name]
                found = (_found_at(cases, rate) for rate in PAPER_RATES)
                row(f"`{report.method.name}`", name, f"{summary.figures['image_auc'].value:.3f}", *found)


def _found_at(cases: list[Case], rate: float) -> str:
    clear = [case.cluster_scores for case in cases if case.image.is_clear]
    found = np.concatenate([case.hit_scores for case in cases])
    return f"{(found >= threshold_at(np.concatenate(clear), len(clear), rate)).sum()} / {len(found)}"
