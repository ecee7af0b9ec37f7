"""One node to a data folder."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from node.errors import NodeError

_LOCK_FILE = "node.lock"


class DataFolderError(NodeError):
    """The data folder cannot be written, or another node is using it."""


@contextmanager
def lock_data_folder(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = (folder / _LOCK_FILE).open("a")
    except OSError as error:
        raise DataFolderError(f"data_dir: cannot write to {folder}: {error.strerror}") from None
    with file:
        if not _lock(file, fcntl.LOCK_EX):
            time.sleep(0.2)  # `is_running` holds it for an instant
            if not _lock(file, fcntl.LOCK_EX):
                raise DataFolderError(f"Another node is already running on the data folder {folder}")
        yield


def is_running(folder: Path) -> bool:
    try:
        with (folder / _LOCK_FILE).open() as file:
            return not _lock(file, fcntl.LOCK_SH)
    except OSError:
        return False


def _lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
