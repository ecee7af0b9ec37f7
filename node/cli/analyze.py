"""`mammonode analyze`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from node.cli.shared import (
    Format,
    ImageKinds,
    Models,
    Point,
    Spacing,
    Threshold,
    checked_spacing,
    chosen_image_kinds,
    chosen_names,
    chosen_point,
)
from node.records import DEFAULT_IMAGE_KINDS, DEFAULT_KINDS, AnalysisOptions, ResultKind, Status
from node.terminal.text import printable
from pipeline.names import DEFAULT_METHOD, MethodName

if TYPE_CHECKING:
    from node.batch.analyze.records import FileResult, Task
    from node.batch.analyze.studies import StudyFile

DEFAULT_TIMEOUT_SECONDS = 300
MAX_DEFAULT_WORKERS = 8  # each may need most of a gigabyte


class View(StrEnum):
    CC = "CC"
    MLO = "MLO"


def analyze(
    paths: Annotated[
        list[Path],
        typer.Argument(
            exists=True,
            readable=False,
            metavar="PATH...",
            help="DICOM files, pictures, folders or a DICOMDIR.",
        ),
    ],
    method: Annotated[MethodName, typer.Option(help="The method to run.")] = DEFAULT_METHOD,
    spacing: Spacing = None,
    view: Annotated[
        View | None, typer.Option(case_sensitive=False, help="The view of images that state none.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A folder for the DICOM results and an overlay of each image."),
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="JSON has a line for each file, and CSV a row for each cluster.  [default: table]",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Processes; by default one for each core, up to 8.")
    ] = None,
    results: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KINDS",
            help=f"What --out gets, of {', '.join(ResultKind)}.  [default: {','.join(DEFAULT_KINDS)}]",
        ),
    ] = None,
    stages: Annotated[
        bool, typer.Option("--stages", help="Put a picture of each step of the method in --out.")
    ] = False,
    operating_point: Point = None,
    threshold: Threshold = None,
    models: Models = None,
    image_kinds: ImageKinds = None,
    for_processing: Annotated[
        bool, typer.Option("--for-processing", help="Add For Processing to the kinds.")
    ] = False,
    other_classes: Annotated[
        bool,
        typer.Option("--other-classes", help="Add CR, DX and Secondary Capture to the kinds."),
    ] = False,
    timeout: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=86400,
            metavar="SECONDS",
            help=f"Give up on a file after this long.  [default: {DEFAULT_TIMEOUT_SECONDS}]",
        ),
    ] = None,
) -> None:
    """Analyze files as the node would, with no database or network.

    The exit status is 1 if any file failed, and 2 for a wrong call.
    """
    if as_json and form not in (None, Format.JSON):
        raise typer.BadParameter(f"give it or --format {form}, not both", param_hint="--json")
    if (stages or results) and not out:
        raise typer.BadParameter("--results and --stages need a folder to write in", param_hint="--out")
    options = AnalysisOptions(
        method=method,
        operating_point=chosen_point(operating_point, threshold),
        models_dir=models,
        spacing_mm=checked_spacing(spacing),
        view=view and str(view),
        image_kinds=chosen_image_kinds(image_kinds, DEFAULT_IMAGE_KINDS),
        for_processing=for_processing,
        other_classes=other_classes or None,
        kinds=chosen_names(results or list(DEFAULT_KINDS), ResultKind, "--results") if out else frozenset(),
    )
    from node.batch.analyze.inputs import find_inputs
    from node.batch.analyze.outputs import make_folder
    from node.batch.analyze.records import Task
    from node.batch.analyze.run import run_here, run_in_workers
    from node.batch.analyze.studies import in_studies
    from node.terminal.progress import track

    inputs, task = find_inputs(paths, out), Task(options=options, out=out, stages=stages)
    if out:
        make_folder(out)
    running: Iterable[FileResult]
    if len(inputs) == 1 and not (workers or timeout):  # nothing else to protect, so spare it a process
        running = (run_here(file, task) for file in inputs)
    else:
        count = workers or min(os.cpu_count() or 1, MAX_DEFAULT_WORKERS)
        running = run_in_workers(inputs, task, count, timeout or DEFAULT_TIMEOUT_SECONDS)
    files = in_studies(inputs, track(running, "Files", len(inputs)))
    counts = _present(files, task, Format.JSON if as_json else form or Format.TABLE)
    raise typer.Exit(1 if counts[Status.FAILED] else 0)


def _present(files: "Iterable[StudyFile]", task: "Task", form: Format) -> Counter[Status]:
    from node.cli import print_analysis

    counts: Counter[Status] = Counter()
    stdout = sys.stdout  # a progress bar on a terminal takes over `sys.stdout`

    def settled() -> "Iterator[StudyFile]":
        for file in files:
            counts[file.result.outcome.status] += 1
            if file.conflict:
                path = printable(file.result.file.path)
                print(f"{path} is reported apart. {file.conflict}.", file=sys.stderr)
            if task.out and file.study and file.is_first:
                file.study.write_reports(task.out, task.options.kinds)
            yield file

    if form is Format.CSV:
        stdout.buffer.writelines(print_analysis.as_csv(settled(), task.options.method))
    elif form is Format.JSON:
        for file in settled():
            print(print_analysis.as_json(file, task.options.method), file=stdout, flush=True)
    else:
        print(print_analysis.as_text(settled()))
    if task.out:
        print(f"Results are in {printable(task.out)}", file=sys.stderr)
    return counts
