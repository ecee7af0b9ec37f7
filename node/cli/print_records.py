"""Records as a table for a terminal."""

from collections.abc import Iterable
from datetime import datetime
from itertools import chain
from typing import Any

from node.terminal.tables import plain_table
from node.terminal.text import printable

MEASURED_ROWS = 200
_TITLES = {
    "id": "No.",
    "study_id": "Study",
    "image_id": "Image",
    "at": "Time (UTC)",
    "received_at": "Received (UTC)",
    "created_at": "Created (UTC)",
    "accession_number": "Accession",
    "patient_id": "Patient ID",
    "unsearched_share": "Share not searched",
}


def print_table(records: Iterable[Any], columns: str, indent: str = "") -> None:
    """`columns` are attribute names."""
    names = columns.split()
    rows = ([as_cell(getattr(record, name)) for name in names] for record in records)
    if (first := next(rows, None)) is None:
        print(f"{indent}Nothing is on record.")
        return
    titles = [_TITLES.get(name, name.replace("_", " ").capitalize()) for name in names]
    for line in plain_table(titles, chain([first], rows), measured_rows=MEASURED_ROWS):
        print(indent + line)


def as_cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(as_cell, value))
    return f"{value:%Y-%m-%d %H:%M:%S}" if isinstance(value, datetime) else printable(value)
