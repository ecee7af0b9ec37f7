"""What became of each file, as JSON, as CSV, or as a table with each study's lesions in words."""

import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from node import RESEARCH_USE
from node.audit import export
from node.batch.analyze.studies import Study, StudyFile
from node.dicom.header import read_header
from node.dicom.kinds import in_words, kinds_of
from node.records import Identity, ImageKind, Status
from node.terminal.tables import plain_table
from node.terminal.text import printable
from pipeline.records import Calcification, Cluster
from pipeline.size_rules import size_limits

_FROM_HEADER = ("side", "view", "sop_instance_uid", "patient_id", "accession_number", "study_uid", "unit")


@dataclass(frozen=True, kw_only=True)
class _CsvRow:
    file: str
    status: str
    result: str
    patient_id: str | None
    accession_number: str | None
    study_uid: str | None
    unit: str | None
    side: str | None
    view: str | None
    kinds: str
    marked: str | None = None
    score: float | None = None
    lesion: int | None = None
    quadrant: str | None = None
    clock: int | None = None
    depth: str | None = None
    from_nipple_mm: float | None = None
    x: float | None = None
    y: float | None = None
    extent_mm: float | None = None
    calcifications: int | None = None
    unsearched_share: float | None
    reason: str | None
    notes: str
    sop_instance_uid: str | None
    method: str
    threshold: float | None
    model_hash: str | None


def as_json(file: StudyFile, method: str) -> str:
    result, outcome, findings = file.result, file.result.outcome, file.result.outcome.findings
    limits = size_limits(outcome.spacing_mm) if outcome.spacing_mm else None
    unsearched = findings.unsearched if findings else None
    return json.dumps(
        {
            "file": str(result.file.path),
            "status": outcome.status,
            "reason": outcome.reason,
            "method": method,
            "spacing_mm": outcome.spacing_mm,
            "l_max_px": limits and limits.l_max_px,
            "a_max_px": limits and limits.a_max_px,
            "breast": findings and _points(findings.breast),
            "pectoral": findings and findings.pectoral and _points(findings.pectoral),
            "nipple": (nipple := file.nipple) and _points([nipple])[0],
            "unsearched": unsearched
            and {"share": round(unsearched.share, 4), "regions": list(map(_points, unsearched.regions))},
            "calcifications": findings and list(map(_calcification, findings.calcifications)),
            "clusters": findings and [_cluster(file, *each) for each in enumerate(findings.clusters)],
            **_from_header(result.identity),
            "kinds": _kinds(result.identity),
            **outcome.model_dump(
                include={"spacing_source", "notes", "model_hash", "operating_point", "threshold"}
            ),
            "outputs": list(map(str, result.outputs)),
        }
    )


def as_csv(files: Iterable[StudyFile], method: str) -> Iterator[bytes]:
    rows = (row for file in files for row in _csv_rows(file, method))
    return (piece.encode(errors="backslashreplace") for piece in export.as_csv(_CsvRow, rows))


def as_text(files: Iterable[StudyFile]) -> str:
    rows, studies, counts = [], [], Counter[str]()
    for file in files:
        rows += _table_rows(file)
        studies += _study_lines(file.study) if file.study and file.is_first else []
        outcome, identity = file.result.outcome, file.result.identity
        counts[outcome.status] += 1
        counts["partly"] += bool(outcome.findings and outcome.findings.unsearched)
        counts["other"] += outcome.status is Status.SKIPPED and bool(identity) and not file.study
    remarks = {
        Status.ANALYZED: f" ({counts['partly']} only partly searched)" * bool(counts["partly"]),
        Status.SKIPPED: f" ({counts['other']} as no 2D mammogram)" * bool(counts["other"]),
        Status.FAILED: "",
    }
    totals = ", ".join(f"{counts[status]} {status}{remark}" for status, remark in remarks.items())
    table = plain_table(("File", "View", "Status", "Result"), rows)
    return "\n".join([*table, *studies, "", f"{totals}. Masses are not sought. {RESEARCH_USE}"])


def _csv_rows(file: StudyFile, method: str) -> Iterator[_CsvRow]:
    """One for each cluster, or one for an image without any."""
    outcome, findings = file.result.outcome, file.result.outcome.findings
    image = {
        "file": str(file.result.file.path),
        "status": outcome.status,
        "result": "not analyzed",
        **_from_header(file.result.identity),
        "kinds": " ".join(_kinds(file.result.identity) or ()),
        "unsearched_share": findings and (round(findings.unsearched.share, 4) if findings.unsearched else 0),
        "notes": ". ".join(outcome.notes),
        "method": method,
        **outcome.model_dump(include={"reason", "threshold", "model_hash"}),
    }
    if findings:
        marks = "marked" if findings.marks else "no mark"
        image["result"] = f"partly searched, {marks}" if findings.unsearched else marks
    if not (findings and findings.clusters):
        yield _CsvRow(**image)
        return
    for index, cluster in enumerate(findings.clusters):
        place = _place(file, index)
        yield _CsvRow(
            **image,
            **place["location"] or {},
            lesion=place["lesion"],
            marked="yes" if cluster.marked else "no",
            score=cluster.score,
            x=round(cluster.center[0], 2),
            y=round(cluster.center[1], 2),
            extent_mm=round(cluster.extent_mm, 2),
            calcifications=len(cluster.calcifications),
        )


def _table_rows(file: StudyFile) -> list[tuple[str, str, str, str]]:
    """The verdict, then each marked cluster and each note."""
    outcome, findings, identity = file.result.outcome, file.result.outcome.findings, file.result.identity
    view = f"{identity.side} {identity.view}".strip() if identity else ""
    view = ", ".join(filter(None, (view, in_words(_kinds(identity) or ()))))
    status, lines = str(outcome.status), [outcome.reason or ""]
    if findings:
        status = "partly searched" if findings.unsearched else status
        lines = [
            f"Cluster at x {cluster.center[0]:.0f}, y {cluster.center[1]:.0f}: {len(cluster.calcifications)} "
            f"calcifications, {cluster.extent_mm:.1f} mm, score {cluster.score:.2f}"
            + (f", lesion {lesion.number}" if (lesion := file.lesion(index)) else "")
            for index, cluster in enumerate(findings.marks)
        ] or ["No cluster marked" + " in the part that was searched" * bool(findings.unsearched)]
        lines += outcome.notes
    first = (printable(file.result.file.path), printable(view), status, printable(lines[0]))
    return [first, *(("", "", "", printable(line)) for line in lines[1:])]


def _study_lines(study: Study) -> list[str]:
    """Whose it is, its lesions as a radiologist would dictate them, and what was not searched."""
    identity, findings = study.identity, study.findings
    if not (findings.lesions or identity.patient_id or identity.accession_number):
        return []  # such as a picture, of which the table has said all
    names = {
        "patient": identity.patient_id,
        "accession": identity.accession_number,
        "unit": identity.unit,
        "UID": identity.study_uid,
    }
    lines = [f"  {lesion.number}. {findings.sentence(lesion)}" for lesion in findings.lesions]
    searched = [image.outcome.findings for image in study.reported]
    gaps = {
        "not analyzed": searched.count(None),
        "only partly searched": sum(bool(each and each.unsearched) for each in searched),
    }
    lines += [f"  Images {gap}: {count} of {len(searched)}." for gap, count in gaps.items() if count]
    title = f"Study of {study.name}: " + ", ".join(
        f"{name} {value}" for name, value in names.items() if value
    )
    return ["", *map(printable, [title, *(lines or ["  No cluster marked."])])]


def _from_header(identity: Identity | None) -> dict[str, Any]:
    return {name: (identity and getattr(identity, name)) or None for name in _FROM_HEADER}


def _kinds(identity: Identity | None) -> tuple[ImageKind, ...] | None:
    return kinds_of(read_header(io.BytesIO(identity.header))) if identity and identity.is_mammogram else None


def _points(points: Iterable[Sequence[float]]) -> list[list[float]]:
    return [[round(x, 2), round(y, 2)] for x, y in points]


def _calcification(speck: Calcification) -> dict[str, float]:
    sizes = {"length_mm": round(speck.length_mm, 3), "width_mm": round(speck.width_mm, 3)}
    return {"x": round(speck.x, 2), "y": round(speck.y, 2), "score": round(speck.score, 4), **sizes}


def _cluster(file: StudyFile, index: int, cluster: Cluster) -> dict[str, Any]:
    return {
        "score": cluster.score,
        "marked": cluster.marked,
        "center": _points([cluster.center])[0],
        "outline": _points(cluster.outline),
        "extent_mm": round(cluster.extent_mm, 2),
        **_place(file, index),
        "calcifications": list(map(_calcification, cluster.calcifications)),
    }


def _place(file: StudyFile, cluster: int) -> dict[str, Any]:
    lesion, location = file.lesion(cluster), file.location(cluster)
    return {
        "lesion": lesion and lesion.number,
        "location": location
        and {
            "quadrant": location.quadrant,
            "clock": location.clock,
            "depth": location.depth,
            "from_nipple_mm": round(location.from_nipple_mm, 1),
        },
    }
