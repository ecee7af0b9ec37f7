"""Records as CSV or JSON lines, a piece at a time."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic_core import to_json

_ROWS_A_PIECE = 500
# A cell can also start after a semicolon, a tab or a line break, depending on how a spreadsheet splits.
_FORMULA_START = re.compile('(^|[;\t\r\n])(?=[\\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')
_PLAIN = re.compile(r"[0-9A-Za-z][0-9A-Za-z .:_-]*").fullmatch  # most cells, which it spares the rest
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def as_json_lines(records: Iterable[Any]) -> Iterator[str]:
    for piece in _pieces(records):
        yield "".join(f"{as_json(record)}\n" for record in piece)


def as_json(record: Any) -> str:
    """In ASCII, so that no value can steer a terminal."""
    return to_json(record, ensure_ascii=True).decode()


def as_csv(kind: type, records: Iterable[Any]) -> Iterator[str]:
    names = [each.name for each in fields(kind)]
    yield "\ufeff" + ",".join(names) + "\r\n"  # Excel takes the mark for a sign of UTF-8
    for piece in _pieces(records):
        text = io.StringIO()
        csv.writer(text).writerows([_cell(getattr(record, name)) for name in names] for record in piece)
        yield text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        value = json.dumps(value)
    if isinstance(value, str):
        return value if _PLAIN(value) else _FORMULA_START.sub(r"\1'", _CONTROLS.sub(" ", value))
    return value.isoformat() if isinstance(value, datetime) else value


def _pieces(records: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(records)
    while piece := list(islice(remaining, _ROWS_A_PIECE)):
        yield piece
