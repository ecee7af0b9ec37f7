"""Judges from its headers whether more of an exam is to come."""

import io
import re
from collections import defaultdict
from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from node.dicom.header import UnreadableError, read_header
from node.dicom.kinds import kinds_of, why_a_special_view
from node.dicom.purpose import is_tomosynthesis, why_not_a_mammogram
from node.dicom.values import text
from node.dicom.views import modifiers_of, side_of, view_of
from node.records import ImageKind

_VIEWS = ("CC", "MLO")
_NO_PLACE = {ImageKind.MAGNIFIED, ImageKind.SPOT, ImageKind.FOR_PROCESSING}
_WITH_TOMOSYNTHESIS = re.compile(r"TOMO|COMBO|DBT|\b3D\b")
_BOTH_FORMS = re.compile(r"COMBO ?HD")  # Hologic's protocol with a plain and a synthesized view


class Wholeness(Enum):
    WHOLE = auto()
    LIKELY = auto()  # whole as it is, but a unit that does tomosynthesis may add the views' other form
    OPEN = auto()


class Place(NamedTuple):
    """Of one of the standard views in a screening exam."""

    side: str
    view: str
    is_displaced: bool  # the implant
    is_synthesized: bool


class Part(NamedTuple):
    """What one object tells of its exam."""

    place: Place | None = None
    has_implant: bool = False
    tells_of_tomosynthesis: bool = False
    promises_both_forms: bool = False


@lru_cache(maxsize=1024)  # asked again as each object of a study ends
def part_in(kept_header: bytes | None) -> Part:
    try:
        header = read_header(io.BytesIO(kept_header or b""))
    except UnreadableError:
        return Part()
    if why_not_a_mammogram(header):
        return Part(tells_of_tomosynthesis=is_tomosynthesis(header))
    kinds, modifiers, side, view = kinds_of(header), modifiers_of(header), side_of(header), view_of(header)
    is_special = why_a_special_view(header) or set(modifiers) - {"ID"} or _NO_PLACE.intersection(kinds)
    if is_special or side not in ("L", "R") or view not in _VIEWS:
        return Part()
    names = " ".join(text(header, each) for each in ("ProtocolName", "SeriesDescription", "StudyDescription"))
    is_synthesized = ImageKind.SYNTHESIZED in kinds
    return Part(
        Place(side, view, "ID" in modifiers, is_synthesized),
        has_implant=ImageKind.IMPLANT in kinds,
        tells_of_tomosynthesis=is_synthesized or bool(_WITH_TOMOSYNTHESIS.search(names)),
        promises_both_forms=bool(_BOTH_FORMS.search(names)),
    )


def wholeness(parts: Collection[Part]) -> Wholeness:
    """Both views of both breasts, and of a breast with an implant both again with it displaced."""
    forms, promised, with_implant = defaultdict(set), set(), set()
    for part in parts:
        if place := part.place:
            forms[place[:3]].add(place.is_synthesized)
            promised |= {place[:3]} if part.promises_both_forms else set()
            with_implant |= {place.side} if part.has_implant else set()
    rounds = [(view, False, "LR") for view in _VIEWS] + [
        (view, True, "".join(with_implant)) for view in _VIEWS
    ]
    for view, is_displaced, sides in rounds:
        found = [forms[side, view, is_displaced] for side in sides]
        if not all(each and each == found[0] for each in found):  # both breasts are taken in the same way
            return Wholeness.OPEN
    in_one_form = {position for position, found in forms.items() if len(found) == 1}
    if in_one_form & promised:
        return Wholeness.OPEN
    may_grow = in_one_form and any(part.tells_of_tomosynthesis for part in parts)
    return Wholeness.LIKELY if may_grow else Wholeness.WHOLE
