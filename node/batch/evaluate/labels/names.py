"""Names as people type them and file systems store them: what looks the same is the same."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from node.batch.analyze.inputs import IMAGE_SUFFIXES

_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")


def plain_name(name: str) -> str:
    """With composed accents, and one ordinary space for each run of any kind of them."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())


def keyword(text: str) -> str:
    """Without case, spaces or punctuation, so that `BI-RADS` is `birads`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def stem_of(name: str) -> str:
    """Without an image's extension. Other dots stay, as a file may be named after its UID."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122 - several times faster than a Path
    return stem if suffix.lower() in IMAGE_SUFFIXES else name


class Files:
    """Finds the file that a name in the labels means, though it was typed on another system."""

    def __init__(self, *folders: Path) -> None:
        self._folders = folders
        self._found: dict[str, Path] = {}
        self._listings: dict[Path, dict[tuple[int, str], list[str]]] = {}

    def find(self, name: str) -> Path:
        """The path that it would have, if there is no such file."""
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def _search(self, name: str) -> Path:
        for folder in self._folders:
            if os.path.isfile(path := folder / name):  # noqa: PTH113 - Path.is_file raises for a long name
                return path
        plain = Path(plain_name(name).replace("\\", "/"))
        found = (self._follow(folder, plain) for folder in self._folders)
        return next(filter(None, found), self._folders[0] / plain)

    def _follow(self, path: Path, name: Path) -> Path | None:
        for part in name.parts:
            if part in ("..", name.anchor):
                path /= part
                continue
            listing = self._listing(path)
            if not (entries := next(filter(None, map(listing.get, _keys(part, part))), None)):
                return None
            if len(entries) > 1:
                raise ValueError(f"{len(entries)} files or folders have that name; spell it as on the disk")
            path /= entries[0]
        return path

    def _listing(self, folder: Path) -> dict[tuple[int, str], list[str]]:
        """Each entry under every name that it answers to."""
        if folder not in self._listings:
            listing = self._listings.setdefault(folder, {})
            for entry in entries_of(folder):
                name = plain_name(entry)
                for key in _keys(name, stem_of(name)):
                    listing.setdefault(key, []).append(entry)
        return self._listings[folder]


def _keys(name: str, stem: str) -> Iterable[tuple[int, str]]:
    """From the closest match to the loosest."""
    return enumerate((name, name.casefold(), stem.casefold()))


def entries_of(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208 - the names alone
    except OSError:
        return []
