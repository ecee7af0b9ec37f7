"""`mammonode jobs`"""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from node.cli.shared import Config, open_node
from node.records import Status
from node.terminal.text import printable

_TABLE_ROWS = 50
_LINE = "{:>7} {:>6}  {:19}  {:16} {:16} {:5} {:8} {:>5}  {}"


def jobs(
    config: Config = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line for every image.")] = False,
    status: Annotated[
        Status | None, typer.Option(case_sensitive=False, help="Only jobs in this state.")
    ] = None,
    accession: Annotated[str | None, typer.Option(help="Only this accession number.")] = None,
    last: Annotated[
        int | None, typer.Option(min=1, help=f"Only the newest; {_TABLE_ROWS} in a table.")
    ] = None,
) -> None:
    """List the received images and what became of each."""
    from node.audit.listing import job_rows, waiting_deliveries

    _, database = open_node(config)
    with database.read() as connection:
        rows = job_rows(
            connection, status=status, accession=accession, last=last or (None if as_json else _TABLE_ROWS)
        )
        if as_json:
            for row in rows:
                print(json.dumps(row, default=lambda time: time.isoformat()))
            return
        count = _print_table(rows)
        if count == _TABLE_ROWS and not last:
            print(f"These are the newest {count}; --last N shows more, and --json all.")
        for destination, state, waiting, answer in waiting_deliveries(connection):
            print(printable(f"To {destination}: {waiting} {state}" + (f" ({answer})" if answer else "")))


def _print_table(rows: Iterator[dict[str, Any]]) -> int:
    count = 0
    for count, row in enumerate(rows, 1):
        if count == 1:
            print(
                _LINE.format(
                    "Image",
                    "Study",
                    "Received (UTC)",
                    "Sender",
                    "Accession",
                    "View",
                    "Status",
                    "Marks",
                    "Reason",
                )
            )
        cells = [row["image_id"], row["study_id"], f"{row['received_at']:%Y-%m-%d %H:%M:%S}", row["sender"]]
        cells += [
            row["accession_number"],
            f"{row['side']}{row['view']}",
            row["status"],
            row["marks"],
            row["reason"],
        ]
        print(_LINE.format(*map(printable, cells)).rstrip())
    if not count:
        print("No such image has been received.")
    return count
