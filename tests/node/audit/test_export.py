import csv
import io
import json
import re
from dataclasses import dataclass

from hypothesis import example, given
from hypothesis import strategies as st

from node.audit.export import as_csv, as_json_lines


@dataclass
class Record:
    first: str
    second: str
    number: int = -1


@given(st.text('=+-@;,"\t\r\n \0aé\uff1d', max_size=8))
@example("=cmd|' /C calc'!A0")
@example('a;"=1+1')
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_it(value):
    body = "".join(list(as_csv(Record, [Record(value, value, 1)]))[1:])
    for delimiter in ",;\t":
        for row in csv.reader(io.StringIO(body, newline=""), delimiter=delimiter):
            assert not any(re.match(r"\s*[-=+@\uff1d]", cell) for cell in row)


def test_ordinary_values_come_back_unchanged():
    text = "".join(as_csv(Record, [Record('Müller, "A-1"', "1.2.3")])).encode().decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(text))) == [
        ["first", "second", "number"],
        ['Müller, "A-1"', "1.2.3", "-1"],
    ]


def test_json_cannot_steer_a_terminal():
    (line,) = as_json_lines([Record("\x1b[2J\x9b", "é")])
    assert line.rstrip("\n").isprintable() and json.loads(line)["first"] == "\x1b[2J\x9b"


def test_records_are_taken_only_as_they_are_written():
    records = (Record("a", "b", number) for number in range(100_000))
    pieces = as_csv(Record, records)
    next(pieces), next(pieces)
    assert next(records).number < 1000
