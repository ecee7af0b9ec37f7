"""`mammonode evaluate`."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from node.cli.shared import (
    ImageKinds,
    Models,
    Point,
    Spacing,
    Threshold,
    checked_spacing,
    chosen_image_kinds,
    chosen_point,
)
from node.records import DEFAULT_IMAGE_KINDS, AnalysisOptions, ImageKind
from node.terminal.text import printable
from pipeline.names import DEFAULT_METHOD, MethodName

# Whoever labels a Secondary Capture means it to be scored.
SCORED_KINDS = DEFAULT_IMAGE_KINDS | {ImageKind.SECONDARY_CAPTURE}


class Unlabelled(StrEnum):
    CLEAR = "clear"
    BENIGN = "benign"


def evaluate(
    labels: Annotated[Path, typer.Argument(help="A CSV, COCO or JSON lines file, or a folder of masks.")],
    images: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            file_okay=False,
            metavar="DIR",
            help="The images' folder. Those in it that the labels do not list are taken in as unlabelled.",
        ),
    ] = None,
    unlabelled: Annotated[
        Unlabelled | None,
        typer.Option(
            case_sensitive=False,
            help="Take images without labels as free of calcifications, or as read normal or benign.",
        ),
    ] = None,
    category: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="What the labels call a cluster; give it once for each name."),
    ] = None,
    spacing: Spacing = None,
    encoding: Annotated[
        str, typer.Option(metavar="NAME", help="Of the labels file, such as cp1252 or utf-16.")
    ] = "utf-8",
    split: Annotated[str | None, typer.Option(help="Score only the images of this split.")] = None,
    method: Annotated[MethodName, typer.Option(help="The method to score.")] = DEFAULT_METHOD,
    operating_point: Point = None,
    threshold: Threshold = None,
    models: Models = None,
    image_kinds: ImageKinds = None,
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
    options = AnalysisOptions(
        method=method,
        operating_point=chosen_point(operating_point, threshold),
        models_dir=models,
        image_kinds=chosen_image_kinds(image_kinds, SCORED_KINDS),
    )
    from node.batch.analyze.outputs import make_folder
    from node.batch.evaluate import summary
    from node.batch.evaluate.cases import run_cases
    from node.batch.evaluate.labels import LabelOptions
    from node.batch.evaluate.selection import select_images
    from node.terminal.progress import track
    from pipeline.methods import load_method

    label_options = LabelOptions(
        images=images,
        spacing_mm=checked_spacing(spacing),
        categories=tuple(category or ()),
        encoding=encoding,
    )
    chosen = select_images(labels, label_options, split=split, unlabelled=unlabelled, out=out)
    loaded = load_method(method, options.operating_point, models)
    if out:
        make_folder(out)
    for note in chosen.notes:  # now, and not only after hours of analysis
        print(printable(note), file=sys.stderr)
    running = run_cases(
        chosen.images, options, workers=workers or os.cpu_count() or 1, gallery=out is not None
    )
    cases = list(track(running, "Images", len(chosen.images)))
    report = summary.make_report(cases, loaded, split, chosen.notes)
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
