"""Reads a site's labels: JSON lines, a CSV file, COCO or a folder of masks. See docs/labels.md."""

import codecs
import json
import os
from collections.abc import Sequence
from pathlib import Path

from node.batch.evaluate.labels.coco import read_coco
from node.batch.evaluate.labels.collector import LabelCollector, LabelOptions
from node.batch.evaluate.labels.folder import read_mask_folder
from node.batch.evaluate.labels.lines import parse_json, read_entry, read_lines
from node.batch.evaluate.labels.names import keyword, plain_name
from node.batch.evaluate.labels.records import (
    CropKind,
    LabelledCrop,
    LabelledFile,
    LabelledImage,
    Labels,
    LabelsError,
)
from node.batch.evaluate.labels.table import read_table

__all__ = [
    "CropKind",
    "LabelOptions",
    "LabelledCrop",
    "LabelledFile",
    "LabelledImage",
    "Labels",
    "LabelsError",
    "images_in_split",
    "read_all",
    "read_entries",
    "read_labels",
]

MAX_LABELS_BYTES = 1 << 30
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def read_labels(path: Path, split: str | None = None) -> list[LabelledImage]:
    """The whole images of one split, or of all."""
    return images_in_split(path, read_entries(path), split)


def read_entries(path: Path) -> list[LabelledFile]:
    """Every image and crop."""
    return [entry for _, entry in read_all(path, LabelOptions()).entries]


def images_in_split(path: Path, entries: Sequence[LabelledFile], split: str | None) -> list[LabelledImage]:
    if not (images := Labels.of(entries).images):
        raise LabelsError(f"{path} lists no image" + ("; crops serve training alone" if entries else ""))
    wanted = split and plain_name(split)
    if not (chosen := [image for image in images if wanted in (None, image.split)]):
        splits = sorted({image.split for image in images if image.split})
        raise LabelsError(f"{path} lists no image in the split {split!r}; it has {splits}")
    return chosen


def read_all(path: Path, options: LabelOptions) -> LabelCollector:
    """A fault anywhere is refused, whichever split it is in."""
    collector = LabelCollector(path, options)
    with collector.at("as a whole"):
        if path.is_dir():
            read_mask_folder(collector)
        elif (text := _text_of(path, options.encoding)).strip():
            _read_text(text, collector)
    collector.refuse_faults()
    _note_conflicts(collector)
    collector.refuse_faults()
    return collector


def _text_of(path: Path, encoding: str) -> str:
    if path.suffix.lower() in _WORKBOOKS:
        raise LabelsError(f"{path} is a workbook; save its sheet as CSV UTF-8")
    try:
        if path.stat().st_size > MAX_LABELS_BYTES:
            raise LabelsError(f"{path} is larger than {MAX_LABELS_BYTES >> 30} GB")
        return path.read_text(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise LabelsError(f"Cannot read {path}: {error.strerror}") from error
    except LookupError:
        raise LabelsError(f"{encoding!r} is no encoding; try cp1252 or utf-16") from None
    except UnicodeError as error:
        raise LabelsError(
            f"{path} is not {codecs.lookup(encoding).name.upper()} text. Save it as UTF-8, or give --encoding: "
            "cp1252 for a western Excel's plain CSV, and utf-16 for its Unicode Text"
        ) from error


def _read_text(text: str, collector: LabelCollector) -> None:
    suffix, start = collector.path.suffix.lower(), text.lstrip()[0]
    is_json = start == "{" or "json" in suffix or (start == "[" and suffix not in (".csv", ".tsv"))
    whole = _document(text) if is_json else None
    if not is_json:
        read_table(text, collector)
    elif isinstance(whole, dict) and "file" not in whole and whole.keys() & {"images", "annotations"}:
        read_coco(whole, collector)
    elif isinstance(whole, list):
        for number, fields in enumerate(whole, 1):
            with collector.at(place := f"entry {number}"):
                read_entry(fields, place, collector)
    else:
        read_lines(text, collector)


def _document(text: str) -> object:
    """None for JSON lines, whose faults are found line by line."""
    try:
        return parse_json(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data" and ('"file_name"' in text or text.lstrip()[0] == "["):
            place = f"line {error.lineno}, column {error.colno}"
            raise ValueError(f"not whole JSON ({error.msg} at {place})") from error
        return None


def _note_conflicts(collector: LabelCollector) -> None:
    first_of_file: dict[str, str] = {}
    first_of_patient: dict[tuple[str, str], tuple[str, str | None]] = {}
    spellings: dict[str, str] = {}
    for place, entry in collector.entries:
        with collector.at(place):
            if (earlier := first_of_file.setdefault(os.path.normpath(entry.path), place)) != place:
                raise ValueError(f"the same file as {earlier}")
            if entry.split and spellings.setdefault(keyword(entry.split), entry.split) != entry.split:
                raise ValueError(
                    f"the split {entry.split!r} is elsewhere written {spellings[keyword(entry.split)]!r}"
                )
            earlier, split = first_of_patient.setdefault(entry.patient_key, (place, entry.split))
            if split != entry.split:
                raise ValueError(f"the same patient as {earlier}, in another split")
