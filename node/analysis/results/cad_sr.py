"""The Mammography CAD SR's tree (PS3.16 TID 4000). Its order is fixed, and it may not be extended."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from node.analysis.results import concepts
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
    "L": codes.SCT.LeftBreast,
    "R": codes.SCT.RightBreast,
    "B": codes.SCT.BothBreasts,
}
_REQUIRED = codes.DCM.PresentationRequiredRenderingDeviceIsExpectedToPresent
_OPTIONAL = codes.DCM.PresentationOptionalRenderingDeviceMayPresent
_BREAST_GEOMETRY = codes.DCM.BreastGeometry
_NOT_ATTEMPTED = codes.DCM.NotAttempted
_MOMENTS = {
    "Study": (codes.DCM.StudyDate, codes.DCM.StudyTime),
    "Content": (codes.DCM.ContentDate, codes.DCM.ContentTime),
}
_SUMMARIES = {  # by whether every image was analyzed, and whether any has a mark
    (True, False): codes.DCM.AllAlgorithmsSucceededWithoutFindings,
    (True, True): codes.DCM.AllAlgorithmsSucceededWithFindings,
    (False, False): codes.DCM.NotAllAlgorithmsSucceededWithoutFindings,
    (False, True): codes.DCM.NotAllAlgorithmsSucceededWithFindings,
}
_NONE_SUCCEEDED = codes.DCM.NoAlgorithmsSucceededWithoutFindings
_DETECTION_STATUSES = {  # by whether any succeeded, and whether any failed
    (True, False): codes.DCM.Succeeded,
    (True, True): codes.DCM.PartiallySucceeded,
    (False, True): codes.DCM.Failed,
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
        return shape(
            HAS_PROPERTIES, concepts.CENTER, self.source.coordinates(point), self.cited(SELECTED_FROM)
        )

    def outline(self, name: Code, outline: Outline) -> Item:
        return shape(HAS_PROPERTIES, name, self.source.polyline(outline), self.cited(SELECTED_FROM))

    def finding(self, relationship: str, kind: Code, intent: Code, *children: Item) -> Item:
        """TID 4006."""
        start = [_intent(intent), *algorithm(HAS_PROPERTIES, self.source.outcome)]
        return coded(relationship, codes.DCM.SingleImageFinding, kind, *start, *children)


def cad_report(sources: Sequence[Source]) -> Item:
    entries = [_Entry(source, number) for number, source in enumerate(sources, 1)]
    return container(
        None,
        codes.DCM.MammographyCADReport,
        language(),
        container(CONTAINS, codes.DCM.ImageLibrary, *map(_library_entry, sources)),
        _findings_summary(entries),
        _detections_summary(entries),
        coded(CONTAINS, codes.DCM.SummaryOfAnalyses, _NOT_ATTEMPTED),
        template="4000",
    )


def _library_entry(source: Source) -> Item:
    """TID 4020."""
    context = side_and_view(source, _SIDES)
    names = (codes.DCM.PatientOrientationRow, codes.DCM.PatientOrientationColumn)
    context += [
        worded(HAS_ACQUISITION_CONTEXT, *pair) for pair in zip(names, source.orientation, strict=False)
    ]
    for moment, (date_name, time_name) in _MOMENTS.items():
        if date := valid_date(text(source.header, f"{moment}Date")):
            context.append(item(HAS_ACQUISITION_CONTEXT, "DATE", date_name, Date=date))
        if time := valid_time(text(source.header, f"{moment}Time")):
            context.append(item(HAS_ACQUISITION_CONTEXT, "TIME", time_name, Time=time))
    if spacing := source.outcome.spacing_mm:
        names = (codes.DCM.HorizontalPixelSpacing, codes.DCM.VerticalPixelSpacing)
        for name, mm in zip(names, spacing[::-1], strict=True):
            context.append(measured(HAS_ACQUISITION_CONTEXT, name, mm * 1000, concepts.MICROMETRE))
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
        codes.DCM.CADProcessingAndFindingsSummary,
        summary if analyzed else _NONE_SUCCEEDED,
        worded(HAS_PROPERTIES, codes.DCM.ImpressionDescription, describe(sources)),
        *algorithm(HAS_PROPERTIES, (analyzed or sources)[0].outcome),
        *impressions,
    )


def _impression(intent: Code, finding: Item) -> Item:
    return container(
        INFERRED_FROM,
        codes.DCM.IndividualImpressionRecommendation._replace(meaning="Individual Impression/Recommendation"),
        _intent(intent),
        finding,
    )


def _intent(intent: Code) -> Item:
    return coded(HAS_CONCEPT_MODIFIER, codes.DCM.RenderingIntent, intent)


def _cluster(entry: _Entry, cluster: Cluster) -> Item:
    return entry.finding(
        CONTAINS,
        concepts.CLUSTER,
        _REQUIRED,
        measured(HAS_PROPERTIES, concepts.CERTAINTY, round(100 * cluster.score, 1), concepts.PERCENT),
        entry.center(cluster.center),
        entry.outline(codes.DCM.Outline, cluster.outline),
        measured(
            HAS_PROPERTIES, concepts.CALCIFICATION_COUNT, len(cluster.calcifications), concepts.NO_UNITS
        ),
        measured(HAS_PROPERTIES, concepts.LONG_AXIS, round(cluster.extent_mm, 1), concepts.MILLIMETRE),
        *(
            entry.finding(INFERRED_FROM, concepts.CALCIFICATION, _OPTIONAL, entry.center((speck.x, speck.y)))
            for speck in cluster.calcifications
        ),
    )


def _geometry(entry: _Entry, findings: Findings) -> Item:
    """TID 4008."""
    outlines = [
        entry.outline(
            codes.DCM.BreastOutlineIncludingPectoralMuscleTissue._replace(
                meaning="Breast Outline Including Pectoral Muscle Tissue"
            ),
            findings.breast,
        )
    ]
    if findings.pectoral:
        outlines.append(entry.outline(codes.DCM.PectoralMuscleOutline, findings.pectoral))
    return entry.finding(CONTAINS, _BREAST_GEOMETRY, _OPTIONAL, *outlines)


def _detections_summary(entries: Sequence[_Entry]) -> Item:
    """TID 4015. A skipped image is in neither list: the template leaves out what was never tried."""
    succeeded = [entry for entry in entries if entry.source.findings]
    failed = [entry for entry in entries if entry.source.outcome.status == Status.FAILED]
    lists = {codes.DCM.SuccessfulDetections: succeeded, codes.DCM.FailedDetections: failed}
    return coded(
        CONTAINS,
        codes.DCM.SummaryOfDetections,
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
            codes.DCM.DetectionPerformed,
            sought,
            *algorithm(HAS_PROPERTIES, group[0].source.outcome),
            *(entry.cited(HAS_PROPERTIES) for entry in group),
        )
        for group in groups.values()
        for sought in (concepts.CLUSTER, _BREAST_GEOMETRY)
    ]
