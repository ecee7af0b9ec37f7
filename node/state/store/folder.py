"""A store in a folder, local or shared."""

import os
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from node.state.store.base import STORE_ID, Store


class FolderStore(Store):
    def __init__(self, root: Path, *, is_shared: bool = False) -> None:
        self.root = self.disk = root
        self.is_shared = is_shared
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
        sync(target.parent)

    def read_unchecked(self, key: str) -> bytes:
        return _read_once(self.root / key)

    def delete(self, key: str) -> None:
        try:
            (self.root / key).unlink()
        except FileNotFoundError:
            self.require_present()

    def listing(self, folder: str) -> dict[str, datetime | None]:
        found: dict[str, datetime | None] = {}
        for path in (self.root / folder).glob("*"):
            with suppress(OSError):  # gone meanwhile, or a damaged entry that must not hide the others
                written = None if path.is_dir() else datetime.fromtimestamp(path.lstat().st_mtime, UTC)
                found[f"{folder}/{path.name}"] = written
        return found

    def locate(self, key: str) -> str:
        return str(self.root / key)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync(folder.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _read_once(path: Path) -> bytes:
    """A stored file is seldom read twice, so its pages go back for the next image to use."""
    with path.open("rb") as file:
        data = file.read()
        if hasattr(os, "posix_fadvise") and path.name != STORE_ID:  # which is read for each image
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return data
