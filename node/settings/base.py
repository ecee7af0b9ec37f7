"""What the sections of the settings file are built from."""

import difflib
import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    model_validator,
)

from node.errors import NodeError


class SettingsError(NodeError):
    """The settings cannot be used as they stand."""


def did_you_mean(word: str, choices: list[str]) -> str:
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{close[0]}'?" if close else f"the choices are {', '.join(choices)}"


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                # In TOML, a line added at the end of the file falls into the last section.
                at_top = key in {"data_dir", "database", "store", "silent", "roles"}
                advice = "it belongs at the top of the file, before any [section]"
                raise ValueError(
                    f"unknown key '{key}'; {advice if at_top else did_you_mean(key, list(cls.model_fields))}"
                )
        return values


def _beside_settings_file(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("folder", Path()) / path.expanduser()).absolute()


def _not_blank(value: Any) -> Any:
    if isinstance(value, bool) or (isinstance(value, str) and not value.strip()):
        raise ValueError("needs a value here, not true, false or empty text")
    return value


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _ae_title(title: str) -> str:
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return title


def _host(host: str) -> str:
    if host.count(":") == 1 or not host.isascii() or any(mark in host for mark in "/ "):
        raise ValueError("give a host name or address alone; the port has a key of its own")
    return host


def read_secret(variable: str | None, file: Path | None) -> str | None:
    """A secret stays out of the settings file, which names its environment variable or its file."""
    if file:
        return file.read_text(encoding="utf-8-sig").strip()
    if variable and not os.environ.get(variable):
        raise SettingsError(f"The environment variable {variable}, which the settings name, is not set")
    return os.environ[variable] if variable else None


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
Given = BeforeValidator(_not_blank)
Folder = Annotated[Path, Given, AfterValidator(_beside_settings_file)]
File = Annotated[Folder, AfterValidator(_existing)]
AeTitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, Given, AfterValidator(_host)]
Port = Annotated[int, Field(ge=1, le=65535), Given]


class Tls(Section):
    """Both ends show a certificate, and each checks the other's against `ca`."""

    certificate: File
    key: File
    ca: File


# A set's order differs from run to run, and the audit log would take that for a change of the settings.
InOrder = PlainSerializer(sorted, return_type=list[str], when_used="json")
