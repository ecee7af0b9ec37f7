"""The Mammography CAD SR's tree (PS3.16 TID 4000). Its order is fixed, and it may not be extended."""

from collections.abc import Sequence
from dataclasses import dataclass

from node.analysis.results import codes
from node.analysis.results.codes import Code, dcm, sct
from node.analysis.results.content import (
    CONTAINS,
    HAS_ACQUISITION_CONTEXT,
    HAS_CONCEPT_MODIFIER,
    HAS_PROPERTIES,
    INFERRED_FROM,
    SELECTED_FROM,
    Item,
    algorithm,
    coded,
    container,
    item,
    language,
    measured,
    shape,
    side_and_view,
    worded,
)
from node.analysis.results.source import Source
from node.analysis.results.wording import algorithm_name, algorithm_version, describe
from node.dicom.patient import valid_date, valid_time
from node.dicom.values import text
from node.records import Status
from pipeline.records import Cluster, Findings, Outline, Point

_SIDES = {
    "L": sct(80248007, "Left breast"),
    "R": sct(73056007, "Right breast"),
    "B": sct(63762007, "Both breasts"),
}
_REQUIRED = dcm(111150, "Presentation Required: Rendering device is expected to present")
_OPTIONAL = dcm(111151, "Presentation Optional: Rendering device may present")
_BREAST_GEOMETRY = dcm(111100, "Breast geometry")
_NOT_ATTEMPTED = dcm(111225, "Not Attempted")
_SUMMARIES = {  # by whether every image was analyzed, and whether any has a mark
    (True, False): dcm(111241, "All algorithms succeeded; without findings"),
    (True, True): dcm(111242, "All algorithms succeeded; with findings"),
    (False, False): dcm(111243, "Not all algorithms succeeded; without findings"),
    (False, True): dcm(111244, "Not all algorithms succeeded; with findings"),
}
_NONE_SUCCEEDED = dcm(111245, "No algorithms succeeded; without findings")
_DETECTION_STATUSES = {  # by whether any succeeded, and whether any failed
    (True, False): dcm(111222, "Succeeded"),
    (True, True): dcm(111223, "Partially Succeeded"),
    (False, True): dcm(111224, "Failed"),
    (False, False): _NOT_ATTEMPTED,
}


@dataclass(frozen=True)
class _Entry:
    """An image, with its place in the image library."""

    source: Source
    number: int

    def cited(self, relationship: str) -> Item:
        return {"RelationshipType": relationship, "ReferencedContentItemIdentifier": (1, 2, self.number)}

    def center(self, point: Point) -> Item:
        return shape(HAS_PROPERTIES, codes.CENTER, self.source.coordinates(point), self.cited(SELECTED_FROM))

    def outline(self, name: Code, outline: Outline) -> Item:
        return shape(HAS_PROPERTIES, name, self.source.polyline(outline), self.cited(SELECTED_FROM))

    def finding(self, relationship: str, kind: Code, intent: Code, *children: Item) -> Item:
        """TID 4006."""
        start = [_intent(intent), *algorithm(HAS_PROPERTIES, self.source.outcome)]
        return coded(relationship, dcm(111059, "Single Image Finding"), kind, *start, *children)


def cad_report(sources: Sequence[Source]) -> Item:
    entries = [_Entry(source, number) for number, source in enumerate(sources, 1)]
    return container(
        None,
        dcm(111036, "Mammography CAD Report"),
        language(),
        container(CONTAINS, dcm(111028, "Image Library"), *map(_library_entry, sources)),
        _findings_summary(entries),
        _detections_summary(entries),
        coded(CONTAINS, dcm(111065, "Summary of Analyses"), _NOT_ATTEMPTED),
        template="4000",
    )


def _library_entry(source: Source) -> Item:
    """TID 4020."""
    context = side_and_view(source, _SIDES)
    names = (dcm(111044, "Patient Orientation Row"), dcm(111043, "Patient Orientation Column"))
    context += [
        worded(HAS_ACQUISITION_CONTEXT, *pair) for pair in zip(names, source.orientation, strict=False)
    ]
    for moment, code in (("Study", 111060), ("Content", 111018)):
        if date := valid_date(text(source.header, f"{moment}Date")):
            context.append(item(HAS_ACQUISITION_CONTEXT, "DATE", dcm(code, f"{moment} Date"), Date=date))
        if time := valid_time(text(source.header, f"{moment}Time")):
            context.append(item(HAS_ACQUISITION_CONTEXT, "TIME", dcm(code + 1, f"{moment} Time"), Time=time))
    if spacing := source.outcome.spacing_mm:
        names = (dcm(111026, "Horizontal Pixel Spacing"), dcm(111066, "Vertical Pixel Spacing"))
        for name, mm in zip(names, spacing[::-1], strict=True):
            context.append(measured(HAS_ACQUISITION_CONTEXT, name, mm * 1000, codes.MICROMETRE))
    return item(CONTAINS, "IMAGE", None, *context, ReferencedSOPSequence=[source.reference])


def _findings_summary(entries: Sequence[_Entry]) -> Item:
    """TID 4001. A skipped image also makes it "not all succeeded", so that the study never reads as clear."""
    sources = [entry.source for entry in entries]
    analyzed = [source for source in sources if source.findings]
    summary = _SUMMARIES[len(analyzed) == len(sources), any(source.marks for source in sources)]
    impressions = []
    for entry in entries:
        if findings := entry.source.findings:
            impressions += [_impression(_REQUIRED, _cluster(entry, cluster)) for cluster in findings.marks]
            impressions.append(_impression(_OPTIONAL, _geometry(entry, findings)))
    return coded(
        CONTAINS,
        dcm(111017, "CAD Processing and Findings Summary"),
        summary if analyzed else _NONE_SUCCEEDED,
        worded(HAS_PROPERTIES, dcm(111033, "Impression Description"), describe(sources)),
        *algorithm(HAS_PROPERTIES, (analyzed or sources)[0].outcome),
        *impressions,
    )


def _impression(intent: Code, finding: Item) -> Item:
    return container(
        INFERRED_FROM, dcm(111034, "Individual Impression/Recommendation"), _intent(intent), finding
    )


def _intent(intent: Code) -> Item:
    return coded(HAS_CONCEPT_MODIFIER, dcm(111056, "Rendering Intent"), intent)


def _cluster(entry: _Entry, cluster: Cluster) -> Item:
    return entry.finding(
        CONTAINS,
        codes.CLUSTER,
        _REQUIRED,
        measured(HAS_PROPERTIES, codes.CERTAINTY, round(100 * cluster.score, 1), codes.PERCENT),
        entry.center(cluster.center),
        entry.outline(dcm(111041, "Outline"), cluster.outline),
        measured(HAS_PROPERTIES, codes.CALCIFICATION_COUNT, len(cluster.calcifications), codes.NO_UNITS),
        measured(HAS_PROPERTIES, codes.LONG_AXIS, round(cluster.extent_mm, 1), codes.MILLIMETRE),
        *(
            entry.finding(INFERRED_FROM, codes.CALCIFICATION, _OPTIONAL, entry.center((speck.x, speck.y)))
            for speck in cluster.calcifications
        ),
    )


def _geometry(entry: _Entry, findings: Findings) -> Item:
    """TID 4008."""
    outlines = [
        entry.outline(dcm(111007, "Breast Outline Including Pectoral Muscle Tissue"), findings.breast)
    ]
    if findings.pectoral:
        outlines.append(entry.outline(dcm(111045, "Pectoral Muscle Outline"), findings.pectoral))
    return entry.finding(CONTAINS, _BREAST_GEOMETRY, _OPTIONAL, *outlines)


def _detections_summary(entries: Sequence[_Entry]) -> Item:
    """TID 4015. A skipped image is in neither list: the template leaves out what was never tried."""
    succeeded = [entry for entry in entries if entry.source.findings]
    failed = [entry for entry in entries if entry.source.outcome.status == Status.FAILED]
    lists = {dcm(111063, "Successful Detections"): succeeded, dcm(111025, "Failed Detections"): failed}
    return coded(
        CONTAINS,
        dcm(111064, "Summary of Detections"),
        _DETECTION_STATUSES[bool(succeeded), bool(failed)],
        *(container(INFERRED_FROM, name, *_detections(listed)) for name, listed in lists.items() if listed),
    )


def _detections(entries: Sequence[_Entry]) -> list[Item]:
    """TID 4017, once for each algorithm: routing or an upgrade can give one study several."""
    groups: dict[tuple[str, str], list[_Entry]] = {}
    for entry in entries:
        outcome = entry.source.outcome
        groups.setdefault((algorithm_name(outcome), algorithm_version(outcome)), []).append(entry)
    return [
        coded(
            CONTAINS,
            dcm(111022, "Detection Performed"),
            sought,
            *algorithm(HAS_PROPERTIES, group[0].source.outcome),
            *(entry.cited(HAS_PROPERTIES) for entry in group),
        )
        for group in groups.values()
        for sought in (codes.CLUSTER, _BREAST_GEOMETRY)
    ]
