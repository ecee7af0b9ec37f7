"""A store in a folder, local or shared."""

import os
import tempfile
from pathlib import Path

from node.store.base import Store


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self.root = root
        self.incoming = root / "incoming"  # on the same file system, so that adopting is a rename

    def write(self, key: str, data: bytes) -> None:
        descriptor, name = tempfile.mkstemp(suffix=".part", dir=self.incoming)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            self.adopt(key, Path(name))
        finally:
            Path(name).unlink(missing_ok=True)

    def adopt(self, key: str, file: Path) -> None:
        target = self.root / key
        _make_folder(target.parent)
        file.rename(target)
        _sync(target.parent)

    def read_unchecked(self, key: str) -> bytes:
        if not self.incoming.is_dir():
            raise OSError(f"The store {self.root} is not mounted")
        return (self.root / key).read_bytes()

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def locate(self, key: str) -> str:
        return str(self.root / key)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
