"""Writes the results that are about one image."""

from collections.abc import Iterable

from pydicom import Dataset

from node.analysis.outcome import Outcome
from node.analysis.results.capture import capture
from node.analysis.results.document import finish
from node.analysis.results.presentation_state import presentation_state
from node.analysis.results.segmentation import segmentation
from node.analysis.results.source import Source, Study
from node.records import STUDY_KINDS, ResultKind, ResultObject
from pipeline.records import Mammogram


def write_image_results(
    kinds: Iterable[ResultKind],
    header: Dataset,
    mammogram: Mammogram,
    outcome: Outcome,
    *,
    replaces: bool = False,
) -> tuple[ResultObject, ...]:
    """Nothing for an image that was not analyzed: an empty mask would read as no findings."""
    source = Source(header, outcome)
    findings = source.findings
    if findings is None:
        return ()
    writers = {
        ResultKind.SEG: lambda: segmentation(source, findings, mammogram.spacing_mm, strict=False),
        ResultKind.SEG_STRICT: lambda: segmentation(source, findings, mammogram.spacing_mm, strict=True),
        ResultKind.GSPS: lambda: presentation_state(source, findings, mammogram.spacing_mm),
        ResultKind.CAPTURE: lambda: capture(source, findings, mammogram),
    }
    return tuple(
        finish(kind, Study([source]), writers[kind.in_sct](), replaces=replaces)
        for kind in sorted(set(kinds) - STUDY_KINDS)
    )
