"""Reads a side and a view from text such as "LEFT MLO", "RCC" or "L-XCCL ID"."""

import re
from typing import NamedTuple

SIDES = {"L": "L", "LT": "L", "LEFT": "L", "R": "R", "RT": "R", "RIGHT": "R"}
_SPELLED_OUT = {
    r"CRANIO ?CAUDAL EXAGGERATED LATERALLY": "XCCL",
    r"CRANIO ?CAUDAL EXAGGERATED MEDIALLY": "XCCM",
    r"CRANIO ?CAUDAL": "CC",
    r"MEDIO ?LATERAL OBLIQUE": "MLO",
    r"LATERO ?MEDIAL OBLIQUE": "LMO",
    r"MEDIO ?LATERAL": "ML",
    r"LATERO ?MEDIAL": "LM",
}
_SIDE = "|".join(SIDES)
# The letters on a lead marker: side, M or S for magnified or spot, view, ID for implant displaced.
# LM and LMO are views, so a side is split off only where the letters make no view without that.
_NAME = re.compile(
    rf"\b(?:(?P<before>{_SIDE}) ?(?:BREAST )?(?P<prefix>[MS]{{1,2}}?)??)??"
    r"(?P<view>XCCL|XCCM|CC|MLO|LMO|ML|LM|FB|SIO|ISO)(?P<displaced> ?ID)?"
    rf"(?: (?P<after>{_SIDE}))?\b"
)
_MODIFIER_WORDS = {"M": r"\bMAG(NIFIED|NIFICATION)?\b", "S": r"\bSPOT\b"}
_MAX_LENGTH = 256  # four times what the longest of these attributes may hold


class ViewName(NamedTuple):
    side: str = ""
    view: str = ""
    modifiers: tuple[str, ...] = ()


def read_view_name(text: str) -> ViewName:
    """Empty unless the text names exactly one view. A side counts only beside it, and with no other about."""
    text = re.sub("[^A-Z0-9]+", " ", text[:_MAX_LENGTH].upper())
    for pattern, view in _SPELLED_OUT.items():
        text = re.sub(rf"\b{pattern}\b", view, text)
    names = list(_NAME.finditer(text))
    if len(names) != 1:
        return ViewName()
    (name,) = names
    beside = {SIDES[word] for word in name.group("before", "after") if word}
    anywhere = beside | {SIDES[word] for word in text.split() if word in SIDES}
    modifiers = [
        *(name["prefix"] or ""),
        *(modifier for modifier, pattern in _MODIFIER_WORDS.items() if re.search(pattern, text)),
        *(["ID"] if name["displaced"] else []),
    ]
    return ViewName(beside.pop() if len(anywhere) == len(beside) == 1 else "", name["view"], tuple(modifiers))
