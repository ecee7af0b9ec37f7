"""`mammonode backup`, `restore` and `move-to-postgres`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from node.cli.shared import Config, open_node, shell_actor
from node.terminal.text import printable

if TYPE_CHECKING:
    from node.operate.backup.archive import Manifest


def backup(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")], config: Config = None
) -> None:
    """Copy the database and every stored file, while the node runs."""
    from node.operate.backup.create import back_up

    manifest = back_up(*open_node(config), folder.absolute(), shell_actor())
    _report(f"Backed up to {folder}", manifest)


def restore(
    folder: Annotated[Path, typer.Argument(help="A folder that `backup` wrote.")],
    config: Config = None,
    keep_store: Annotated[
        bool, typer.Option("--keep-store", help="Only the database was lost: use the store that is there.")
    ] = False,
) -> None:
    """Restore a backup into the empty database and store that the settings name."""
    from node.operate.backup.restore import restore
    from node.settings.file import load_settings

    manifest = restore(load_settings(config), folder.absolute(), shell_actor(), keep_store=keep_store)
    print(
        f"Images received after {manifest.made_at:%Y-%m-%d %H:%M:%S} UTC are not on record; send them again."
    )
    _report("Restored", manifest)


def move_to_postgres(config: Config = None) -> None:
    """Move a stopped node's SQLite database into the empty Postgres database that the settings name."""
    from node.operate.backup.move import move_to_postgres
    from node.settings.file import load_settings

    kept = move_to_postgres(load_settings(config), shell_actor())
    print(f"Moved, and every table reads back the same. Start the node, and then you may delete {kept}")


def _report(done: str, manifest: "Manifest") -> None:
    events, head = manifest.audit_head
    print(printable(f"{done}: {manifest.files} files, and the audit log up to the head {events}:{head}."))
    for key in manifest.damaged:
        print(
            printable(f"FAULT  {key} is left out: it was missing or damaged in the store before the backup")
        )
    raise typer.Exit(1 if manifest.damaged else 0)
