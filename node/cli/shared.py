"""What several commands take and do."""

import getpass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from node.records import ImageKind
from pipeline.names import DEFAULT_OPERATING_POINT, OperatingPoint

if TYPE_CHECKING:
    from node.settings.model import Settings
    from node.state.database.base import Database

Name = TypeVar("Name", bound=StrEnum)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", envvar="MAMMONODE_CONFIG", help="The settings file."),
]
Point = Annotated[
    OperatingPoint | None,
    typer.Option(help=f"Decides which clusters are marked.  [default: {DEFAULT_OPERATING_POINT}]"),
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="SCORE", help="In place of an operating point: mark clusters from this score up."),
]
Spacing = Annotated[
    float | None,
    typer.Option(metavar="MM", help="The pixel size of images that state none, such as pictures."),
]
ImageKinds = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KINDS",
        help=f"The kinds of image to analyze, of {', '.join(ImageKind)}; or all.",
    ),
]
Models = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A folder of models to use in place of the shipped ones.")
]


def chosen_point(point: OperatingPoint | None, threshold: float | None) -> OperatingPoint | float:
    if threshold is None:
        return point or DEFAULT_OPERATING_POINT
    if point:
        raise typer.BadParameter("give it or --operating-point, not both", param_hint="--threshold")
    if not 0 < threshold <= 1:
        raise typer.BadParameter("give a score over 0 and up to 1, such as 0.8", param_hint="--threshold")
    return threshold


def checked_spacing(spacing: float | None) -> float | None:
    if spacing is not None and not 0.001 <= spacing <= 1000:
        raise typer.BadParameter("give the size of a pixel in mm, such as 0.07", param_hint="--spacing")
    return spacing


def chosen_names(given: list[str], choices: type[Name], option: str) -> frozenset[Name]:
    """From an option that may be repeated, and may list several."""
    names = set(",".join(given).lower().replace(",", " ").split())
    if unknown := names - {"all", *choices}:
        raise typer.BadParameter(f"{min(unknown)!r} is not one of {', '.join(choices)}", param_hint=option)
    return frozenset(choices if "all" in names else map(choices, names))


def chosen_image_kinds(given: list[str] | None, default: frozenset[ImageKind]) -> frozenset[ImageKind]:
    return chosen_names(given or [], ImageKind, "--image-kinds") or default


def open_node(config: Path | None) -> "tuple[Settings, Database]":
    """The settings and database of a node, running or not."""
    from node.settings.file import load_settings
    from node.state.database.opening import open_database

    settings = load_settings(config)
    return settings, open_database(settings)


def shell_actor() -> str:
    return f"shell:{getpass.getuser()}"
