"""Patients' names in the form in which a search compares them: without case, accents and punctuation."""

import re
import unicodedata

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
# Unicode does not take these apart into a letter and an accent. The last three are typed as apostrophes.
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
    | dict.fromkeys("\u02bb\u02bc\u02b9")
)
_NO_LETTER = re.compile(r"[^\w^=]|_")


def spellings(name: str) -> list[str]:
    """Müller is also written Muller and Mueller. The borders between a name's parts stay."""
    lower = unicodedata.normalize("NFKC", name).casefold()
    forms = (unicodedata.normalize("NFKD", each) for each in (lower, lower.translate(_UMLAUTS)))
    return list(dict.fromkeys(_NO_LETTER.sub("", each.translate(_LETTERS)) for each in forms))


def name_key(name: str) -> str:
    return "=".join(spellings(name[:500]))
