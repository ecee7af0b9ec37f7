"""The output folder."""

import os
from pathlib import Path

from node.errors import NodeError


def make_folder(folder: Path) -> None:
    """Before the work, so that none is lost to a wrong path."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise NodeError(f"Cannot make the folder {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise NodeError(f"Cannot write into the folder {folder}")


def write_output(path: Path, content: bytes) -> Path:
    """Never over another file, and never left half written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            try:
                file.write(content)
                file.flush()
            except OSError:
                path.unlink()
                raise
    except OSError as error:
        raise NodeError(f"Cannot write {str(path)!r}: {error.strerror}") from error
    return path
