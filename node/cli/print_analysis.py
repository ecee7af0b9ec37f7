"""What became of each file, as a line of JSON or a row of a table."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from node import RESEARCH_USE
from node.batch.analyze.records import FileResult
from node.records import Status
from node.terminal.tables import plain_table
from node.terminal.text import printable
from pipeline.records import Calcification, Cluster
from pipeline.size_rules import size_limits

Row = tuple[str, str, str, str]


def as_json(result: FileResult, method: str) -> str:
    outcome, findings, identity = result.outcome, result.outcome.findings, result.identity
    limits = size_limits(outcome.spacing_mm) if outcome.spacing_mm else None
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
            "calcifications": findings and list(map(_calcification, findings.calcifications)),
            "clusters": findings and list(map(_cluster, findings.clusters)),
            "side": (identity and identity.side) or None,
            "view": (identity and identity.view) or None,
            "sop_instance_uid": identity and identity.sop_instance_uid,
            **outcome.model_dump(
                include={"spacing_source", "notes", "model_hash", "operating_point", "threshold"}
            ),
            "outputs": list(map(str, result.outputs)),
        }
    )


def as_rows(result: FileResult) -> list[Row]:
    """The verdict, then each marked cluster and each note."""
    outcome, findings, identity = result.outcome, result.outcome.findings, result.identity
    view = f"{identity.side} {identity.view}".strip() if identity else ""
    if findings is None:
        lines = [outcome.reason or ""]
    else:
        lines = [
            f"Cluster at x {cluster.center[0]:.0f}, y {cluster.center[1]:.0f}: {len(cluster.calcifications)} "
            f"calcifications, {cluster.extent_mm:.1f} mm, score {cluster.score:.2f}"
            for cluster in findings.marks
        ] or ["No cluster marked"]
        lines += outcome.notes
    first = (printable(result.file.path), view, str(outcome.status), printable(lines[0]))
    return [first, *(("", "", "", line) for line in lines[1:])]


def as_table(rows: Sequence[Row], counts: Counter[Status]) -> str:
    lines = plain_table(("File", "View", "Status", "Result"), rows)
    totals = ", ".join(
        f"{counts[status]} {status}" for status in (Status.ANALYZED, Status.SKIPPED, Status.FAILED)
    )
    return "\n".join([*lines, "", f"{totals}. Masses are not sought. {RESEARCH_USE}"])


def _points(points: Iterable[Sequence[float]]) -> list[list[float]]:
    return [[round(x, 2), round(y, 2)] for x, y in points]


def _calcification(speck: Calcification) -> dict[str, float]:
    sizes = {"length_mm": round(speck.length_mm, 3), "width_mm": round(speck.width_mm, 3)}
    return {"x": round(speck.x, 2), "y": round(speck.y, 2), "score": round(speck.score, 4), **sizes}


def _cluster(cluster: Cluster) -> dict[str, Any]:
    return {
        "score": cluster.score,
        "marked": cluster.marked,
        "center": _points([cluster.center])[0],
        "outline": _points(cluster.outline),
        "extent_mm": round(cluster.extent_mm, 2),
        "calcifications": list(map(_calcification, cluster.calcifications)),
    }
