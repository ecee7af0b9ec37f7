"""The side and the view of a mammogram, from old and new codes (PS3.16 CID 4014 and CID 4015)."""

from collections.abc import Iterable

from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code, snomed_mapping

from node.dicom.values import items, text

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


def _by_code_value(named: Iterable[tuple[str, Code]]) -> dict[str, str]:
    """By the value in SNOMED CT, and by the older one in SNM3 and SRT."""
    return {value: name for name, code in named for value in (code.value, snomed_mapping["SCT"][code.value])}


_VIEW_NAMES = _by_code_value([*VIEWS.items(), ("SPECIMEN", codes.SCT.TissueSpecimen)])
_MODIFIER_NAMES = _by_code_value(MODIFIERS.items())


def view_of(header: Dataset) -> str:
    """A key of `VIEWS`, or empty."""
    for item in items(header, "ViewCodeSequence"):
        if name := _VIEW_NAMES.get(text(item, "CodeValue")):
            return name
    position = text(header, "ViewPosition")
    return position if position in VIEWS else ""


def modifiers_of(header: Dataset) -> list[str]:
    """Keys of `MODIFIERS`."""
    views = items(header, "ViewCodeSequence")
    values = [text(item, "CodeValue") for view in views for item in items(view, "ViewModifierCodeSequence")]
    return [_MODIFIER_NAMES[value] for value in dict.fromkeys(values) if value in _MODIFIER_NAMES]


def stated_sides(header: Dataset) -> set[str]:
    return {text(header, "ImageLaterality"), text(header, "Laterality")} & {"L", "R", "B"}


def side_of(header: Dataset) -> str:
    """L, R or B (both). Empty if the header gives none, or two that disagree: a side is never guessed."""
    sides = stated_sides(header)
    return sides.pop() if len(sides) == 1 else ""
