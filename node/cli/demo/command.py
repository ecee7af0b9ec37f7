"""`mammonode demo`"""

import logging
import shlex
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from node import RESEARCH_USE
from node.errors import NodeError
from node.terminal.text import printable

if TYPE_CHECKING:
    from node.analysis.outcome import Outcome
    from node.cli.demo.run import Demo


def demo(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            exists=True, metavar="[FILE]...", help="DICOM files or folders; else a generated study."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Each run gets a folder in here.")] = Path(
        "mammonode-demo"
    ),
) -> None:
    """Send a study through a node to a PACS, all on this machine, and show the findings."""
    from node.cli.demo.pacs import send_files
    from node.cli.demo.phantom import generate_study
    from node.cli.demo.run import run_demo
    from node.terminal.logs import start_logging

    start_logging(logging.WARNING)
    given = _dicom_files(files or [])
    folder = _new_folder(out)
    typer.echo("Starting a node and a PACS", err=True)
    with run_demo(folder) as running:
        sent = given or generate_study(folder / "study")
        for file in send_files(sent, running.settings.dicom.port, running.settings.dicom.ae_title):
            typer.echo(printable(f"Sent {file.name}"), err=True)
        running.wait_until_delivered()
        print(f"\nFindings. {RESEARCH_USE} Masses are not sought.")
        outcomes = list(running.outcomes(folder / "pictures"))
        for file, (view, outcome) in zip(sent, outcomes, strict=True):
            print(printable(f"  {file.name}  {view}: {_describe(outcome)}"))
        print(
            f"\nThe PACS received {len(list((folder / 'pacs').iterdir()))} result objects: {folder / 'pacs'}"
        )
        print(f"Pictures with the marks drawn: {folder / 'pictures'}")
        _offer_console(running)
    raise typer.Exit(1 if any(outcome.status == "failed" for _, outcome in outcomes) else 0)


def _offer_console(running: "Demo") -> None:
    from node.web.accounts.users import demo_link

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        config = shlex.quote(str(running.settings.data_dir.with_name("mammonode.toml")))
        print(f"To see the study in the console, run: mammonode serve --config {config}")
        return
    print(f"\nSee the study in the console: {demo_link(running.settings, running.database, 1)}")
    with suppress(EOFError, KeyboardInterrupt):
        input("Press Enter to stop the node. ")


def _dicom_files(paths: list[Path]) -> list[Path]:
    """A file that was named must be DICOM; in a folder, other files are passed over."""
    from pydicom.misc import is_dicom

    from node.cli.demo.pacs import sendable

    files: list[Path] = []
    for path in paths:
        inside = (
            each for each in sorted(path.rglob("*")) if each.is_file() and each.name.upper() != "DICOMDIR"
        )
        found = list(filter(is_dicom, inside)) if path.is_dir() else [path]
        if not found:
            raise NodeError(f"There is no DICOM file in {path}")
        files += filter(sendable, found)
    return files


def _new_folder(parent: Path) -> Path:
    try:
        parent.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent)).absolute()
    except OSError as error:
        raise NodeError(
            f"Cannot write to {parent}: {error.strerror}; choose another folder with --out"
        ) from None


def _describe(outcome: "Outcome") -> str:
    from node.analysis.results.wording import describe_cluster

    if outcome.findings is None:
        return f"NOT ANALYZED ({outcome.status}): {outcome.reason}"
    marks = [describe_cluster(number, cluster) for number, cluster in enumerate(outcome.findings.marks, 1)]
    return "; ".join(marks) or "no cluster marked"
