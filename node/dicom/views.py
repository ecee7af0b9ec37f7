"""The side and the view of a mammogram, from old and new codes (PS3.16 CID 4014 and CID 4015), or from text."""

from collections.abc import Iterable

from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code, snomed_mapping

from node.dicom.enhanced import holder_of
from node.dicom.values import items, text, texts
from node.dicom.view_names import SIDES, ViewName, read_view_name

VIEWS = {
    "CC": codes.SCT.CranioCaudal,
    "MLO": codes.SCT.MedioLateralObliqueProjection,
    "ML": codes.SCT.MedioLateralProjection._replace(meaning="medio-lateral"),
    "LM": codes.SCT.LateroMedial,
    "LMO": codes.SCT.LateroMedialOblique,
    "FB": codes.SCT.CaudoCranial,
    "XCCL": codes.SCT.CranioCaudalExaggeratedLaterally,
    "XCCM": codes.SCT.CranioCaudalExaggeratedMedially,
    "SIO": codes.SCT.SuperolateralToInferomedialOblique,
    "ISO": codes.SCT.InferomedialToSuperolateralOblique,
    "SPECIMEN": codes.SCT.TissueSpecimenFromBreast,
}
MODIFIERS = {
    "M": codes.SCT.Magnification,
    "S": codes.SCT.SpotCompression,
    "CV": codes.SCT.Cleavage,
    "AT": codes.SCT.AxillaryTail,
    "ID": codes.SCT.ImplantDisplaced,
    "RL": codes.SCT.RolledLateral,
    "RM": codes.SCT.RolledMedial,
    "RI": codes.SCT.RolledInferior,
    "RS": codes.SCT.RolledSuperior,
    "TAN": codes.SCT.Tangential,
    "AC": codes.SCT.AnteriorCompression,
    "AX": codes.SCT.AxillaryTissue,
    "IMF": codes.SCT.InfraMammaryFold,
    "NP": codes.SCT.NippleInProfile,
}
# Where units without view codes, CR readers above all, name the view. Scanned films have it as their orientation.
DESCRIPTIONS = (
    "SeriesDescription",
    "ProtocolName",
    "AcquisitionDeviceProcessingDescription",
    "PatientOrientation",
)
_SIDE_ATTRIBUTES = ("ImageLaterality", "Laterality", "FrameLaterality")
_SIDES = SIDES | {"B": "B", "BOTH": "B", "BILATERAL": "B"}


def _by_code_value(named: Iterable[tuple[str, Code]]) -> dict[str, str]:
    """By the value in SNOMED CT, and by the older one in SNM3 and SRT."""
    return {value: name for name, code in named for value in (code.value, snomed_mapping["SCT"][code.value])}


_VIEW_NAMES = _by_code_value([*VIEWS.items(), ("SPECIMEN", codes.SCT.TissueSpecimen)])
_MODIFIER_NAMES = _by_code_value(MODIFIERS.items())


def view_of(header: Dataset) -> str:
    """A key of `VIEWS`, or empty."""
    return _stated_view(header) or _agreed({name.view for name in _described(header)})


def _stated_view(header: Dataset) -> str:
    for item in items(header, "ViewCodeSequence"):
        if name := _VIEW_NAMES.get(text(item, "CodeValue")):
            return name
    position = text(header, "ViewPosition")
    return position if position in VIEWS else read_view_name(position).view


def modifiers_of(header: Dataset) -> list[str]:
    """Keys of `MODIFIERS`. Text has a say only where the view has no code."""
    views = items(header, "ViewCodeSequence")
    values = [text(item, "CodeValue") for view in views for item in items(view, "ViewModifierCodeSequence")]
    found = [_MODIFIER_NAMES[value] for value in values if value in _MODIFIER_NAMES]
    if not any(text(view, "CodeValue") in _VIEW_NAMES for view in views):
        found += modifiers_in_words(header)
    return list(dict.fromkeys(found))


def modifiers_in_words(header: Dataset) -> list[str]:
    names = [read_view_name(text(header, "ViewPosition")), *_described(header)]
    return [modifier for name in names for modifier in name.modifiers]


def stated_sides(header: Dataset) -> set[str]:
    """Descriptions may be of a whole series or exam, so they count only where nothing else gives a side."""
    values = [text(holder_of(header, keyword), keyword) for keyword in _SIDE_ATTRIBUTES]
    values.append(read_view_name(text(header, "ViewPosition")).side)
    if any(values):
        return {_SIDES[value] for value in values if value in _SIDES}
    values = [*texts(header, "ImageType")[2:], *(name.side for name in _described(header))]
    return {SIDES[value] for value in values if value in SIDES}


def side_of(header: Dataset) -> str:
    """L, R or B (both). Empty if the header gives none, or two that disagree: a side is never guessed."""
    return _agreed(stated_sides(header))


def _described(header: Dataset) -> list[ViewName]:
    """One that names another view than the header states is of another image in the series."""
    meanings = [text(item, "CodeMeaning") for item in items(header, "ViewCodeSequence")[:1]]
    names = map(read_view_name, [*meanings, *(text(header, keyword) for keyword in DESCRIPTIONS)])
    stated = _stated_view(header)
    return [name for name in names if stated in ("", name.view)]


def _agreed(values: set[str]) -> str:
    stated = values - {""}
    return stated.pop() if len(stated) == 1 else ""
