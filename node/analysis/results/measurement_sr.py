"""The measurement report's tree (PS3.16 TID 1500), which general viewers draw.

OHIF reads it in two ways. Its preview labels a shape with the names of its numbers, so those carry the
message. When the user loads the report, it keeps only groups that are named after one of its tools and whose
first number repeats the region, and labels them with their comment.
"""

import math
import textwrap
from collections.abc import Sequence

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from node.analysis.results import concepts
from node.analysis.results.content import (
    CONTAINS,
    HAS_CONCEPT_MODIFIER,
    HAS_OBSERVATION_CONTEXT,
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
from node.analysis.results.wording import cluster_count, describe, describe_cluster, why_not_analyzed
from node.dicom.encoding import IMPLEMENTATION_UID
from node.dicom.purpose import EQUIPMENT_NAME
from pipeline.outlines import area_of
from pipeline.records import Cluster, Outline

_OURS, _OHIFS = "99MAMMONODE", "99CS3D"
PRIVATE_SCHEMES = {_OURS: EQUIPMENT_NAME, _OHIFS: "Cornerstone3D"}
_CLUSTERS = Code("CLUSTERS", _OURS, "Clusters marked (research use)")
_NO_CLUSTER = Code("NO_CLUSTER", _OURS, "No cluster marked (research use)")  # OHIF hides a zero
_NOT_ANALYZED = Code("NOT_ANALYZED", _OURS, "Not analyzed")
_SIDES = {"L": codes.SCT.Left, "R": codes.SCT.Right, "B": codes.SCT.Bilateral}
_COMMENT = codes.DCM.Comment
_FRAME_INSET = 0.02  # keeps the frame in view when the image fills the screen


def measurement_report(sources: Sequence[Source]) -> Item:
    entries = [
        item(
            CONTAINS, "IMAGE", None, *side_and_view(source, _SIDES), ReferencedSOPSequence=[source.reference]
        )
        for source in sources
    ]
    return container(
        None,
        codes.DCM.ImagingMeasurementReport,
        language(),
        coded(HAS_OBSERVATION_CONTEXT, codes.DCM.ObserverType, codes.DCM.Device),
        item(HAS_OBSERVATION_CONTEXT, "UIDREF", codes.DCM.DeviceObserverUID, UID=IMPLEMENTATION_UID),
        worded(HAS_OBSERVATION_CONTEXT, codes.DCM.DeviceObserverName, EQUIPMENT_NAME),
        coded(HAS_CONCEPT_MODIFIER, codes.DCM.ProcedureReported, codes.SCT.ImagingProcedure),
        container(
            CONTAINS,
            codes.DCM.ImageLibrary,
            container(CONTAINS, codes.DCM.ImageLibraryGroup, *entries),
        ),
        container(
            CONTAINS,
            codes.DCM.ImagingMeasurements,
            *(group for each in sources for group in _groups(each)),
        ),
        container(
            CONTAINS,
            Code("C0034375", "UMLS", "Qualitative Evaluations"),
            worded(CONTAINS, _COMMENT, describe(sources)),
        ),
        template="1500",
    )


def _groups(source: Source) -> list[Item]:
    """Every image has a shape, even with no cluster: without one, a viewer shows nothing at all."""
    findings = source.findings
    if findings is None:
        return _not_analyzed(source)
    groups = [_cluster(source, number, cluster) for number, cluster in enumerate(findings.marks, 1)]
    software = algorithm(HAS_CONCEPT_MODIFIER, source.outcome)
    count = measured(
        CONTAINS, _CLUSTERS if groups else _NO_CLUSTER, len(groups), _counted("clusters"), *software
    )
    label = f"Breast: {cluster_count(len(groups))} marked (research use)"
    groups.append(_group(source, label, concepts.BREAST, _from_the_right(findings.breast), count))
    if findings.pectoral:
        area_mm2 = round(area_of(findings.pectoral) * math.prod(source.outcome.spacing_mm or (0,)))
        area = measured(CONTAINS, codes.SCT.Area, area_mm2, codes.UCUM.SquareMillimeter)
        outline = _from_the_right(findings.pectoral)
        groups.append(_group(source, "Pectoral muscle", concepts.PECTORAL_MUSCLE, outline, area))
    return groups


def _cluster(source: Source, number: int, cluster: Cluster) -> Item:
    """The single calcifications hang under their count, where no viewer draws them over the specks."""
    specks = [
        shape(INFERRED_FROM, concepts.CALCIFICATION, source.coordinates((speck.x, speck.y)), _image(source))
        for speck in cluster.calcifications
    ]
    return _group(
        source,
        describe_cluster(number, cluster),
        concepts.CLUSTER,
        _from_the_right(cluster.outline),
        measured(CONTAINS, concepts.LONG_AXIS, round(cluster.extent_mm, 1), concepts.MILLIMETRE),
        measured(CONTAINS, concepts.CALCIFICATION_COUNT, len(specks), _counted("calcifications"), *specks),
        measured(CONTAINS, concepts.CERTAINTY, round(100 * cluster.score, 1), concepts.PERCENT),
    )


def _not_analyzed(source: Source) -> list[Item]:
    """A frame around the image, and a pointer: the only kind of shape that keeps its label once loaded."""
    rows, columns = source.shape
    near, far = _FRAME_INSET, 1 - _FRAME_INSET
    frame = tuple((x * columns, y * rows) for x, y in ((near, near), (near, far), (far, far), (far, near)))
    reason = why_not_analyzed(source.outcome)
    name = Code("NOT_ANALYZED_WHY", _OURS, textwrap.shorten(reason, 64, placeholder="..."))
    return [
        _group(source, reason, _NOT_ANALYZED, frame, measured(CONTAINS, name, 1, _counted("image"))),
        _group(source, reason, _NOT_ANALYZED, frame[:1]),
    ]


def _group(source: Source, label: str, finding: Code, outline: Outline, *numbers: Item) -> Item:
    """TID 1410."""
    is_point = len(outline) == 1
    coordinates = source.coordinates(outline) if is_point else source.polyline(outline)
    region = shape(CONTAINS, codes.DCM.ImageRegion, coordinates, _image(source))
    for first in numbers[:1]:
        first["ContentSequence"] = [
            region | {"RelationshipType": INFERRED_FROM},
            *first.get("ContentSequence", []),
        ]
    tool = "ArrowAnnotate" if is_point else "PlanarFreehandROI"
    identifier = f"Cornerstone3DTools@^0.1.0:{tool}:{source.label} {label.partition(':')[0]}"
    return container(
        CONTAINS,
        codes.DCM.MeasurementGroup,
        worded(HAS_OBSERVATION_CONTEXT, codes.DCM.TrackingIdentifier, identifier),
        item(
            HAS_OBSERVATION_CONTEXT,
            "UIDREF",
            codes.DCM.TrackingUniqueIdentifier,
            UID=generate_uid(prefix=None),
        ),
        coded(CONTAINS, codes.DCM.Finding, finding),
        region,
        *numbers,
        *([] if is_point else [_text_position(source, outline)]),
        worded(CONTAINS, _COMMENT, f"{source.label} {label}"),
        template="1410",
    )


def _text_position(source: Source, outline: Outline) -> Item:
    """Sends the six lines of statistics that OHIF adds to a loaded outline below the image, off the specks."""
    below = source.coordinates((max(outline)[0], source.shape[0] - 1))
    return shape(CONTAINS, Code("TextPosition", _OHIFS, "Text Annotation Position"), below, _image(source))


def _from_the_right(outline: Outline) -> Outline:
    """OHIF's preview writes to the right of the first two vertices, which is then outside the shape."""
    start = outline.index(max(outline))
    return outline[start:] + outline[:start]


def _image(source: Source) -> Item:
    """Orthanc's Stone viewer draws a shape only if its image has this name."""
    return item(SELECTED_FROM, "IMAGE", codes.DCM.OriginalSource, ReferencedSOPSequence=[source.reference])


def _counted(things: str) -> Code:
    return Code(f"{{{things}}}", "UCUM", things)
