"""What several commands take and do."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.names import OperatingPoint

if TYPE_CHECKING:
    from node.settings.model import Settings
    from node.state.database.base import Database

Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", envvar="MAMMONODE_CONFIG", help="The settings file."),
]
Point = Annotated[OperatingPoint, typer.Option(help="Decides which clusters are marked.")]
Models = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A folder of models to use in place of the shipped ones.")
]


def open_node(config: Path | None) -> "tuple[Settings, Database]":
    """The settings and database of a node, running or not."""
    from node.settings.file import load_settings
    from node.state.database.opening import open_database

    settings = load_settings(config)
    return settings, open_database(settings)


def shell_actor() -> str:
    return f"shell:{getpass.getuser()}"
