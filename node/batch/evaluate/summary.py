"""The result of an evaluation, as a record, as JSON and as tables."""

import json
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TypeVar

from node import VERSION
from node.batch.evaluate.cases import Case
from node.batch.evaluate.figures import Corner, Figure, breasts_are_known, figures_of, froc_of
from node.batch.evaluate.labels.collector import SPECK_MM
from node.batch.evaluate.selection import some_of
from node.dicom.kinds import WORDS
from node.records import ImageKind
from node.terminal.tables import markdown_table
from node.terminal.text import printable
from pipeline.methods import Method
from pipeline.scoring import MISSED

OVERALL = "All sets"
_TITLES = ("Figure", "Value", "Count", "95 % interval", "Threshold")
Name = TypeVar("Name")


@dataclass(frozen=True, kw_only=True)
class Summary:
    images: int
    patients: int
    figures: dict[str, Figure]
    froc: list[Corner]


@dataclass(frozen=True, kw_only=True)
class Report:
    method: Method
    split: str | None
    cases: Sequence[Case]
    sets: dict[str, Summary]
    kinds: dict[ImageKind, Summary]  # an image may be of several, and a picture is of none
    overall: Summary
    notes: tuple[str, ...]

    @property
    def sections(self) -> list[tuple[str, Summary]]:
        kinds = self.kinds if self.kinds.keys() - {ImageKind.PLAIN} else {}
        return [
            *self.sets.items(),
            *([(OVERALL, self.overall)] if len(self.sets) > 1 else []),
            *((f"Of the kind {WORDS[kind]}", summary) for kind, summary in kinds.items()),
        ]


def make_report(
    cases: Sequence[Case], method: Method, split: str | None, notes: Sequence[str] = ()
) -> Report:
    """`notes` tell of images and labels that are not among the cases."""

    def summarise(some: Sequence[Case]) -> Summary:
        patients = len({case.patient_key for case in some})
        figures = figures_of(some, method.threshold)
        return Summary(images=len(some), patients=patients, figures=figures, froc=froc_of(some))

    def by(names_of: Callable[[Case], Iterable[Name]]) -> dict[Name, Summary]:
        groups: dict[Name, list[Case]] = {}
        for case in cases:
            for name in names_of(case):
                groups.setdefault(name, []).append(case)
        return {
            name: overall if len(some) == len(cases) else summarise(some) for name, some in groups.items()
        }

    overall = summarise(cases)
    kinds = by(lambda case: case.stated.kinds)
    return Report(
        method=method,
        split=split,
        cases=cases,
        sets=by(lambda case: [case.image.set]),
        kinds={kind: kinds[kind] for kind in ImageKind if kind in kinds},
        overall=overall,
        notes=(*notes, *_caveats(cases)),
    )


def _caveats(cases: Sequence[Case]) -> Iterator[str]:
    """What a reader of the figures alone would get wrong."""
    if unscored := [case.image.file for case in cases if not case.image.is_scored]:
        yield (
            f"Images with no label that a figure uses, which are not taken as clear: {some_of(unscored)}. "
            "Label them, or give --unlabelled clear or benign for those of which nothing is known."
        )
    if any(case.hit_scores for case in cases) and not any(case.image.is_clear for case in cases):
        yield "No image is labelled as free of calcifications, so there are no false marks and no FROC rows."
    if partly := [case.image.file for case in cases if case.unsearched]:
        yield f"Images that were only partly searched, and may hide clusters or false marks: {some_of(partly)}."
    if tiny := [case.image.file for case in cases if case.tiny_labels]:
        yield f"Images with a cluster under {SPECK_MM:g} mm, which is more likely a speck: {some_of(tiny)}."
    if not breasts_are_known(cases):
        yield "There is no figure by breast where a patient's images have no side."


def as_json(report: Report) -> str:
    seconds = [case.cpu_seconds for case in report.cases if case.cpu_seconds is not None]
    record = {
        "software_version": VERSION,
        "method": report.method.name,
        "model_hash": report.method.model_hash,
        "operating_point": str(report.method.operating_point),
        "threshold": report.method.threshold,
        "split": report.split,
        "median_cpu_seconds": statistics.median(seconds) if seconds else None,
        "notes": report.notes,
        "overall": _summary_record(report.overall),
        "sets": {name: _summary_record(summary) for name, summary in report.sets.items()},
        "kinds": {kind: _summary_record(summary) for kind, summary in report.kinds.items()},
        "images": [_image_record(case) for case in report.cases],
    }
    return json.dumps(record, allow_nan=False)


def _summary_record(summary: Summary) -> dict[str, object]:
    return {
        "images": summary.images,
        "patients": summary.patients,
        "figures": {key: asdict(figure) for key, figure in summary.figures.items()},
        "froc": [(corner.false_marks, corner.sensitivity) for corner in summary.froc],
        "froc_thresholds": [corner.threshold for corner in summary.froc],
    }


def _image_record(case: Case) -> dict[str, object]:
    return {
        "file": case.image.file,
        "set": case.image.set,
        "kinds": case.stated.kinds,
        "scored": case.image.is_scored,
        "failure": case.failure,
        "unsearched": case.unsearched if case.failure is None else None,
        "hit_scores": [None if score == MISSED else score for score in case.hit_scores],
        "cluster_scores": case.cluster_scores if case.failure is None else None,
        "specks_found": case.specks_found,
        "breast": case.breast and asdict(case.breast),
        "pectoral": case.pectoral and asdict(case.pectoral),
    }


def as_tables(report: Report) -> str:
    """Markdown that also reads well on a terminal."""
    method = report.method
    point = f"threshold {method.threshold}"
    if isinstance(method.operating_point, str):
        point = f"`{method.operating_point}` (threshold {method.threshold:.3f})"
    lines = [
        f"`{method.name}` at {point}, model `{method.model_hash[:12]}`, "
        + (f"split `{printable(report.split)}`." if report.split else "all splits.")
    ]
    for name, summary in report.sections:
        lines += ["", f"### {printable(name)}: {summary.images} images of {summary.patients} patients", ""]
        width = len(_TITLES) - (not summary.froc)
        lines += markdown_table(_TITLES[:width], (_row(each)[:width] for each in summary.figures.values()))
    if report.notes:
        lines += ["", *(f"- {printable(note)}" for note in report.notes)]
    return "\n".join(lines)


def _row(figure: Figure) -> tuple[str, ...]:
    def number(value: float) -> str:
        return f"{100 * value:.1f}" if figure.unit == "share" else f"{value:.3f}"

    sign = " %" if figure.unit == "share" else ""
    counts = f"{figure.of} images" if figure.count is None else f"{figure.count} / {figure.of}"
    interval = " to ".join(map(number, figure.interval)) + sign
    return figure.title, number(figure.value) + sign, counts, interval, str(figure.threshold or "")
