"""Finds the files that the user's paths stand for, and gives each a name for its outputs."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from node.errors import NodeError

if TYPE_CHECKING:
    from pydicom import Dataset

IMAGE_SUFFIXES = {".dcm", ".dicom", ".dic", ".ima", ".png", ".pgm", ".tif", ".tiff", ".jpg", ".jpeg"}
_OUTPUT_NAME = re.compile(r"(?P<name>.+)\.([a-z-]+\.(dcm|png)|stages)", re.DOTALL)
_MAX_NAME_BYTES = 180  # leaves room for a number and a kind within a file system's 255


@dataclass(frozen=True)
class Input:
    path: Path
    name: str  # with its folders. No other input, and nothing already in the output folder, has it
    must_be_image: bool  # false for a stray file in a folder, such as a disc's viewer or its README


def find_inputs(paths: Sequence[Path], out: Path | None) -> list[Input]:
    found: dict[str, tuple[Path, bool]] = {}
    for path in paths:
        for file, expected in _expand(path, out):
            key = os.path.abspath(file)  # noqa: PTH100 - two links to one file are two inputs
            found[key] = (file, expected or found.get(key, (file, False))[1])
    if not found:
        raise NodeError("There is no file to analyze in the given folders")
    top = os.path.commonpath([os.path.abspath(each if each.is_dir() else each.parent) for each in paths])  # noqa: PTH100
    names = cache(lambda folder: _Names(out and out / folder))
    inputs = []
    for key, (path, expected) in found.items():
        folder = Path(key).parent.relative_to(top)
        inputs.append(Input(path, str(folder / names(folder).new(path)), expected))
    return inputs


def files_below(folder: Path, but: Path | None = None) -> Iterator[Path]:
    return _walk(folder, but and but.resolve(), set())


def header_of(path: Path) -> "Dataset | None":
    """As much as can be read of it, or None for what is no DICOM file."""
    from node.dicom.header import SIGNATURE_BYTES, looks_like_dicom, salvage_header

    try:
        if not path.is_file():  # a pipe can be read only once
            return None
        with path.open("rb") as file:
            if not looks_like_dicom(file.read(SIGNATURE_BYTES)):
                return None
            file.seek(0)
            return salvage_header(file)
    except (OSError, NodeError):
        return None


def _expand(path: Path, out: Path | None) -> Iterator[tuple[Path, bool]]:
    for file in files_below(path, but=out) if path.is_dir() else [path]:
        if file.name.upper() == "DICOMDIR" and (listed := _listed_in(file)):
            yield from ((each, True) for each in listed)
        else:
            yield file, file == path or file.suffix.lower() in IMAGE_SUFFIXES


def _walk(folder: Path, out: Path | None, seen: set[Path]) -> Iterator[Path]:
    """Leaves out hidden files, which operating systems scatter, and the results of an earlier run."""
    seen.add(folder.resolve())
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise NodeError(f"Cannot read the folder {str(folder)!r}: {error.strerror}") from error
    for entry in entries:
        if entry.is_dir():
            if entry.resolve() != out and entry.resolve() not in seen and entry.suffix != ".stages":
                yield from _walk(entry, out, seen)
        elif (entry.is_file() or not entry.exists()) and not entry.name.endswith(".overlay.png"):
            yield entry


def _listed_in(index: Path) -> list[Path]:
    """The files that a DICOMDIR names, present or not. None if it is damaged: it is then an input itself."""
    from node.dicom.header import UnreadableError, read_header
    from node.dicom.values import items, words

    try:
        with index.open("rb") as file:
            records = items(read_header(file, max_value_bytes=None), "DirectoryRecordSequence")
    except (OSError, UnreadableError):
        return []
    names = (words(record, "ReferencedFileID").replace("/", "\\").split("\\") for record in records)
    return [_on_disk(index.parent, parts) for parts in names if all(part.strip(". ") for part in parts)]


def _on_disk(path: Path, parts: list[str]) -> Path:
    """A disc's upper-case names are often mounted or copied in lower case."""
    for part in map(str.strip, parts):
        is_lowered = not os.path.lexists(path / part) and os.path.lexists(path / part.lower())
        path /= part.lower() if is_lowered else part
    return path


class _Names:
    """Of one output folder."""

    def __init__(self, out: Path | None) -> None:
        existing = out.iterdir() if out and out.is_dir() else ()
        outputs = (_OUTPUT_NAME.fullmatch(each.name) for each in existing)
        self._taken = {match["name"].casefold() for match in outputs if match}
        self._counts: Counter[str] = Counter()

    def new(self, path: Path) -> str:
        stem = path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name
        name = stem = os.fsencode(stem)[:_MAX_NAME_BYTES].decode(errors="ignore") or "image"
        while name.casefold() in self._taken:
            self._counts[stem] += 1
            name = f"{stem}-{self._counts[stem] + 1}"
        self._taken.add(name.casefold())
        return name
