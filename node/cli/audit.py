"""`mammonode audit`"""

import sys
from collections.abc import Iterable
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from node.cli.lookup import Key, StudyNumber, find_mammograms, find_studies, row_number
from node.cli.print_records import print_table
from node.cli.print_trace import print_trace
from node.cli.shared import Config, open_node, shell_actor
from node.records import Status
from node.terminal.text import printable

app = typer.Typer(help="Verify the log, query it, trace a study, reconcile a period.", no_args_is_help=True)

_TABLE_ROWS = 50


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
As = Annotated[Format, typer.Option("--format", case_sensitive=False, help="JSON is one object a line.")]
Since = Annotated[str, typer.Option(metavar="DATE", help="From this month, day or time on, in UTC.")]
Until = Annotated[str, typer.Option(metavar="DATE", help="Up to and including this month or day.")]
Accession = Annotated[str, typer.Option(help="Accession number.")]
Patient = Annotated[str, typer.Option(help="Patient ID.")]
Uid = Annotated[str, typer.Option(help="UID of a study, a series, an image or a result.")]
Last = Annotated[int | None, typer.Option(min=1, help=f"Only the newest; {_TABLE_ROWS} in a table.")]


@app.command()
def verify(
    config: Config = None,
    head: Annotated[str | None, typer.Option(help="A head that an earlier run printed.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check every event against its hash, and print the head to keep elsewhere. Exits 1 on a fault."""
    from node.audit import export
    from node.audit.verify import verify_on_record

    found = verify_on_record(open_node(config)[1], shell_actor(), head)
    if as_json:
        print(export.as_json(found))
    elif found.intact:
        print(
            f"The log is intact: {found.events} events{', the kept head among them' if found.has_kept_head else ''}."
        )
        if found.erased:
            print(
                f"The details of {found.erased} were erased; the events `patient.erased` say when and by whom."
            )
        print(f"Head: {found.head}")
        print("Keep it off this machine; --head then shows a log that was cut off or written anew.")
    else:
        print(f"FAULT: {found.fault}.")
    raise typer.Exit(0 if found.intact else 1)


@app.command()
def images(
    config: Config = None,
    accession: Accession = "",
    patient: Patient = "",
    uid: Uid = "",
    sender: Annotated[str, typer.Option(help="AE title, or a token's name.")] = "",
    status: Annotated[Status | None, typer.Option(case_sensitive=False)] = None,
    undelivered: Annotated[
        bool, typer.Option("--undelivered", help="Studies with a result waiting.")
    ] = False,
    partly_searched: Annotated[
        bool, typer.Option("--partly-searched", help="Images of which a part could not be searched.")
    ] = False,
    since: Since = "",
    until: Until = "",
    last: Last = None,
    form: As = Format.TABLE,
    as_json: AsJson = False,
) -> None:
    """List received images and their outcomes, newest first."""
    from node.audit.queries import ImageQuery, ImageRow

    asked = {"accession": accession, "patient": patient, "uid": uid, "sender": sender, "status": status}
    flags = {"undelivered": undelivered, "partly_searched": partly_searched}
    form = Format.JSON if as_json else form
    rows = _search(config, ImageQuery, since, until, form, last, **asked, **flags)
    columns = "id study_id received_at sender accession_number patient_id side view status marks"
    _print_newest(ImageRow, rows, f"{columns} unsearched_share reason", form, last)


@app.command()
def events(
    config: Config = None,
    accession: Accession = "",
    patient: Patient = "",
    uid: Uid = "",
    action: Annotated[str, typer.Option(help="Such as study.viewed or peer.refused.")] = "",
    actor: Annotated[str, typer.Option(help="Such as anna, user:anna or sender:MAMMO1.")] = "",
    since: Since = "",
    until: Until = "",
    last: Last = None,
    form: As = Format.TABLE,
    as_json: AsJson = False,
) -> None:
    """List the events of the audit log, newest first."""
    from node.audit.events import Event, EventQuery

    asked = {"accession": accession, "patient": patient, "uid": uid, "action": action, "actor": actor}
    form = Format.JSON if as_json else form
    rows = _search(config, EventQuery, since, until, form, last, **asked)
    columns = "id at actor action study_id image_id summary"
    _print_newest(Event, rows, columns, form, last)


@app.command()
def trace(
    keys: Key = None, study: StudyNumber = None, config: Config = None, as_json: AsJson = False
) -> None:
    """Show all that is on record about a study: inputs, models, results, answers, and why it waits."""
    from node.audit import export
    from node.audit.access_log import record_view
    from node.audit.trace import trace_study

    settings, database = open_node(config)
    for study_id, _ in find_studies(database, keys, study, several=True):
        record_view(database, shell_actor(), study_id)
        with database.read() as connection:
            found = trace_study(connection, settings, study_id)
        if as_json:
            print(export.as_json(found))
        else:
            print_trace(found)


@app.command()
def reconcile(config: Config = None, since: Since = "", until: Until = "", as_json: AsJson = False) -> None:
    """Count a period's images by outcome, and its deliveries. Exits 1 unless the counts add up."""
    from node.audit import export
    from node.audit import reconcile as counting
    from node.audit.period import Period

    period = Period.parse(since, until)
    with open_node(config)[1].read() as connection:
        found = counting.reconcile(connection, period)
    if as_json:
        print(export.as_json(found))
    else:
        print(f"Objects received {period}\n")
        print_table([found], "received logged analyzed skipped failed waiting")
        rule = "received = logged = analyzed + skipped + failed + waiting"
        print(f"\nThe counts add up: {rule}." if found.adds_up else f"\nFAULT: it is not so that {rule}.")
        if found.deliveries:
            print()
            print_table(found.deliveries, "destination queued delivered pending refused held cancelled")
    raise typer.Exit(0 if found.adds_up else 1)


@app.command()
def marks(
    config: Config = None,
    since: Since = "",
    until: Until = "",
    form: As = Format.TABLE,
    as_json: AsJson = False,
) -> None:
    """List marks per image, by unit and day."""
    from node.audit.drift import UnitDay, marks_per_day
    from node.audit.period import Period

    with open_node(config)[1].read() as connection:
        days = marks_per_day(connection, Period.parse(since, until))
    _print(UnitDay, days, "day unit images marks marks_per_image", Format.JSON if as_json else form)


@app.command()
def rerun(
    keys: Key = None,
    study: StudyNumber = None,
    image: Annotated[
        int | None, typer.Option(parser=row_number, metavar="N", help="An image's number.")
    ] = None,
    models: Annotated[Path | None, typer.Option(metavar="DIR", help="The models of that time.")] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Analyze a stored image, or a study's, again and compare. Sends nothing. Exits 1 on a difference."""
    from node.audit import export
    from node.operate.rerun import rerun_image
    from node.state.store.opening import open_store

    settings, database = open_node(config)
    all_same = True
    for number in [image] if image else find_mammograms(database, keys, study):
        found = rerun_image(
            settings, database, open_store(settings), number, actor=shell_actor(), models_dir=models
        )
        all_same &= found.same
        lines = [f"Image {number}: the result is {found.verdict}.", *found.differences, *found.changes]
        print(export.as_json(found) if as_json else "\n  ".join(map(printable, lines)))
    raise typer.Exit(0 if all_same else 1)


def _search(
    config: Path | None, kind: Any, since: str, until: str, form: Format, last: int | None, **asked: Any
) -> Iterable[Any]:
    from node.audit.access_log import stream_search
    from node.audit.criteria import Criteria
    from node.audit.period import Period

    criteria = Criteria(period=Period.parse(since, until), **asked)
    is_export = form is not Format.TABLE
    most = last or (None if is_export else _TABLE_ROWS + 1)  # one more shows that the table is cut
    return stream_search(open_node(config)[1], shell_actor(), kind, criteria, most=most, is_export=is_export)


def _print_newest(kind: type, rows: Iterable[Any], columns: str, form: Format, last: int | None) -> None:
    is_cut = not last and form is Format.TABLE
    remaining = iter(rows)
    _print(kind, islice(remaining, _TABLE_ROWS if is_cut else last), columns, form)
    if is_cut and next(remaining, None):
        print(f"These are the newest {_TABLE_ROWS}; --last N shows more, and --format csv or json all.")


def _print(kind: type, rows: Iterable[Any], columns: str, form: Format) -> None:
    from node.audit.export import as_csv, as_json_lines

    if form is Format.TABLE:
        print_table(rows, columns)
    else:
        pieces = as_csv(kind, rows) if form is Format.CSV else as_json_lines(rows)
        sys.stdout.buffer.writelines(piece.encode(errors="replace") for piece in pieces)
