"""A way to a destination, whatever the protocol."""

from collections.abc import Callable
from dataclasses import dataclass

from node.dicom.network.association import PeerError
from node.dicom.network.statuses import describe_storage_status, is_stored

_ALREADY_STORED = 0x0111  # our UIDs are unique, so what it holds is what we sent before


class NotNowError(PeerError):
    """The destination hung up on a result or had no room for it. It may well take the next one."""


class BusyError(PeerError):
    """The destination has said how long to stay away."""

    def __init__(self, text: str, seconds: float) -> None:
        super().__init__(text)
        self.seconds = seconds


@dataclass(frozen=True)
class Answer:
    taken: bool
    text: str


# Takes the SOP class and the file. A PeerError other than NotNowError says that nothing is taken now.
Send = Callable[[str, bytes], Answer]


def answer_to(code: int, *, is_failure: bool = False) -> Answer:
    """Reads a storage status (PS3.4 B.2.3), which STOW-RS borrows. The peer's comment may name the patient.

    `is_failure` says that the peer listed the object as failed, which outweighs a mild code.
    """
    text = describe_storage_status(code)
    if code >> 8 == 0xA7:
        raise NotNowError(text)
    if is_failure and is_stored(code):
        return Answer(False, f"Listed as failed, with reason 0x{code:04X}")
    return Answer(is_stored(code) or code == _ALREADY_STORED, text)
