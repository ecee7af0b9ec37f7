"""`mammonode evaluate`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from node.cli.shared import Models, Point
from node.records import AnalysisOptions
from node.terminal.text import printable
from pipeline.names import DEFAULT_METHOD, DEFAULT_OPERATING_POINT, MethodName


def evaluate(
    labels: Annotated[Path, typer.Argument(help="A labels file: one JSON object for each image.")],
    split: Annotated[str | None, typer.Option(help="Score only the images of this split.")] = None,
    method: Annotated[MethodName, typer.Option(help="The method to score.")] = DEFAULT_METHOD,
    operating_point: Point = DEFAULT_OPERATING_POINT,
    models: Models = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the tables, the JSON, a plot and a gallery of mistakes.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes; by default one for each core.")
    ] = None,
) -> None:
    """Score a method on labelled images: FROC, benign marks, single specks and Dice.

    An image that cannot be analyzed counts as missed, and makes the exit status 1.
    """
    from node.batch.analyze.outputs import make_folder
    from node.batch.evaluate import summary
    from node.batch.evaluate.cases import run_cases
    from node.batch.evaluate.labels import read_labels
    from node.terminal.progress import track
    from pipeline.methods import load_method

    images = read_labels(labels, split)
    loaded = load_method(method, operating_point, models)
    if out:
        make_folder(out)
    options = AnalysisOptions(method=method, operating_point=operating_point, models_dir=models)
    running = run_cases(images, options, workers=workers or os.cpu_count() or 1, gallery=out is not None)
    report = summary.make_report(list(track(running, "Images", len(images))), loaded, split)
    failed = [case for case in report.cases if case.failure is not None]
    for case in failed:
        print(printable(f"Counted as missed: {case.image.file}: {case.failure}"), file=sys.stderr)
    print(summary.as_json(report) if as_json else summary.as_tables(report))
    if out:
        from node.batch.evaluate.gallery import write_gallery
        from node.batch.evaluate.plot import plot_froc

        (out / "figures.md").write_text(summary.as_tables(report) + "\n", "utf-8")
        (out / "figures.json").write_text(summary.as_json(report) + "\n", "utf-8")
        plot_froc(report.sections, method, out / "froc.png")
        write_gallery((tile for case in report.cases for tile in case.tiles), out)
    raise typer.Exit(1 if failed else 0)
