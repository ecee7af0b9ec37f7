"""`mammonode pull`"""

import time
from datetime import date, datetime, timedelta
from typing import Annotated

import typer

from node.cli.shared import Config, open_node, shell_actor
from node.errors import NodeError
from node.terminal.text import printable

_DAY = ["%Y-%m-%d", "%Y%m%d"]


def pull(
    config: Config = None,
    source: Annotated[
        str | None, typer.Option(help="The destination to fetch from, if there are several.")
    ] = None,
    accession: Annotated[list[str] | None, typer.Option(help="An accession number; may be repeated.")] = None,
    patient: Annotated[list[str] | None, typer.Option(help="A patient ID; may be repeated.")] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=_DAY, metavar="DAY", help="The first study date.")
    ] = None,
    until: Annotated[
        datetime | None,
        typer.Option(formats=_DAY, metavar="DAY", help="The last study date; today unless given."),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also fetch studies that the node already has.")
    ] = False,
    send: Annotated[
        bool,
        typer.Option("--send", help="Send their results to the destinations; else they stay on the node."),
    ] = False,
) -> None:
    """Fetch studies from a PACS into the running node, at low priority."""
    from rich.console import Console
    from rich.progress import track

    from node.flow.receive.pull import MAX_BACKLOG, Archive, PullError, Search

    numbers, patients = _whole("--accession", accession), _whole("--patient", patient)
    if bool(numbers) == bool(patients or since) or (until and not since):
        raise NodeError(
            "Give either --accession, or --patient, --since with an optional --until, or both of those"
        )
    search = Search(accessions=numbers, patients=patients, days=_days(since, until))
    settings, database = open_node(config)
    peers = [each for each in settings.destinations if each.ae_title and source in (None, each.name)]
    if len(peers) != 1:
        names = ", ".join(each.name for each in settings.destinations if each.ae_title) or "none is set"
        raise NodeError(f"--source must name one DICOM destination: {names}")
    archive = Archive(settings, database, peers[0], shell_actor())
    found = archive.find(search)
    wanted = [uid for uid in found if again or not archive.is_known(uid)]
    missing = [number for number in numbers if number not in found.values()]
    for number in missing:
        typer.echo(printable(f"{peers[0].name} has no study with the accession number {number}"), err=True)
    failed = 0
    for study_uid in track(wanted, "Fetching studies", console=Console(stderr=True)):
        while archive.backlog() >= MAX_BACKLOG:
            time.sleep(1)
        try:
            archive.move(study_uid, sends_results=send)
        except PullError as error:
            failed += 1
            typer.echo(printable(f"{study_uid}: {error}"), err=True)
    print(f"Studies found: {len(found)}; fetched: {len(wanted) - failed}; failed: {failed}; ", end="")
    print(f"already here: {len(found) - len(wanted)}")
    if len(wanted) > failed and not send:
        print("Their results stay on the node; `mammonode resend STUDY --destination NAME` sends a study's.")
    raise typer.Exit(1 if failed or missing or (patients and not found) else 0)


def _whole(option: str, given: list[str] | None) -> list[str]:
    values = [value.strip() for value in given or ()]
    if any(not value or set(value) & set("*?\\") for value in values):
        raise NodeError(f"{option} takes one whole value, without * ? or \\")
    return values


def _days(since: datetime | None, until: datetime | None) -> list[date]:
    if since is None:
        return []
    last = (until or datetime.now().astimezone()).date()
    if last < since.date():
        raise NodeError("--since is later than --until, or than today")
    return [since.date() + timedelta(days) for days in range((last - since.date()).days + 1)]
