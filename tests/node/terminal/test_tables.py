from itertools import count, islice

from node.terminal.tables import markdown_table, plain_table

ROWS = [("Found", "7"), ("A", "12345")]


def test_plain_columns():
    assert list(plain_table(("Name", "N"), ROWS)) == ["Name   N", "Found  7", "A      12345"]
    assert list(plain_table(("Name", "N"), ROWS, right_aligned=[1]))[1] == "Found      7"


def test_rows_stream_once_the_first_are_measured():
    endless = (("x" * number, "y") for number in count(1))
    lines = plain_table(("A", "B"), endless, measured_rows=2)
    assert list(islice(lines, 4)) == ["A   B", "x   y", "xx  y", "xxx  y"]


def test_markdown():
    assert markdown_table(("Name", "N"), ROWS) == [
        "| Name  |     N |",
        "| ----- | ----: |",
        "| Found |     7 |",
        "| A     | 12345 |",
    ]
