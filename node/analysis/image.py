"""Analyzes one image and writes its own result objects. A bad image is an outcome, never an exception."""

import logging
import traceback
from dataclasses import dataclass
from typing import Any

from models.loader import ModelError
from node import VERSION
from node.analysis.mammogram import SkippedError, orientation_notes, read_dicom, spacing_for
from node.analysis.outcome import Analysis, Outcome
from node.analysis.results.image import write_image_results
from node.dicom.pixels import DicomFile
from node.errors import NodeError
from node.records import AnalysisOptions, ReasonKind, ResultObject, Status
from pipeline.methods import load_method
from pipeline.records import Mammogram, NotAnalyzableError, ShowStage

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examination:
    analysis: Analysis
    mammogram: Mammogram | None = None  # if it was analyzed


def analyze_dicom(data: bytes | bytearray | memoryview, options: AnalysisOptions) -> Analysis:
    return examine(data, options).analysis


def examine(
    data: bytes | bytearray | memoryview, options: AnalysisOptions, show_stage: ShowStage | None = None
) -> Examination:
    """Raises only what is the machine's fault and not the image's: a missing model, or a lack of memory."""
    method = load_method(options.method, options.operating_point, options.models_dir)
    known: dict[str, Any] = {
        "software_version": VERSION,
        "method": str(method.name),
        "model_hash": method.model_hash,
        "operating_point": str(method.operating_point),
        "threshold": method.threshold,
        "thresholds": method.thresholds,
    }
    try:
        file = DicomFile.parse(data)
        known["pixel_sha256"] = file.pixel_sha256
        if spacing := spacing_for(file.header, options):
            known |= {"spacing_mm": spacing.mm, "spacing_source": spacing.source}
        prepared = read_dicom(file, options)
        findings = method(prepared.mammogram, show_stage)
        notes = prepared.notes + orientation_notes(file.header, findings.breast, file.shape)
        if findings.unsearched:
            notes = (findings.unsearched.sentence, *notes)
        outcome = Outcome(status=Status.ANALYZED, findings=findings, notes=notes, **known)
        return Examination(_with_results(outcome, options, file, prepared.mammogram), prepared.mammogram)
    except (ModelError, MemoryError):
        raise
    except (SkippedError, NotAnalyzableError) as error:
        status, kind, reason = Status.SKIPPED, ReasonKind.INELIGIBLE, str(error)
    except NodeError as error:
        status, kind, reason = Status.FAILED, ReasonKind.UNREADABLE, str(error)
    except Exception as error:
        status, kind = Status.FAILED, ReasonKind.INTERNAL_ERROR
        reason = _logged("The analysis stopped with an internal error", error)
    return Examination(Analysis(outcome=Outcome(status=status, reason=reason, reason_kind=kind, **known)))


def _with_results(
    outcome: Outcome, options: AnalysisOptions, file: DicomFile, mammogram: Mammogram
) -> Analysis:
    """A kind that cannot be written becomes a note. The findings and the other kinds stand."""
    results: list[ResultObject] = []
    notes = list(outcome.notes)
    for kind in sorted(options.kinds):
        try:
            results += write_image_results([kind], file.header, mammogram, outcome, replaces=options.replaces)
        except MemoryError:
            raise
        except Exception as error:
            notes.append(_logged(f"The {kind} result of this image could not be written", error))
    return Analysis(outcome=outcome.model_copy(update={"notes": tuple(notes)}), results=tuple(results))


def _logged(what: str, error: Exception) -> str:
    """A library's message may quote the header, so only the error's type and place are kept."""
    text = f"{what} ({type(error).__name__})"
    log.error("%s\n%s", text, "".join(traceback.format_tb(error.__traceback__)))
    return text
