"""`mammonode jobs`"""

import json
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from node.cli.print_records import MEASURED_ROWS, as_cell
from node.cli.shared import Config, open_node
from node.records import Status
from node.terminal.tables import plain_table
from node.terminal.text import printable

if TYPE_CHECKING:
    from node.audit.listing import ListedJob

_TABLE_ROWS = 50
_TITLES = (
    "Image",
    "Study",
    "Received (UTC)",
    "Sender",
    "Accession",
    "View",
    "Status",
    "Marks",
    "Study score",
    "Reason",
)
_NUMBERS = [_TITLES.index(title) for title in ("Image", "Study", "Marks", "Study score")]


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
    from node.audit.attention import count_to_remove, held_studies
    from node.audit.listing import job_rows, waiting_deliveries

    settings, database = open_node(config)
    with database.read() as connection:
        rows = job_rows(
            connection, status=status, accession=accession, last=last or (None if as_json else _TABLE_ROWS)
        )
        if as_json:
            for row in rows:
                print(json.dumps(vars(row), default=lambda time: time.isoformat()))
            return
        count = _print_table(rows)
        if count == _TABLE_ROWS and not last:
            print(f"These are the newest {count}; --last N shows more, and --json all.")
        for each in waiting_deliveries(connection):
            cause = f" ({each.cause})" if each.cause else ""
            state = "lost by this node" if each.is_file_lost else each.status
            print(printable(f"To {each.destination}: {each.count} {state}{cause}"))
        for study in held_studies(connection):
            print(
                f"HELD: study {study.id} names more than one patient, and nothing goes out for it. "
                f"Settle it with `mammonode correct --study {study.id}`."
            )
        if left := count_to_remove(connection, settings):
            print(f"Recalled results to remove by hand: {left}. `mammonode recalls` lists them.")


def _print_table(jobs: "Iterator[ListedJob]") -> int:
    """Returns how many there were."""
    if (first := next(jobs, None)) is None:
        print("No such image has been received.")
        return 0
    rows = map(_cells, chain([first], jobs))
    lines = plain_table(_TITLES, rows, right_aligned=_NUMBERS, measured_rows=MEASURED_ROWS)
    print(next(lines))
    count = 0
    for line in lines:
        print(line)
        count += 1
    return count


def _cells(job: "ListedJob") -> list[str]:
    from node.audit.wording import not_searched

    where = (job.image_id, job.study_id, job.received_at, job.sender, job.accession_number)
    remarks = {
        "in part": job.unsearched_share is not None,
        "replaced": job.is_replaced and job.status is Status.FAILED,
        "no mammogram": not job.is_mammogram and job.status is Status.SKIPPED,
        "HELD": job.held,
    }
    status = ", ".join([job.status, *(remark for remark, holds in remarks.items() if holds)])
    score = None if job.study_score is None else f"{job.study_score:.2f}"
    reason = job.reason if job.unsearched_share is None or job.reason else not_searched(job.unsearched_share)
    return [as_cell(value) for value in (*where, job.side + job.view, status, job.marks, score, reason)]
