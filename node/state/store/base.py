"""What every kind of store offers."""

import errno
import hashlib
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from node.errors import NodeError

STORE_ID = "store-id"  # a file in the store and a fact in the database, which hold the same text
KEY = re.compile(r"(images|results)/\d{4}-\d\d-\d\d/[a-z-]*[0-9a-f]{32}\.dcm")  # as `new_key` makes them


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
    is_shared = True  # whether other machines write into `incoming` too
    disk: Path | None = None  # a folder on the disk that the files fill, if this machine can see it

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
    def listing(self, folder: str) -> dict[str, datetime | None]:
        """The keys directly in a folder, each with the time it was written; None for a folder."""

    @abstractmethod
    def locate(self, key: str) -> str:
        """The path or address to show a user."""

    def identity(self) -> str | None:
        try:
            return self.read_unchecked(STORE_ID).decode()
        except FileNotFoundError:
            return None

    def require_present(self) -> str:
        """An unmounted folder looks empty, and that must not pass for the loss of its files."""
        if (identity := self.identity()) is None:
            raise OSError(f"The store {self.locate('')} is not mounted, or no node has set it up yet")
        return identity

    def refusal_to_delete(self, key: str) -> str | None:
        """Deletes, or says why not. In a store that answers, one file that will not go is no outage."""
        try:
            self.delete(key)
        except OSError as error:
            self.require_present()
            return error.strerror or str(error)
        return None

    def put(self, key: str, data: bytes) -> StoredFile:
        self.write(key, data)
        return StoredFile(file_key=key, sha256=hashlib.sha256(data).hexdigest(), size=len(data))

    def read(self, key: str, sha256: str) -> bytes:
        try:
            data = self._read_twice(key)
        except FileNotFoundError:
            self.require_present()
            raise DamagedFileError(f"The stored file {key} is missing") from None
        if hashlib.sha256(data).hexdigest() != sha256:
            raise DamagedFileError(f"The stored file {key} is damaged: its hash is not the one on record")
        return data

    def _read_twice(self, key: str) -> bytes:
        """One unreadable file in a store that works is no outage: waiting for it would hold up the rest."""
        with suppress(OSError):
            return self.read_unchecked(key)
        self.require_present()
        try:
            return self.read_unchecked(key)
        except OSError as error:
            if error.errno in (errno.EIO, errno.EACCES, errno.EISDIR):
                raise DamagedFileError(f"The stored file {key} cannot be read: {error.strerror}") from None
            raise
