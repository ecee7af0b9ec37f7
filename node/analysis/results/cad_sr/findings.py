"""What the CAD SR says was found (TID 4001 to 4010): lesions, fainter clusters, anatomy and unsearched parts."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from node.analysis.outcome import Outcome
from node.analysis.results import concepts
from node.analysis.results.cad_sr.library import Entry
from node.analysis.results.cad_sr.operating_points import first_point_to_show
from node.analysis.results.content import (
    CONTAINS,
    HAS_CONCEPT_MODIFIER,
    HAS_PROPERTIES,
    INFERRED_FROM,
    Item,
    algorithm,
    certainty,
    coded,
    container,
    distance_from_nipple,
    long_axis,
    measured,
    tracking,
    worded,
)
from node.analysis.results.source import Study
from node.analysis.results.wording import describe_study, lesion_name, plain
from pipeline.location.records import Lesion, Location, Quadrant
from pipeline.records import Cluster, Findings, Unsearched

_REQUIRED = codes.DCM.PresentationRequiredRenderingDeviceIsExpectedToPresent
_OPTIONAL = codes.DCM.PresentationOptionalRenderingDeviceMayPresent
_SUMMARIES = {  # by whether all of every image was searched, and whether any has a mark
    (True, False): codes.DCM.AllAlgorithmsSucceededWithoutFindings,
    (True, True): codes.DCM.AllAlgorithmsSucceededWithFindings,
    (False, False): codes.DCM.NotAllAlgorithmsSucceededWithoutFindings,
    (False, True): codes.DCM.NotAllAlgorithmsSucceededWithFindings,
}
_NONE_SUCCEEDED = codes.DCM.NoAlgorithmsSucceededWithoutFindings


def findings_summary(study: Study, entries: Sequence[Entry]) -> Item:
    """TID 4001."""
    analyzed = [source for source in study.sources if source.findings]
    summary = _SUMMARIES[all(source.is_fully_searched for source in study.sources), bool(study.lesions)]
    impressions = [_lesion(study, entries, lesion) for lesion in study.lesions]
    for entry in entries:
        if findings := entry.source.findings:
            impressions += _fainter_clusters(entry, findings)
            impressions += _anatomy(entry, findings)
            impressions += _unsearched(entry, findings.unsearched) if findings.unsearched else []
    return coded(
        CONTAINS,
        codes.DCM.CADProcessingAndFindingsSummary,
        summary if analyzed else _NONE_SUCCEEDED,
        worded(HAS_PROPERTIES, codes.DCM.ImpressionDescription, describe_study(study)),
        *algorithm(HAS_PROPERTIES, (analyzed or study.sources)[0].outcome),
        *impressions,
    )


def _lesion(study: Study, entries: Sequence[Entry], lesion: Lesion) -> Item:
    """TID 4004 wants two findings or more, so a lesion on one image has its place only in the summary's words."""
    best = lesion.marks[0]
    identifiers = tracking(lesion_name(lesion), study.uid_of(lesion))
    if len(lesion.marks) == 1:
        finding = _mark(CONTAINS, entries[best.image], best.cluster, *identifiers)
    else:
        finding = coded(
            CONTAINS,
            codes.DCM.CompositeFeature,
            concepts.CLUSTER,
            _intent(_REQUIRED),
            *identifiers,
            *_feature_body(lesion, entries[best.image].source.outcome),
            *(_mark(INFERRED_FROM, entries[mark.image], mark.cluster) for mark in lesion.marks),
        )
    return _impression(_REQUIRED, finding)


def _feature_body(lesion: Lesion, outcome: Outcome) -> list[Item]:
    """TID 4005. The numbers are those of the best mark."""
    best = lesion.marks[0].cluster
    return [
        coded(HAS_PROPERTIES, codes.DCM.CompositeType, codes.DCM.TargetContentItemsAreRelatedSpatially),
        coded(HAS_PROPERTIES, codes.DCM.ScopeOfFeature, codes.DCM.FeatureDetectedOnMultipleImages),
        *algorithm(HAS_PROPERTIES, outcome),
        certainty(HAS_PROPERTIES, lesion.score, codes.DCM.CertaintyOfFeature),
        long_axis(HAS_PROPERTIES, best),
        *(_place(lesion.location) if lesion.location else []),
        _count(best),
    ]


def _place(location: Location) -> list[Item]:
    is_central = location.quadrant is Quadrant.CENTRAL
    values = {
        codes.DCM.QuadrantLocation: concepts.QUADRANTS.get(location.quadrant),
        codes.DCM.ClockfaceOrRegion: concepts.CENTRAL if is_central else concepts.CLOCK.get(location.clock),
        codes.DCM.Depth: concepts.DEPTHS[location.depth],
    }
    return [
        distance_from_nipple(HAS_PROPERTIES, location),
        *(coded(HAS_PROPERTIES, name, value) for name, value in values.items() if value),
    ]


def _mark(relationship: str, entry: Entry, cluster: Cluster, *identifiers: Item) -> Item:
    specks = [
        _finding(INFERRED_FROM, entry, concepts.CALCIFICATION, [_intent(_OPTIONAL)], entry.center((s.x, s.y)))
        for s in cluster.calcifications
    ]
    start = [_intent(_REQUIRED), *identifiers]
    return _finding(relationship, entry, concepts.CLUSTER, start, *_cluster_body(entry, cluster), *specks)


def _fainter_clusters(entry: Entry, findings: Findings) -> Iterator[Item]:
    for cluster in findings.clusters:
        if not cluster.marked and (point := first_point_to_show(entry.source.outcome, cluster.score)):
            start = [_intent(_OPTIONAL, point)]
            finding = _finding(CONTAINS, entry, concepts.CLUSTER, start, *_cluster_body(entry, cluster))
            yield _impression(_OPTIONAL, finding)


def _cluster_body(entry: Entry, cluster: Cluster) -> list[Item]:
    return [
        certainty(HAS_PROPERTIES, cluster.score),
        entry.center(cluster.center),
        entry.outline(codes.DCM.Outline, cluster.outline),
        _count(cluster),
        long_axis(HAS_PROPERTIES, cluster),
    ]


def _count(cluster: Cluster) -> Item:
    count = len(cluster.calcifications)
    return measured(HAS_PROPERTIES, concepts.CALCIFICATION_COUNT, count, concepts.NO_UNITS)


def _anatomy(entry: Entry, findings: Findings) -> Iterator[Item]:
    """TID 4008 has no row for the nipple, which is a finding of its own."""
    outlines = [entry.outline(concepts.BREAST_OUTLINE, findings.breast)]
    if findings.pectoral:
        outlines.append(entry.outline(codes.DCM.PectoralMuscleOutline, findings.pectoral))
    yield _optional(entry, concepts.BREAST_GEOMETRY, *outlines)
    if entry.nipple:
        yield _optional(entry, concepts.NIPPLE, entry.center(entry.nipple))


def _unsearched(entry: Entry, unsearched: Unsearched) -> Iterator[Item]:
    """TID 4013. Optional, or a workstation would draw these as marks; the summaries tell of them in any case."""
    for region in unsearched.regions:
        yield _optional(
            entry,
            codes.DCM.SelectedRegion,
            entry.center(np.mean(region, axis=0).tolist()),
            entry.outline(codes.DCM.Outline, region),
            worded(HAS_PROPERTIES, codes.DCM.SelectedRegionDescription, plain(unsearched.sentence)),
        )


def _optional(entry: Entry, kind: Code, *body: Item) -> Item:
    return _impression(_OPTIONAL, _finding(CONTAINS, entry, kind, [_intent(_OPTIONAL)], *body))


def _finding(relationship: str, entry: Entry, kind: Code, start: list[Item], *body: Item) -> Item:
    """TID 4006. `start` is the rendering intent, and any tracking identifiers."""
    software = algorithm(HAS_PROPERTIES, entry.source.outcome)
    return coded(relationship, codes.DCM.SingleImageFinding, kind, *start, *software, *body)


def _impression(intent: Code, finding: Item) -> Item:
    """TID 4003. It has no description of its own, which PixelMed's validator refuses in the standard's form."""
    return container(INFERRED_FROM, concepts.IMPRESSION, _intent(intent), finding)


def _intent(intent: Code, *operating_point: Item) -> Item:
    return coded(HAS_CONCEPT_MODIFIER, codes.DCM.RenderingIntent, intent, *operating_point)
