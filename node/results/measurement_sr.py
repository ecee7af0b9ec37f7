"""The measurement report's tree (PS3.16 TID 1500), which general viewers draw.

OHIF labels a shape with the names of its numbers and nothing else, so those names carry the message.
"""

import textwrap
from collections.abc import Sequence

from pydicom.uid import generate_uid

from node.dicom.encoding import IMPLEMENTATION_UID
from node.dicom.purpose import EQUIPMENT_NAME
from node.results import codes
from node.results.codes import Code, dcm, sct
from node.results.content import (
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
from node.results.source import Source
from node.results.wording import describe, why_not_analyzed
from pipeline.outlines import area_of
from pipeline.records import Cluster, Outline

PRIVATE_SCHEME = "99MAMMONODE"
_CLUSTER_COUNT = Code("CLUSTERS", PRIVATE_SCHEME, "Calcification clusters marked (research use)")
_NOT_ANALYZED = Code("NOT_ANALYZED", PRIVATE_SCHEME, "Not analyzed")
_SIDES = {"L": sct(7771000, "Left"), "R": sct(24028007, "Right"), "B": sct(51440002, "Bilateral")}
_COMMENT = dcm(121106, "Comment")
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
        dcm(126000, "Imaging Measurement Report"),
        language(),
        coded(HAS_OBSERVATION_CONTEXT, dcm(121005, "Observer Type"), dcm(121007, "Device")),
        item(HAS_OBSERVATION_CONTEXT, "UIDREF", dcm(121012, "Device Observer UID"), UID=IMPLEMENTATION_UID),
        worded(HAS_OBSERVATION_CONTEXT, dcm(121013, "Device Observer Name"), EQUIPMENT_NAME),
        coded(HAS_CONCEPT_MODIFIER, dcm(121058, "Procedure reported"), sct(363679005, "Imaging procedure")),
        container(
            CONTAINS,
            dcm(111028, "Image Library"),
            container(CONTAINS, dcm(126200, "Image Library Group"), *entries),
        ),
        container(
            CONTAINS,
            dcm(126010, "Imaging Measurements"),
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
        return [_not_analyzed(source)]
    groups = [_cluster(source, number, cluster) for number, cluster in enumerate(findings.marks, 1)]
    count = measured(
        CONTAINS,
        _CLUSTER_COUNT,
        len(groups),
        _counted("clusters"),
        *algorithm(HAS_CONCEPT_MODIFIER, source.outcome),
    )
    groups.append(_group(source, "Breast", codes.BREAST, findings.breast, count))
    if findings.pectoral:
        row_mm, column_mm = source.outcome.spacing_mm or (0, 0)
        area_cm2 = round(area_of(findings.pectoral) * row_mm * column_mm / 100, 1)
        area = measured(CONTAINS, sct(42798000, "Area"), area_cm2, Code("cm2", "UCUM", "square centimeter"))
        groups.append(_group(source, "Pectoral muscle", codes.PECTORAL_MUSCLE, findings.pectoral, area))
    return groups


def _cluster(source: Source, number: int, cluster: Cluster) -> Item:
    """The single calcifications hang under their count, where no viewer draws them over the specks."""
    specks = [
        shape(INFERRED_FROM, codes.CALCIFICATION, source.coordinates((speck.x, speck.y)), _image(source))
        for speck in cluster.calcifications
    ]
    return _group(
        source,
        f"Cluster {number}",
        codes.CLUSTER,
        cluster.outline,
        measured(CONTAINS, codes.CALCIFICATION_COUNT, len(specks), _counted("calcifications"), *specks),
        measured(CONTAINS, codes.LONG_AXIS, round(cluster.extent_mm, 1), codes.MILLIMETRE),
        measured(CONTAINS, codes.CERTAINTY, round(100 * cluster.score, 1), codes.PERCENT),
    )


def _not_analyzed(source: Source) -> Item:
    rows, columns = source.shape
    near, far = _FRAME_INSET, 1 - _FRAME_INSET
    frame = tuple((x * columns, y * rows) for x, y in ((near, near), (far, near), (far, far), (near, far)))
    reason = why_not_analyzed(source.outcome)
    label = Code("NOT_ANALYZED_WHY", PRIVATE_SCHEME, textwrap.shorten(reason, 64, placeholder="..."))
    count = measured(CONTAINS, label, 1, _counted("image"))
    return _group(source, "Not analyzed", _NOT_ANALYZED, frame, count, worded(CONTAINS, _COMMENT, reason))


def _group(source: Source, name: str, finding: Code, outline: Outline, *details: Item) -> Item:
    """TID 1410."""
    return container(
        CONTAINS,
        dcm(125007, "Measurement Group"),
        worded(HAS_OBSERVATION_CONTEXT, dcm(112039, "Tracking Identifier"), f"{source.label} {name}"),
        item(
            HAS_OBSERVATION_CONTEXT,
            "UIDREF",
            dcm(112040, "Tracking Unique Identifier"),
            UID=generate_uid(prefix=None),
        ),
        coded(CONTAINS, dcm(121071, "Finding"), finding),
        shape(CONTAINS, dcm(111030, "Image Region"), source.polyline(outline), _image(source)),
        *details,
        template="1410",
    )


def _image(source: Source) -> Item:
    """Orthanc's Stone viewer draws a shape only if its image has this name."""
    return item(
        SELECTED_FROM, "IMAGE", dcm(111040, "Original Source"), ReferencedSOPSequence=[source.reference]
    )


def _counted(things: str) -> Code:
    return Code(f"{{{things}}}", "UCUM", things)
