"""Reads the settings file, and says which key is wrong and why."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from node.settings.base import SettingsError
from node.settings.model import Settings


def load_settings(path: Path | None) -> Settings:
    values = _read_toml(path) if path else {}
    if url := os.environ.get("MAMMONODE_DATABASE"):
        values["database"] = url
    try:
        return Settings.model_validate(values, context={"folder": path.parent if path else Path()})
    except ValidationError as error:
        problems = "".join(f"\n  {_describe(problem)}" for problem in error.errors())
        raise SettingsError(f"{path or 'The settings'} cannot be used:{problems}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingsError(f"Cannot read the settings file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text; save it again with that encoding") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().split("\n")[-1]
        # Only the key is quoted back, as the value may be a password.
        key = re.split(r"[=:]", line)[0].strip()[:60]
        raise SettingsError(f"{path}: {key}: {error}. {_syntax_advice(line)}") from None


def _syntax_advice(line: str) -> str:
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        return 'Replace the curly quotes with straight ones: "'
    if re.search("[\u00a0\u200b\ufeff]", line):
        return "The line holds an invisible character, such as a no-break space; type it again."
    if "\\" in line:
        return "Put a value with backslashes in single quotes."
    if line.lstrip().startswith("["):
        return "A [section] stands once; each destination, sender and rule starts with its own [[name]]."
    return 'Write each key once, as key = "text", key = 1.5 or key = true.'


def _describe(problem: ErrorDetails) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(
        "."
    )
    cause = "is missing" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
    return f"{key}: {cause}" if key else cause
