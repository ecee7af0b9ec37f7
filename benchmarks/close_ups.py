"""Spot and magnified views made of INbreast's whole ones: `python -m benchmarks.close_ups`."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.studies import data_folder
from node.analysis.files import read_mammogram
from pipeline.methods import load_method
from pipeline.names import DEFAULT_METHOD
from pipeline.outlines import fill_outline
from pipeline.polarity import is_inverted
from pipeline.records import Mammogram, NotAnalyzableError
from tests.support.close_ups import SURROUNDS, WHITE, close_up

CLEAR_IMAGES = 24
STYLES = [
    {"paddle": paddle, "surround": surround}
    for paddle, surround in itertools.product([None, "round", "square"], [None, *SURROUNDS])
]


def inbreast() -> Iterator[dict[str, Any]]:
    rows = map(json.loads, (data_folder() / "labels.jsonl").read_text().splitlines())
    return (row for row in rows if row["set"] == "inbreast")


def read(row: dict[str, Any]) -> Mammogram:
    return read_mammogram(data_folder() / row["file"], spacing_mm=row["spacing_mm"], view=row["view"])


def main() -> None:
    method, styles = load_method(DEFAULT_METHOD), itertools.cycle(STYLES)
    changes, lost = [], 0
    for row in (each for each in inbreast() if each.get("clusters")):
        whole = read(row)
        for cluster in method(whole).marks[:1]:
            made = close_up(whole, cluster.center, factor=1.8, **next(styles))
            x, y = made.place(cluster.center).round().astype(int)
            shape = made.mammogram.pixels.shape
            hits = [each for each in method(made.mammogram).marks if fill_outline(each.outline, shape)[y, x]]
            changes += [abs(each.extent_mm / cluster.extent_mm - 1) for each in hits[:1]]
            lost += not hits
    print(f"Enlarged 1.8 times, {len(changes)} of {len(changes) + lost} clusters keep their mark.")
    print("Their extents change by", ", ".join(f"{change:.0%}" for change in sorted(changes)))

    clear = [row for row in inbreast() if row["calcifications"] == "none" and row["split"] == "test"]
    counts = dict.fromkeys(("refused", "marked", "not fully searched", "inverted", "known as negatives"), 0)
    for number, row in enumerate(clear[:CLEAR_IMAGES]):
        whole = read(row)
        middle = np.argwhere(whole.pixels[::8, ::8]).mean(axis=0)[::-1] * 8
        view = close_up(whole, middle, factor=1.8 if number < len(STYLES) else 1, **next(styles)).mammogram
        counts["inverted"] += is_inverted(view.pixels, partial=True)
        counts["known as negatives"] += is_inverted(WHITE - view.pixels, partial=True)
        try:
            findings = method(view)
        except NotAnalyzableError:
            counts["refused"] += 1
        else:
            counts["marked"] += bool(findings.marks)
            counts["not fully searched"] += bool(findings.unsearched)
    print(
        f"Of {CLEAR_IMAGES} without calcifications:", ", ".join(f"{n} {name}" for name, n in counts.items())
    )


if __name__ == "__main__":
    main()
