"""Whom and what a header says that an image shows, and when two headers cannot mean one woman."""

import io
import math
from dataclasses import dataclass, fields
from functools import lru_cache

from node.dicom.header import UnreadableError, read_header
from node.dicom.patient import valid_date
from node.dicom.values import text, words
from node.dicom.views import modifiers_of, side_of, view_of


@dataclass(frozen=True, kw_only=True)
class Labels:
    """What a correction can change. Text that the header lacks is empty."""

    patient_id: str = ""
    issuer: str = ""
    name: str = ""
    birth_date: str = ""
    accession_number: str = ""
    side: str = ""
    view: str = ""  # with its modifiers
    spacing: tuple[float, float] | None = None  # known once the image has been analyzed
    is_forgotten: bool = False  # retention has removed the name and the birth date


@lru_cache(maxsize=1024)  # each step of a study asks for all its images'
def labels_in(kept_header: bytes | None, *, is_purged: bool = False) -> Labels:
    try:
        header = read_header(io.BytesIO(kept_header or b""))
    except UnreadableError:
        return Labels()
    name, birth_date = words(header, "PatientName"), valid_date(text(header, "PatientBirthDate"))
    return Labels(
        patient_id=words(header, "PatientID"),
        issuer=words(header, "IssuerOfPatientID"),
        name=name,
        birth_date=birth_date,
        accession_number=words(header, "AccessionNumber"),
        side=side_of(header),
        view=" ".join([view_of(header), *modifiers_of(header)]),
        is_forgotten=is_purged and not (name or birth_date),
    )


def changes(old: Labels, new: Labels) -> list[str]:
    """The names of the labels that differ."""
    unknown = {"is_forgotten", *(("name", "birth_date") if old.is_forgotten or new.is_forgotten else ())}
    if not new.spacing or (old.spacing and all(map(_is_close, old.spacing, new.spacing))):
        unknown.add("spacing")
    if _plain(old.name) == _plain(new.name):
        unknown.add("name")
    names = (each.name for each in fields(Labels) if each.name not in unknown)
    return [name for name in names if getattr(old, name) != getattr(new, name)]


def are_two_patients(one: Labels, other: Labels) -> bool:
    """A patient is an ID with its issuer. That outweighs a slip in the name or the birth date, but not in both."""
    if one.patient_id != other.patient_id or _differ(one.issuer, other.issuer):
        return True
    slips = _differ(_plain(one.name), _plain(other.name)) + _differ(one.birth_date, other.birth_date)
    is_identified = one.patient_id and one.issuer == other.issuer
    return slips >= (2 if is_identified else 1)


def are_strangers(one: Labels, other: Labels) -> bool:
    """Of two patients: whether it cannot be one woman under two IDs either."""
    share_a_birth_date = one.birth_date and one.birth_date == other.birth_date
    return _differ(_plain(one.name), _plain(other.name)) and not share_a_birth_date


def _differ(one: str, other: str) -> bool:
    return bool(one and other and one != other)


def _plain(name: str) -> str:
    """Archives change a name's case, and drop its empty parts (PS3.5 6.2.1)."""
    return name.casefold().rstrip("^= ")


def _is_close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=0.002)  # one number, written twice
