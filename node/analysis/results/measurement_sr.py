"""The measurement report's tree (PS3.16 TID 1500), which general viewers draw.

OHIF reads it in two ways. Its preview labels a shape with the names of its numbers, so those carry the
message. When the user loads the report, it keeps only groups that are named after one of its tools and whose
first number repeats the region, and labels them with their comment.
"""

import math
import textwrap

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
    certainty,
    coded,
    container,
    distance_from_nipple,
    item,
    language,
    long_axis,
    measured,
    shape,
    side_and_view,
    tracking,
    worded,
)
from node.analysis.results.source import Source, Study
from node.analysis.results.wording import (
    describe_lesion,
    describe_study,
    lesion_name,
    notes_on,
    plain,
    verdict,
    why_not_analyzed,
)
from node.dicom.encoding import IMPLEMENTATION_UID
from node.dicom.purpose import EQUIPMENT_NAME
from pipeline.location.records import Lesion
from pipeline.outlines import area_of
from pipeline.records import Cluster, Findings, Outline

_OURS = concepts.OUR_SCHEME
_CLUSTERS = Code("CLUSTERS", _OURS, "Clusters marked (research use)")
_NO_CLUSTER = Code("NO_CLUSTER", _OURS, "No cluster marked (research use)")  # OHIF hides a zero
_IN_PART = Code("CLUSTERS_IN_PART", _OURS, "Only partly searched; clusters marked (research use)")
_NOT_ANALYZED = Code("NOT_ANALYZED", _OURS, "Not analyzed")
_TEXT_POSITION = Code("TextPosition", concepts.OHIFS_SCHEME, "Text Annotation Position")
_SIDES = {"L": codes.SCT.Left, "R": codes.SCT.Right, "B": codes.SCT.Bilateral}
_COMMENT = codes.DCM.Comment
_FRAME_INSET = 0.02  # keeps the frame in view when the image fills the screen


def measurement_report(study: Study) -> Item:
    entries = [
        item(
            CONTAINS, "IMAGE", None, *side_and_view(source, _SIDES), ReferencedSOPSequence=[source.reference]
        )
        for source in study.sources
    ]
    return container(
        None,
        codes.DCM.ImagingMeasurementReport,
        language(),
        coded(HAS_OBSERVATION_CONTEXT, codes.DCM.ObserverType, codes.DCM.Device),
        item(HAS_OBSERVATION_CONTEXT, "UIDREF", codes.DCM.DeviceObserverUID, UID=IMPLEMENTATION_UID),
        worded(HAS_OBSERVATION_CONTEXT, codes.DCM.DeviceObserverName, EQUIPMENT_NAME),
        coded(HAS_CONCEPT_MODIFIER, codes.DCM.ProcedureReported, concepts.PROCEDURE),
        container(
            CONTAINS,
            codes.DCM.ImageLibrary,
            container(CONTAINS, codes.DCM.ImageLibraryGroup, *entries),
        ),
        container(
            CONTAINS,
            codes.DCM.ImagingMeasurements,
            *(group for image in range(len(study.sources)) for group in _groups(study, image)),
        ),
        container(
            CONTAINS,
            Code("C0034375", "UMLS", "Qualitative Evaluations"),
            worded(CONTAINS, _COMMENT, describe_study(study)),
        ),
        template="1500",
    )


def _groups(study: Study, image: int) -> list[Item]:
    """Every image has a shape, even with no cluster: without one, a viewer shows nothing at all."""
    source = study.sources[image]
    findings = source.findings
    if findings is None:
        return _not_analyzed(source)
    lesions = [study.findings.lesion_of(image, place) for place in range(len(findings.marks))]
    groups = [
        _mark(study, source, lesion, cluster)
        for lesion, cluster in zip(lesions, findings.marks, strict=True)
        if lesion
    ]
    groups.append(_breast(source, findings))
    if findings.pectoral:
        outline = _from_the_right(findings.pectoral)
        groups.append(
            _group(source, "Pectoral muscle", concepts.PECTORAL_MUSCLE, outline, _area(source, outline))
        )
    if unsearched := findings.unsearched:
        kind = concepts.NOT_SEARCHED
        for outline in map(_from_the_right, unsearched.regions):
            groups.append(_group(source, kind.meaning, kind, outline, _area(source, outline)))
            groups.append(_group(source, kind.meaning, kind, (min(outline),)))  # or it looks like a mark
        groups.append(_pointer(source, plain(unsearched.sentence), kind))
    return groups


def _breast(source: Source, findings: Findings) -> Item:
    name = _IN_PART if findings.unsearched else _CLUSTERS if findings.marks else _NO_CLUSTER
    software = algorithm(HAS_CONCEPT_MODIFIER, source.outcome)
    count = measured(CONTAINS, name, len(findings.marks), _counted("clusters"), *software)
    label = ". ".join(
        [f"Breast: {verdict(findings)} (research use)", *notes_on(findings, source.outcome.notes)]
    )
    return _group(source, label, concepts.BREAST, _from_the_right(findings.breast), count)


def _mark(study: Study, source: Source, lesion: Lesion, cluster: Cluster) -> Item:
    """The single calcifications hang under their count, where no viewer draws them over the specks."""
    specks = [
        shape(INFERRED_FROM, concepts.CALCIFICATION, source.coordinates((speck.x, speck.y)), _image(source))
        for speck in cluster.calcifications
    ]
    return _group(
        source,
        describe_lesion(study, lesion),
        concepts.CLUSTER,
        _from_the_right(cluster.outline),
        long_axis(CONTAINS, cluster),
        measured(CONTAINS, concepts.CALCIFICATION_COUNT, len(specks), _counted("calcifications"), *specks),
        certainty(CONTAINS, cluster.score),
        *([distance_from_nipple(CONTAINS, lesion.location)] if lesion.location else []),
        tracked_as=(lesion_name(lesion), study.uid_of(lesion)),
    )


def _not_analyzed(source: Source) -> list[Item]:
    reason = why_not_analyzed(source.outcome)
    name = Code("NOT_ANALYZED_WHY", _OURS, textwrap.shorten(reason, 64, placeholder="..."))
    return [
        _group(source, reason, _NOT_ANALYZED, _frame(source), measured(CONTAINS, name, 1, _counted("image"))),
        _pointer(source, reason, _NOT_ANALYZED),
    ]


def _pointer(source: Source, label: str, finding: Code) -> Item:
    """In the upper left corner. Only a point keeps its label on the image once OHIF has loaded it."""
    return _group(source, label, finding, _frame(source)[:1])


def _frame(source: Source) -> Outline:
    rows, columns = source.shape
    near, far = _FRAME_INSET, 1 - _FRAME_INSET
    return tuple((x * columns, y * rows) for x, y in ((near, near), (near, far), (far, far), (far, near)))


def _area(source: Source, outline: Outline) -> Item:
    area_mm2 = round(area_of(outline) * math.prod(source.outcome.spacing_mm or (0,)))
    return measured(CONTAINS, codes.SCT.Area, area_mm2, codes.UCUM.SquareMillimeter)


def _group(
    source: Source,
    label: str,
    finding: Code,
    outline: Outline,
    *numbers: Item,
    tracked_as: tuple[str, str] | None = None,
) -> Item:
    """TID 1410. `tracked_as` is the name and the UID of something that several images show."""
    is_point = len(outline) == 1
    coordinates = source.coordinates(outline) if is_point else source.polyline(outline)
    region = shape(CONTAINS, codes.DCM.ImageRegion, coordinates, _image(source))
    for first in numbers[:1]:
        first["ContentSequence"] = [
            region | {"RelationshipType": INFERRED_FROM},
            *first.get("ContentSequence", []),
        ]
    tool = "ArrowAnnotate" if is_point else "PlanarFreehandROI"
    name, uid = tracked_as or (f"{source.name} {label.partition(':')[0]}", generate_uid(prefix=None))
    return container(
        CONTAINS,
        codes.DCM.MeasurementGroup,
        *tracking(f"Cornerstone3DTools@^0.1.0:{tool}:{name}", uid),
        coded(CONTAINS, codes.DCM.Finding, finding),
        region,
        *numbers,
        *([] if is_point else [_text_position(source, outline)]),
        worded(CONTAINS, _COMMENT, f"{source.name} {label}"),
        template="1410",
    )


def _text_position(source: Source, outline: Outline) -> Item:
    """Sends the six lines of statistics that OHIF adds to a loaded outline below the image, off the specks."""
    below = source.coordinates((max(outline)[0], source.shape[0] - 1))
    return shape(CONTAINS, _TEXT_POSITION, below, _image(source))


def _from_the_right(outline: Outline) -> Outline:
    """OHIF's preview writes to the right of the first two vertices, which is then outside the shape."""
    start = outline.index(max(outline))
    return outline[start:] + outline[:start]


def _image(source: Source) -> Item:
    """Orthanc's Stone viewer draws a shape only if its image has this name."""
    return item(SELECTED_FROM, "IMAGE", codes.DCM.OriginalSource, ReferencedSOPSequence=[source.reference])


def _counted(things: str) -> Code:
    return Code(f"{{{things}}}", "UCUM", things)
