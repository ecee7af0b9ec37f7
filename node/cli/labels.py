"""`mammonode labels`"""

from pathlib import Path
from typing import Annotated

import typer

from node.cli.shared import Config, open_node, shell_actor
from node.errors import NodeError


class FolderError(NodeError):
    """The folder is not empty, or cannot be written."""


def labels(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")], config: Config = None
) -> None:
    """Export readers' decisions, with their images, as a labels file for evaluate and for training."""
    from node.operate.review.labels import LABELS_FILE, LabelsExport
    from node.state.store.opening import open_store

    settings, database = open_node(config)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise FolderError(f"{folder} is not empty; choose a new folder")
        export = LabelsExport(database, open_store(settings), shell_actor())
        for name, data in export.files():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
    except OSError as error:
        raise FolderError(f"Cannot export to {folder}: {error.strerror or error}") from None
    print(f"{folder / LABELS_FILE}: {export.summary}")
