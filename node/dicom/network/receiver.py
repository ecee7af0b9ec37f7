"""What the DICOM port asks of whoever is behind it."""

from contextlib import AbstractContextManager
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, TypeVar

from node.dicom.network.commitment import CommitmentReport


class Rejection(IntEnum):
    """PS3.8 9.3.4."""

    UNKNOWN_CALLING_AE = 3
    UNKNOWN_CALLED_AE = 7


class StoreAnswer(NamedTuple):
    code: int
    comment: str | None = None


class Sink(Protocol):
    def write(self, data: bytes | memoryview) -> None:
        """Gets one object as a DICOM file, piece by piece."""


_Sink = TypeVar("_Sink", bound=Sink)


class Session(Protocol[_Sink]):
    """One association."""

    def rejection(self, calling_ae: str, called_ae: str, *, only_reports: bool) -> Rejection | None:
        """`only_reports` says that the peer proposes storage commitment, and no storage."""

    def note_refusal(self, reason: str) -> None: ...

    def start_object(self) -> _Sink: ...

    def finish_object(self, sink: _Sink, /, sop_class_uid: str, sop_instance_uid: str) -> StoreAnswer: ...


class Receiver(Protocol):
    def why_refused(self, address: str) -> str | None: ...

    def note_refusal(self, address: str, reason: str) -> None: ...

    def session(self, address: str) -> AbstractContextManager[Session[Any]]: ...

    def record_commitment(self, report: CommitmentReport) -> bool: ...
