"""Analyzes one file, and writes what belongs to it alone."""

import io
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from node.analysis.files import read_file
from node.analysis.identity import identify
from node.analysis.image import Examination, examine
from node.analysis.mammogram import SkippedError
from node.analysis.outcome import Outcome
from node.analysis.results.overlay import draw_overlay
from node.batch.analyze.inputs import Input
from node.batch.analyze.outputs import write_output
from node.batch.analyze.records import FileResult, Task
from node.dicom.header import NotDicomError, UnreadableError, salvage_header
from node.records import Status


def analyze_file(file: Input, task: Task) -> FileResult:
    try:
        data, options, is_picture = read_file(file.path, task.options)
        identity = identify(salvage_header(io.BytesIO(data)))
    except NotDicomError:
        status = Status.FAILED if file.must_be_image else Status.SKIPPED
        reason = "Not a DICOM, PNG, PGM, TIFF or JPEG file"
        return FileResult(file=file, outcome=Outcome(status=status, reason=reason))
    except (SkippedError, UnreadableError) as error:
        status = Status.SKIPPED if isinstance(error, SkippedError) else Status.FAILED
        return FileResult(file=file, outcome=Outcome(status=status, reason=str(error)))
    stages: list[tuple[str, bytes]] = []
    show_stage = (
        (lambda name, picture: stages.append((name.replace(" ", "-"), _png(_grey(picture)))))
        if task.stages
        else None
    )
    examination = examine(data, options, show_stage)
    outputs: list[Path] = []
    if task.out:
        files = [*_result_files(examination), *([("image.dcm", data)] if is_picture else [])]
        files += [(f"stages/{number:02}-{name}.png", png) for number, (name, png) in enumerate(stages, 1)]
        outputs = [write_output(task.out / f"{file.name}.{ending}", content) for ending, content in files]
    return FileResult(
        file=file, outcome=examination.analysis.outcome, identity=identity, outputs=tuple(outputs)
    )


def _result_files(examination: Examination) -> Iterator[tuple[str, bytes]]:
    findings = examination.analysis.outcome.findings
    if examination.mammogram and findings:
        overlay = draw_overlay(examination.mammogram, findings, examination.analysis.outcome.notes)
        yield "overlay.png", _png(cv2.cvtColor(overlay, cv2.COLOR_RGB2BGR, overlay))
    for result in examination.analysis.results:
        yield f"{result.kind}.dcm", result.data


def _grey(stage: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(stage.astype(np.float32), posinf=0, neginf=0)
    return cv2.normalize(values, values, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def _png(picture: np.ndarray) -> bytes:
    return cv2.imencode(".png", picture)[1].tobytes()
