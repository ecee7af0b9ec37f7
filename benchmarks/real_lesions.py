"""The model card's tables on real lesions: `python -m benchmarks.real_lesions [--split NAME] [--models DIR]`.

`tools/graft.py`, beside the data's folder, sets each crop into a clear breast of the same split.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import typer

from benchmarks.figures import heading, row
from benchmarks.studies import data_folder
from node.batch.evaluate.cases import Case, run_cases
from node.batch.evaluate.labels import read_labels
from node.records import AnalysisOptions
from pipeline.methods import load_method
from pipeline.names import DEFAULT_METHOD, OperatingPoint
from pipeline.scoring import MISSED, threshold_at
from training.calibration import IMAGES_A_LESION, MODERN_MM

SCORE_BINS = (0.01, 0.03, 0.1, 0.3, 0.7, 0.95, 1.0)
RESAMPLES = 2000


@dataclass(frozen=True, kw_only=True)
class Graft:
    kind: str
    patient: str
    subtlety: str | None
    pathology: str | None
    score: float  # of the best cluster that hits it


def score_grafts(data: Path, split: str, options: AnalysisOptions, kinds: Sequence[str]) -> list[Graft]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, data.parent / "tools" / "graft.py", data, split, folder], check=True)
        labels = Path(folder) / "labels.jsonl"
        about = {line["file"]: line for line in map(json.loads, labels.read_text().splitlines())}
        return [
            Graft(
                kind=case.image.set,
                patient=case.image.patient,
                subtlety=about[case.image.file].get("subtlety"),
                pathology=about[case.image.file].get("pathology"),
                score=case.hit_scores[0],
            )
            for case in run_cases([image for image in read_labels(labels) if image.set in kinds], options)
        ]


def main(split: str = "test", models: Path | None = None) -> None:
    data, options = data_folder(), AnalysisOptions(models_dir=models)
    grafts = score_grafts(data, split, options, ("lesion", "benign", "control"))
    images = [image for name in ("labels.jsonl", "more.jsonl") for image in read_labels(data / name, split)]
    unwanted = [i for i in images if (i.is_clear or i.is_benign) and (i.spacing_mm or 0) <= MODERN_MM]
    cases = list(run_cases(unwanted, options))
    lesions = [graft for graft in grafts if graft.kind == "lesion"]
    benign, clear = [c for c in cases if c.image.is_benign], [c for c in cases if c.image.is_clear]
    thresholds = {point: load_method(DEFAULT_METHOD, point, models).threshold for point in OperatingPoint}

    heading("Marked", *(f"`{point}`" for point in thresholds))
    for title, group in _groups(grafts):
        row(title, *(_share(group, threshold) for threshold in thresholds.values()))
    for title, own in (("Marks a BI-RADS 1 or 2 image", benign), ("Marks a clear image", clear)):
        counts = [np.count_nonzero(_scores(own) >= threshold) for threshold in thresholds.values()]
        row(title, *(f"{count / len(own):.2f} ({count} / {len(own)})" for count in counts))
    low, high = _interval(lesions, thresholds[OperatingPoint.BALANCED])
    print(
        f"\nThe 95 % interval of the lesions marked at `balanced` is {100 * low:.0f} to {100 * high:.0f} %."
    )
    print(f"{sum(each.score == MISSED for each in lesions)} lesions get no cluster at any score.\n")

    rates = (0.1, 0.2, 0.3, 0.5)
    heading("Marks a BI-RADS 1 or 2 image", *map(str, rates))
    row("Lesions marked", *(_share(lesions, threshold_at(_scores(benign), len(benign), r)) for r in rates))
    print()
    _print_calibration(lesions, cases)


def _groups(grafts: Sequence[Graft]) -> Iterator[tuple[str, list[Graft]]]:
    lesions = [graft for graft in grafts if graft.kind == "lesion"]
    yield "**Lesions**", lesions
    for pathology in sorted({str(graft.pathology) for graft in lesions}, reverse=True):
        yield f"Lesions, {pathology}", [graft for graft in lesions if graft.pathology == pathology]
    for subtlety in sorted({str(graft.subtlety) for graft in lesions}):
        yield f"Lesions of subtlety {subtlety}", [graft for graft in lesions if graft.subtlety == subtlety]
    yield "Benign crops", [graft for graft in grafts if graft.kind == "benign"]
    yield "Controls", [graft for graft in grafts if graft.kind == "control"]


def _print_calibration(lesions: Sequence[Graft], cases: Sequence[Case]) -> None:
    right, wrong = np.array([graft.score for graft in lesions]), _scores(cases)
    weight = len(cases) / IMAGES_A_LESION / len(lesions)
    heading("Score", "Lesions", "Other clusters", "Mean score", "Share of lesions")
    for low, high in pairwise(SCORE_BINS):
        found, others = (scores[(scores > low) & (scores <= high)] for scores in (right, wrong))
        if total := weight * len(found) + len(others):
            shares = (weight * found.sum() + others.sum()) / total, weight * len(found) / total
            row(f"{low:g} to {high:g}", str(len(found)), str(len(others)), *(f"{s:.2f}" for s in shares))


def _scores(cases: Sequence[Case]) -> np.ndarray:
    return np.array([score for case in cases for score in case.cluster_scores])


def _share(grafts: Sequence[Graft], threshold: float) -> str:
    count = sum(graft.score >= threshold for graft in grafts)
    return f"{100 * count / len(grafts):.0f} % ({count} / {len(grafts)})"


def _interval(grafts: Sequence[Graft], threshold: float) -> np.ndarray:
    """From a bootstrap over patients."""
    patients = np.unique([graft.patient for graft in grafts], return_inverse=True)[1]
    marked, totals = (
        np.bincount(patients, [graft.score >= threshold for graft in grafts]),
        np.bincount(patients),
    )
    drawn = np.random.default_rng(0).integers(len(totals), size=(RESAMPLES, len(totals)))
    return np.quantile(marked[drawn].sum(axis=1) / totals[drawn].sum(axis=1), (0.025, 0.975))


if __name__ == "__main__":
    typer.run(main)
