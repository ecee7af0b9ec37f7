"""The content items of a structured report (PS3.3 C.17.3), and those that both reports share."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from node.analysis.outcome import Outcome
from node.analysis.results import concepts
from node.analysis.results.source import Source
from node.analysis.results.wording import algorithm_name, algorithm_version
from node.dicom.encoding import Attributes, code_sequence, decimal
from node.dicom.views import MODIFIERS, VIEWS, modifiers_of
from pipeline.location.records import Location
from pipeline.records import Cluster

Item = dict[str, Any]

CONTAINS = "CONTAINS"
HAS_ACQUISITION_CONTEXT = "HAS ACQ CONTEXT"
HAS_CONCEPT_MODIFIER = "HAS CONCEPT MOD"
HAS_OBSERVATION_CONTEXT = "HAS OBS CONTEXT"
HAS_PROPERTIES = "HAS PROPERTIES"
INFERRED_FROM = "INFERRED FROM"
SELECTED_FROM = "SELECTED FROM"


def item(relationship: str | None, value_type: str, name: Code | None, *children: Item, **value: Any) -> Item:
    optional = {
        "RelationshipType": relationship,
        "ConceptNameCodeSequence": name and code_sequence(name),
        "ContentSequence": list(children),
    }
    return {"ValueType": value_type, **value, **{key: each for key, each in optional.items() if each}}


def container(relationship: str | None, name: Code, *children: Item, template: str | None = None) -> Item:
    made = item(relationship, "CONTAINER", name, *children, ContinuityOfContent="SEPARATE")
    if template:
        made["ContentTemplateSequence"] = [{"MappingResource": "DCMR", "TemplateIdentifier": template}]
    return made


def coded(relationship: str, name: Code, value: Code, *children: Item) -> Item:
    return item(relationship, "CODE", name, *children, ConceptCodeSequence=code_sequence(value))


def worded(relationship: str, name: Code, value: str) -> Item:
    return item(relationship, "TEXT", name, TextValue=value)


def measured(relationship: str, name: Code, value: float, unit: Code, *children: Item) -> Item:
    measurement = {"NumericValue": decimal(value), "MeasurementUnitsCodeSequence": code_sequence(unit)}
    return item(relationship, "NUM", name, *children, MeasuredValueSequence=[measurement])


def shape(relationship: str, name: Code, coordinates: bytes, image: Item) -> Item:
    """One point, or else a polyline."""
    graphic_type = "POINT" if len(coordinates) == 8 else "POLYLINE"
    return item(relationship, "SCOORD", name, image, GraphicType=graphic_type, GraphicData=coordinates)


def language() -> Item:
    name = codes.DCM.LanguageOfContentItemAndDescendants
    return coded(HAS_CONCEPT_MODIFIER, name, Code("en", "RFC5646", "English"))


def algorithm(relationship: str, outcome: Outcome) -> list[Item]:
    """TID 4019."""
    return [
        worded(relationship, codes.DCM.AlgorithmName, algorithm_name(outcome)),
        worded(relationship, codes.DCM.AlgorithmVersion, algorithm_version(outcome)),
    ]


def tracking(identifier: str, uid: str) -> list[Item]:
    """TID 4108."""
    return [
        worded(HAS_OBSERVATION_CONTEXT, codes.DCM.TrackingIdentifier, identifier),
        item(HAS_OBSERVATION_CONTEXT, "UIDREF", codes.DCM.TrackingUniqueIdentifier, UID=uid),
    ]


def certainty(relationship: str, score: float, name: Code = concepts.CERTAINTY) -> Item:
    return measured(relationship, name, round(100 * score, 1), concepts.PERCENT)


def long_axis(relationship: str, cluster: Cluster) -> Item:
    return measured(relationship, concepts.LONG_AXIS, round(cluster.extent_mm, 1), concepts.MILLIMETRE)


def distance_from_nipple(relationship: str, location: Location) -> Item:
    name = codes.DCM.DistanceFromNipple
    return measured(relationship, name, round(location.from_nipple_mm), concepts.MILLIMETRE)


def side_and_view(source: Source, sides: Mapping[str, Code]) -> list[Item]:
    """How an image library entry begins, in TID 4020 and in TID 1602. Each has its own codes for a side."""
    entries = []
    if source.side:
        entries.append(coded(HAS_ACQUISITION_CONTEXT, codes.DCM.ImageLaterality, sides[source.side]))
    if view := VIEWS.get(source.view):
        modifiers = [
            coded(HAS_CONCEPT_MODIFIER, codes.DCM.ImageViewModifier, code)
            for code in map(MODIFIERS.__getitem__, modifiers_of(source.header))
        ]
        entries.append(coded(HAS_ACQUISITION_CONTEXT, codes.DCM.ImageView, view, *modifiers))
    return entries


def evidence(study_uid: bytes, references: Sequence[tuple[bytes | str, Attributes]]) -> list[Attributes]:
    """Instances by series (PS3.3 C.17.2.1), from pairs of a series UID and a reference."""
    series: dict[bytes | str, list[Attributes]] = {}
    for series_uid, reference in references:
        if reference not in series.setdefault(series_uid, []):  # a copy in conflict repeats a UID
            series[series_uid].append(reference)
    listed = [{"SeriesInstanceUID": key, "ReferencedSOPSequence": each} for key, each in series.items()]
    return [{"StudyInstanceUID": study_uid, "ReferencedSeriesSequence": listed}]
