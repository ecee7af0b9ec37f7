"""A CSV file with a row for each lesion, as spreadsheets and annotation tools save it."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from node.batch.evaluate.labels.collector import ABOUT_AN_IMAGE, LabelCollector
from node.batch.evaluate.labels.lines import misspelling
from node.batch.evaluate.labels.names import keyword, plain_name
from node.batch.evaluate.labels.shapes import FORMS, FORMS_IN_WORDS, form_among, outline_from

_SEPARATORS = ",;\t|"
_MOST_LINES_ABOVE = 50  # titles and export details
_COORDINATES = frozenset(name for form in FORMS for name in form)
_OTHER_TITLES = {
    "file": "filename filepath path image imagename imagefile imagefilename imagepath imagefilepath",
    "patient": "patientid",
    "spacing_mm": "spacing pixelspacing pixelspacingmm pixelsize pixelsizemm",
    "view": "viewposition",
    "side": "laterality imagelaterality breast",
    "finding": "findings findingtype findingcategory findingcategories lesiontype type category label class",
    "mask": "masks maskfile maskfilename maskpath maskfilepath",
    "width": "w",
    "height": "h",
    "radius": "r",
    "centerx": "centrex xcenter xcentre cx",
    "centery": "centrey ycenter ycentre cy",
}
_COLUMNS = {keyword(name): name for name in (*_OTHER_TITLES, *ABOUT_AN_IMAGE, *_COORDINATES)} | {
    title: name for name, titles in _OTHER_TITLES.items() for title in titles.split()
}
_BLANKS = frozenset({"", "-", "\u2013", "\u2014", "n/a", "na", "nan", "null"})
_TOTALS = frozenset({"total", "totals", "sum"})
_CALCIFICATIONS = {"no": "none", "absent": "none", "false": "none", "yes": "present", "true": "present"}
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE][-+]?\d{1,2})?").fullmatch
_GROUPED = re.compile(r"(-?\d{1,3})([,.' \u2019])(\d{3})(?:(?!\2)[,.](\d+))?").fullmatch
_ROUNDED_CODE = re.compile(r"\d([.,]\d+)?E\+\d\d").fullmatch


def read_table(text: str, collector: LabelCollector) -> None:
    lines = io.StringIO(text)
    separator, above = _find_header(list(islice(lines, _MOST_LINES_ABOVE)))
    lines.seek(0)
    rows = _rows(islice(lines, above, None), separator, above)
    place, titles = next(rows)
    with collector.at(place):
        columns, form = _columns(titles)
    collector.refuse_faults()
    width = max(index for index, title in enumerate(titles, 1) if title.strip())
    for place, row in rows:
        with collector.at(place):
            if any(cell.strip() for cell in row[len(titles) :]):
                raise ValueError(f"it has more cells than the {width} titles; quote those with {separator!r}")
            if not any(map(str.strip, row)) or row == titles:
                continue
            cells = {name: plain_name(row[at]) for name, at in columns.items() if at < len(row)}
            if not cells.get("file"):
                raise ValueError(
                    "its file is empty; give the path in each lesion's row, and delete other rows"
                )
            file = cells["file"] = row[columns["file"]].strip()  # as on the disk, perhaps
            if (len(row) < width or keyword(file) in _TOTALS) and not os.path.lexists(
                collector.images.find(file)
            ):
                raise ValueError("it names no image, and looks like a total or a remark; delete it")
            _read_row(cells, form, separator, place, collector)
    collector.finish_drafts()


def _find_header(lines: Sequence[str]) -> tuple[str, int]:
    """The separator and the line that give the most titles that we know."""
    best = (0, ",", 0)
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            names = {_column_of(title) for title in line[:10_000].split(separator)} - {None}
            if "file" in names and len(names) > best[0]:
                best = (len(names), separator, number)
    if not best[0]:
        raise ValueError("no row of titles has a column `file`, with each image's path")
    return best[1:]


def _rows(lines: Iterator[str], separator: str, above: int) -> Iterator[tuple[str, list[str]]]:
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), above + 1
    try:
        for row in reader:
            yield f"line {start}", row
            start = above + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {start} is not CSV, or a quotation mark is not closed ({error})") from error


def _column_of(title: str) -> str | None:
    key = keyword(title)
    bare = re.sub("^(b?box|roi)|(px|pixels?)$", "", key)
    return _COLUMNS.get(key) or (_COLUMNS[bare] if _COLUMNS.get(bare) in _COORDINATES else None)


def _columns(titles: Sequence[str]) -> tuple[dict[str, int], tuple[str, ...]]:
    """Where each column is, and which of them give a lesion's place."""
    columns: dict[str, int] = {}
    for index, title in enumerate(titles):
        if (name := _column_of(title)) and columns.setdefault(name, index) != index:
            raise ValueError(f"{titles[columns[name]]!r} and {title!r} both give the {name}; rename one")
    if "file" not in columns:
        raise ValueError("there is no column `file`, with each image's path")
    others = frozenset(keyword(title) for title in titles if not _column_of(title))
    wanted = frozenset({*ABOUT_AN_IMAGE, "finding", "mask"} - columns.keys())
    if slip := misspelling(others, wanted):
        raise ValueError(f"{slip[0]!r} is not a column; is {slip[1]!r} meant?")
    form = form_among(columns) or ()
    has_part = (columns.keys() & _COORDINATES) - {"width", "height"} or others & {"box", "bbox", "xmm"}
    has_labels = columns.keys() & {"calcifications", "birads", "finding"}
    if not (form or "mask" in columns) and (has_part or not has_labels):
        raise ValueError(f"a lesion's place needs the columns {FORMS_IN_WORDS}, in pixels, or a column mask")
    return columns, form


def _read_row(
    cells: dict[str, str], form: Sequence[str], separator: str, place: str, collector: LabelCollector
) -> None:
    given = {
        name: cell
        for name, cell in cells.items()
        if cell and (name in ("patient", "set", "split") or cell.lower() not in _BLANKS)
    }
    draft = collector.draft(place, given.get("file"))
    draft.state({name: _value(name, given[name], separator) for name in ABOUT_AN_IMAGE if name in given})
    numbers = {name: _number(name, given[name], separator) for name in form if name in given}
    if numbers and (missing := [name for name in form if name not in numbers]):
        raise ValueError(f"{missing[0]} is empty, though {next(iter(numbers))} is not")
    finding = given.get("finding", "")
    if "mask" in given:
        collector.add_finding(draft, finding, collector.beside.find(given["mask"]))
    else:
        collector.add_finding(draft, finding, outline_from(numbers) if numbers else None)


def _value(name: str, cell: str, separator: str) -> Any:
    if name == "spacing_mm":
        return _number(name, cell, separator)
    if name == "birads":
        return keyword(re.sub(r"(?<=\d)[.,]0+$", "", cell)).removeprefix("birads")
    if name == "calcifications":
        return _CALCIFICATIONS.get(keyword(cell), keyword(cell))
    if name == "patient" and _ROUNDED_CODE(cell):
        raise ValueError("the spreadsheet has rounded the patient's code; format the column as text")
    return cell.upper() if name in ("view", "side") else cell


def _number(name: str, cell: str, separator: str) -> float:
    text = cell.lower().removesuffix("mm" if name == "spacing_mm" else "px").strip()
    if grouped := _GROUPED(text):
        thousands, mark, rest, fraction = grouped.groups()
        if fraction or mark not in ",.":
            text = f"{thousands}{rest}.{fraction or 0}"
        # No image has 10,000 pixels a side, and where commas part the cells, a point is a decimal one.
        elif 0 < int(thousands) < 10 and (mark, separator) != (".", ","):
            raise ValueError(
                f"{name}: {cell!r} may mean {thousands}{rest} or {thousands} and a fraction; save "
                "numbers without thousands separators, and with two decimals at most"
            )
    if not _PLAIN_NUMBER(text := text.replace(",", ".")):
        unit = "mm" if name == "spacing_mm" else "pixels"
        raise ValueError(f"{name}: {cell[:20]!r} is not a number of {unit}")
    return float(text)
