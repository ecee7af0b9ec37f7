"""`mammonode analyze`."""

import os
import sys
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from node.cli.shared import Models, Point
from node.records import DEFAULT_KINDS, AnalysisOptions, ResultKind, Status
from node.terminal.text import printable
from pipeline.names import DEFAULT_METHOD, DEFAULT_OPERATING_POINT, MethodName

if TYPE_CHECKING:
    from node.batch.analyze.records import FileResult, Task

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
    spacing: Annotated[
        float | None,
        typer.Option(metavar="MM", help="The pixel size of images that state none, such as pictures."),
    ] = None,
    view: Annotated[
        View | None, typer.Option(case_sensitive=False, help="The view of images that state none.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A folder for the DICOM results and an overlay of each image."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each file.")] = False,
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
    operating_point: Point = DEFAULT_OPERATING_POINT,
    models: Models = None,
    for_processing: Annotated[
        bool, typer.Option("--for-processing", help="Analyze For Processing images too.")
    ] = False,
    other_classes: Annotated[
        bool,
        typer.Option("--other-classes", help="Analyze mammograms stored as CR, DX or Secondary Capture too."),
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
    if spacing is not None and not 0.001 <= spacing <= 1000:
        raise typer.BadParameter("give the size of a pixel in mm, such as 0.07", param_hint="--spacing")
    if (stages or results) and not out:
        raise typer.BadParameter("--results and --stages need a folder to write in", param_hint="--out")
    options = AnalysisOptions(
        method=method,
        operating_point=operating_point,
        models_dir=models,
        spacing_mm=spacing,
        view=view and str(view),
        for_processing=for_processing,
        other_classes=other_classes or None,
        kinds=_kinds(results) if out else frozenset(),
    )
    from node.batch.analyze.inputs import find_inputs
    from node.batch.analyze.outputs import make_folder
    from node.batch.analyze.records import Task
    from node.batch.analyze.run import run_here, run_in_workers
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
    counts = _present(track(running, "Files", len(inputs)), task, as_json=as_json)
    raise typer.Exit(1 if counts[Status.FAILED] else 0)


def _kinds(results: list[str] | None) -> frozenset[ResultKind]:
    names = ",".join(results or DEFAULT_KINDS).lower().replace(",", " ").split()
    if unknown := set(names) - set(ResultKind):
        raise typer.BadParameter(
            f"{min(unknown)!r} is not one of {', '.join(ResultKind)}", param_hint="--results"
        )
    return frozenset(map(ResultKind, names))


def _present(results: "Iterable[FileResult]", task: "Task", *, as_json: bool) -> Counter[Status]:
    from node.batch.analyze.outputs import Studies
    from node.cli import print_analysis

    counts: Counter[Status] = Counter()
    rows, studies, stdout = [], Studies(), sys.stdout  # a progress bar on a terminal takes over `sys.stdout`
    for result in results:
        counts[result.outcome.status] += 1
        if as_json:
            print(print_analysis.as_json(result, task.options.method), file=stdout, flush=True)
        else:
            rows += print_analysis.as_rows(result)
        if task.out and (conflict := studies.add(result)):
            print(f"{printable(result.file.path)} is reported apart. {conflict}.", file=sys.stderr)
    if not as_json:
        print(print_analysis.as_table(rows, counts))
    if task.out:
        studies.write_reports(task.out, task.options.kinds)
        print(f"Results are in {printable(task.out)}", file=sys.stderr)
    return counts
