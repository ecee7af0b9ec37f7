"""A way to a destination, whatever the protocol."""

from collections.abc import Callable
from dataclasses import dataclass

from node.dicom.network.association import PeerError
from node.dicom.network.statuses import describe_storage_status, is_stored

_ALREADY_STORED = 0x0111  # our UIDs are unique, so what it holds is what we sent before


@dataclass(frozen=True)
class Answer:
    taken: bool
    text: str


# Takes the SOP class and the file. Raises PeerError if the destination takes nothing now.
Send = Callable[[str, bytes], Answer]


def answer_to(code: int) -> Answer:
    """Reads a storage status (PS3.4 B.2.3), which STOW-RS borrows. The peer's comment may name the patient."""
    text = describe_storage_status(code)
    if code >> 8 == 0xA7:
        raise PeerError(text)
    return Answer(is_stored(code) or code == _ALREADY_STORED, text)
