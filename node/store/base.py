"""What every kind of store offers."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from node.errors import NodeError


class DamagedFileError(NodeError):
    """A stored file is gone or changed. Unlike an OSError from the store, waiting will not mend it."""


@dataclass(frozen=True, kw_only=True)
class StoredFile:
    file_key: str
    sha256: str
    size: int


def new_key(shelf: str, label: str = "") -> str:
    """Nothing that a peer sent goes into a key, so nothing it sends can become a path."""
    return f"{shelf}/{datetime.now(UTC):%Y-%m-%d}/{label}{uuid4().hex}.dcm"


class Store(ABC):
    """Cheap to pickle, as it travels to the workers with each job."""

    incoming: Path  # a local folder for objects that are still arriving

    @abstractmethod
    def write(self, key: str, data: bytes) -> None:
        """Returns once the bytes would survive a power cut."""

    @abstractmethod
    def adopt(self, key: str, file: Path) -> None:
        """Takes over a synced file from `incoming`, as durably as `write`."""

    @abstractmethod
    def read_unchecked(self, key: str) -> bytes:
        """Raises FileNotFoundError for a key that is not there, and another OSError in an outage."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """A key that is not there is no error."""

    @abstractmethod
    def locate(self, key: str) -> str:
        """The path or address to show a user."""

    def put(self, key: str, data: bytes) -> StoredFile:
        self.write(key, data)
        return StoredFile(file_key=key, sha256=hashlib.sha256(data).hexdigest(), size=len(data))

    def read(self, key: str, sha256: str) -> bytes:
        try:
            data = self.read_unchecked(key)
        except FileNotFoundError:
            raise DamagedFileError(f"The stored file {key} is missing") from None
        if hashlib.sha256(data).hexdigest() != sha256:
            raise DamagedFileError(f"The stored file {key} is damaged: its hash is not the one on record")
        return data
