"""The result of an evaluation, as a record, as JSON and as tables."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from node import VERSION
from node.batch.evaluate.cases import Case
from node.batch.evaluate.figures import Figure, figures_of, froc_of
from node.terminal.tables import markdown_table
from node.terminal.text import printable
from pipeline.methods import Method
from pipeline.scoring import MISSED

OVERALL = "All sets"
_TITLES = ("Figure", "Value", "Count", "95 % interval")


@dataclass(frozen=True, kw_only=True)
class Summary:
    images: int
    patients: int
    figures: dict[str, Figure]
    froc: list[tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class Report:
    method: Method
    split: str | None
    cases: Sequence[Case]
    sets: dict[str, Summary]
    overall: Summary

    @property
    def sections(self) -> list[tuple[str, Summary]]:
        return [*self.sets.items(), *([(OVERALL, self.overall)] if len(self.sets) > 1 else [])]


def make_report(cases: Sequence[Case], method: Method, split: str | None) -> Report:
    def summarise(some: Sequence[Case]) -> Summary:
        patients = len({case.image.patient_key for case in some})
        figures = figures_of(some, method.threshold)
        return Summary(images=len(some), patients=patients, figures=figures, froc=froc_of(some))

    names = dict.fromkeys(case.image.set for case in cases)
    sets = {name: summarise([case for case in cases if case.image.set == name]) for name in names}
    overall = summarise(cases) if len(sets) > 1 else next(iter(sets.values()))
    return Report(method=method, split=split, cases=cases, sets=sets, overall=overall)


def as_json(report: Report) -> str:
    seconds = [case.cpu_seconds for case in report.cases if case.cpu_seconds is not None]
    record = {
        "software_version": VERSION,
        "method": report.method.name,
        "model_hash": report.method.model_hash,
        "operating_point": report.method.operating_point,
        "threshold": report.method.threshold,
        "split": report.split,
        "median_cpu_seconds": statistics.median(seconds) if seconds else None,
        "overall": asdict(report.overall),
        "sets": {name: asdict(summary) for name, summary in report.sets.items()},
        "images": [_image_record(case) for case in report.cases],
    }
    return json.dumps(record, allow_nan=False)


def _image_record(case: Case) -> dict[str, object]:
    return {
        "file": case.image.file,
        "set": case.image.set,
        "failure": case.failure,
        "hit_scores": [None if score == MISSED else score for score in case.hit_scores],
        "cluster_scores": case.cluster_scores if case.failure is None else None,
        "specks_found": case.specks_found,
        "breast": case.breast and asdict(case.breast),
        "pectoral": case.pectoral and asdict(case.pectoral),
    }


def as_tables(report: Report) -> str:
    """Markdown that also reads well on a terminal."""
    method = report.method
    lines = [
        f"`{method.name}` at `{method.operating_point}` (threshold {method.threshold:.3f}), "
        f"model `{method.model_hash[:12]}`, "
        + (f"split `{printable(report.split)}`." if report.split else "all splits.")
    ]
    for name, summary in report.sections:
        lines += ["", f"### {printable(name)}: {summary.images} images of {summary.patients} patients", ""]
        lines += markdown_table(_TITLES, map(_row, summary.figures.values()))
    return "\n".join(lines)


def _row(figure: Figure) -> tuple[str, ...]:
    def number(value: float) -> str:
        return f"{100 * value:.1f}" if figure.unit == "share" else f"{value:.3f}"

    sign = " %" if figure.unit == "share" else ""
    counts = f"{figure.of} images" if figure.count is None else f"{figure.count} / {figure.of}"
    return figure.title, number(figure.value) + sign, counts, " to ".join(map(number, figure.interval)) + sign
