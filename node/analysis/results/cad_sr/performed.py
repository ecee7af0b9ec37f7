"""What was tried on which image, and whether it succeeded (TID 4015 to 4018)."""

from collections.abc import Iterator, Mapping, Sequence

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from node.analysis.results import concepts
from node.analysis.results.cad_sr.library import Entry
from node.analysis.results.cad_sr.operating_points import operating_points
from node.analysis.results.content import (
    CONTAINS,
    HAS_PROPERTIES,
    INFERRED_FROM,
    Item,
    algorithm,
    coded,
    container,
)
from node.analysis.results.source import Study
from node.analysis.results.wording import algorithm_name, algorithm_version

_STATUSES = {  # by whether any succeeded, and whether any failed
    (True, False): codes.DCM.Succeeded,
    (True, True): codes.DCM.PartiallySucceeded,
    (False, True): codes.DCM.Failed,
    (False, False): codes.DCM.NotAttempted,
}


def detections_summary(entries: Sequence[Entry]) -> Item:
    """A skipped image counts as failed, as TID 4000 wants every image cited. A partly searched one is in both."""
    analyzed = [entry for entry in entries if entry.source.findings]
    succeeded = {
        concepts.CLUSTER: analyzed,
        concepts.BREAST_GEOMETRY: analyzed,
        concepts.NIPPLE: [entry for entry in analyzed if entry.nipple],
    }
    failed = {
        concepts.CLUSTER: [entry for entry in entries if not entry.source.is_fully_searched],
        concepts.BREAST_GEOMETRY: [entry for entry in entries if not entry.source.findings],
    }
    name = codes.DCM.DetectionPerformed
    lists = {
        codes.DCM.SuccessfulDetections: list(_performed(name, succeeded, with_points=concepts.CLUSTER)),
        codes.DCM.FailedDetections: list(_performed(name, failed)),
    }
    return _summary(codes.DCM.SummaryOfDetections, lists)


def analyses_summary(study: Study, entries: Sequence[Entry]) -> Item:
    """The gathering of marks into composite features, if there is one. It missed what was not searched."""
    tried = entries if any(len(lesion.marks) > 1 for lesion in study.lesions) else []
    name, task = codes.DCM.AnalysisPerformed, codes.SCT.SpatialCollocationAnalysis
    succeeded = [entry for entry in tried if entry.source.findings]
    failed = [entry for entry in tried if not entry.source.is_fully_searched]
    lists = {
        codes.DCM.SuccessfulAnalyses: list(_performed(name, {task: succeeded})),
        codes.DCM.FailedAnalyses: list(_performed(name, {task: failed})),
    }
    return _summary(codes.DCM.SummaryOfAnalyses, lists)


def _summary(name: Code, lists: Mapping[Code, list[Item]]) -> Item:
    succeeded, failed = lists.values()
    return coded(
        CONTAINS,
        name,
        _STATUSES[bool(succeeded), bool(failed)],
        *(container(INFERRED_FROM, title, *listed) for title, listed in lists.items() if listed),
    )


def _performed(
    name: Code, tasks: Mapping[Code, Sequence[Entry]], with_points: Code | None = None
) -> Iterator[Item]:
    """Once for each task and algorithm: routing or an upgrade can give one study several."""
    for task, entries in tasks.items():
        groups: dict[tuple[str, str], list[Entry]] = {}
        for entry in entries:
            outcome = entry.source.outcome
            groups.setdefault((algorithm_name(outcome), algorithm_version(outcome)), []).append(entry)
        for group in groups.values():
            outcome = group[0].source.outcome
            yield coded(
                CONTAINS,
                name,
                task,
                *algorithm(HAS_PROPERTIES, outcome),
                *(entry.cited(HAS_PROPERTIES) for entry in group),
                *(operating_points(outcome) if task is with_points else []),
            )
