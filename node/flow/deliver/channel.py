"""A way to a destination, whatever the protocol."""

from collections.abc import Callable
from dataclasses import dataclass

from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from node.dicom.network.association import PeerError

_ALREADY_STORED = 0x0111  # our UIDs are unique, so what it holds is what we sent before


@dataclass(frozen=True)
class Answer:
    taken: bool
    text: str


Send = Callable[
    [str, bytes], Answer
]  # takes the SOP class and the file; raises PeerError if it takes nothing now


def answer_to(code: int) -> Answer:
    """Reads a storage status (PS3.4 B.2.3), which STOW-RS borrows. The peer's comment may name the patient."""
    category = code_to_category(code)
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(code, ("", ""))[1]
    text = f"0x{code:04X} {category}" + (f": {meaning}" if meaning else "")
    if code >> 8 == 0xA7:
        raise PeerError(text)
    return Answer(category in {"Success", "Warning"} or code == _ALREADY_STORED, text)
