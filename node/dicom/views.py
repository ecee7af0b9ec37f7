"""The side and the view of a mammogram, from old and new codes (PS3.16 CID 4014 and CID 4015)."""

from typing import NamedTuple

from pydicom import Dataset

from node.dicom.values import items, text


class ViewCode(NamedTuple):
    value: str  # SNOMED CT
    old_value: str  # SNM3 and SRT
    meaning: str


VIEWS = {
    "CC": ViewCode("399162004", "R-10242", "cranio-caudal"),
    "MLO": ViewCode("399368009", "R-10226", "medio-lateral oblique"),
    "ML": ViewCode("399260004", "R-10224", "medio-lateral"),
    "LM": ViewCode("399352003", "R-10228", "latero-medial"),
    "LMO": ViewCode("399099002", "R-10230", "latero-medial oblique"),
    "FB": ViewCode("399196006", "R-10244", "caudo-cranial"),
    "XCCL": ViewCode("399192008", "R-1024A", "cranio-caudal exaggerated laterally"),
    "XCCM": ViewCode("399101009", "R-1024B", "cranio-caudal exaggerated medially"),
    "SIO": ViewCode("399188001", "R-102D0", "superolateral to inferomedial oblique"),
    "ISO": ViewCode("441555000", "R-40AAA", "inferomedial to superolateral oblique"),
    "SPECIMEN": ViewCode("127457009", "G-8310", "tissue specimen from breast"),
}
MODIFIERS = {
    "M": ViewCode("399163009", "R-102D6", "Magnification"),
    "S": ViewCode("399055006", "R-102D7", "Spot Compression"),
    "CV": ViewCode("399161006", "R-102D2", "Cleavage"),
    "AT": ViewCode("399011000", "R-102D1", "Axillary Tail"),
    "ID": ViewCode("399209000", "R-102D5", "Implant Displaced"),
    "RL": ViewCode("399197002", "R-102D3", "Rolled Lateral"),
    "RM": ViewCode("399226006", "R-102D4", "Rolled Medial"),
    "RI": ViewCode("414493004", "R-102CA", "Rolled Inferior"),
    "RS": ViewCode("415670009", "R-102C9", "Rolled Superior"),
    "TAN": ViewCode("399110001", "R-102C2", "tangential"),
    "AC": ViewCode("441752004", "P2-00161", "Anterior compression"),
    "AX": ViewCode("442580003", "R-40AB2", "Axillary tissue"),
    "IMF": ViewCode("442593008", "R-40ABE", "Infra-mammary fold"),
    "NP": ViewCode("442581004", "R-40AB3", "Nipple in profile"),
}
_VIEW_NAMES = {value: name for name, code in VIEWS.items() for value in code[:2]}
_VIEW_NAMES |= {"119376003": "SPECIMEN", "G-8300": "SPECIMEN"}
_MODIFIER_NAMES = {value: name for name, code in MODIFIERS.items() for value in code[:2]}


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
    codes = [text(item, "CodeValue") for view in views for item in items(view, "ViewModifierCodeSequence")]
    return [_MODIFIER_NAMES[code] for code in dict.fromkeys(codes) if code in _MODIFIER_NAMES]


def stated_sides(header: Dataset) -> set[str]:
    return {text(header, "ImageLaterality"), text(header, "Laterality")} & {"L", "R", "B"}


def side_of(header: Dataset) -> str:
    """L, R or B (both). Empty if the header gives none, or two that disagree: a side is never guessed."""
    sides = stated_sides(header)
    return sides.pop() if len(sides) == 1 else ""
