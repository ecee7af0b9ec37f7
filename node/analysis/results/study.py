"""Chooses the images that a study's reports account for, and writes those reports."""

import io
from collections.abc import Sequence

from pydicom import Dataset

from node.analysis.outcome import ReportedImage
from node.analysis.results.cad_sr import cad_report
from node.analysis.results.classes import ResultReference
from node.analysis.results.content import evidence
from node.analysis.results.document import finish
from node.analysis.results.measurement_sr import PRIVATE_SCHEMES, measurement_report
from node.analysis.results.source import Source
from node.dicom.header import read_header
from node.dicom.purpose import is_for_processing, why_not_a_mammogram
from node.dicom.values import items, text
from node.dicom.views import modifiers_of, side_of, view_of
from node.records import ResultKind, ResultObject

_TREES = {ResultKind.CAD_SR: cad_report, ResultKind.MEASUREMENT_SR: measurement_report}


def reported_images(images: Sequence[ReportedImage]) -> list[ReportedImage]:
    """The mammograms, with an exposure that came in both forms only as its For Presentation image."""
    parsed = [(image, read_header(io.BytesIO(image.header))) for image in images if image.header]
    mammograms = [(image, header) for image, header in parsed if not why_not_a_mammogram(header)]
    presented = [header for _, header in mammograms if not is_for_processing(header)]
    return [
        image
        for image, header in mammograms
        if not (is_for_processing(header) and any(_are_twins(header, other) for other in presented))
    ]


def write_report(
    kind: ResultKind, images: Sequence[ReportedImage], predecessor: ResultReference | None = None
) -> ResultObject:
    """`images` are one patient's and one study's, as `reported_images` chose them; at least one."""
    sources = [Source(read_header(io.BytesIO(image.header)), image.outcome) for image in images]
    study_uid = sources[0].uid("StudyInstanceUID")
    references = [(source.uid("SeriesInstanceUID"), source.reference) for source in sources]
    document = _TREES[kind](sources) | {
        "CompletionFlag": "COMPLETE",
        "VerificationFlag": "UNVERIFIED",
        "ReferencedPerformedProcedureStepSequence": [],
        "PerformedProcedureCodeSequence": [],
        "CurrentRequestedProcedureEvidenceSequence": evidence(study_uid, references),
    }
    if kind == ResultKind.MEASUREMENT_SR:
        document["CodingSchemeIdentificationSequence"] = [
            {"CodingSchemeDesignator": key, "CodingSchemeName": name} for key, name in PRIVATE_SCHEMES.items()
        ]
    if predecessor:
        cited = {
            "ReferencedSOPClassUID": predecessor.sop_class_uid,
            "ReferencedSOPInstanceUID": predecessor.sop_instance_uid,
        }
        document["PredecessorDocumentsSequence"] = evidence(study_uid, [(predecessor.series_uid, cited)])
    return finish(kind, sources, document)


def _are_twins(raw: Dataset, presented: Dataset) -> bool:
    """By the link that the standard provides; failing that, by side, view and the moment of exposure."""
    links = {text(item, "ReferencedSOPInstanceUID") for item in items(presented, "SourceImageSequence")}
    if text(raw, "SOPInstanceUID") in links:
        return True
    if any(describe(raw) != describe(presented) for describe in (side_of, view_of, modifiers_of)):
        return False
    for keyword in ("IrradiationEventUID", "AcquisitionTime"):
        if text(raw, keyword) and text(presented, keyword):
            return text(raw, keyword) == text(presented, keyword)
    return bool(side_of(raw) and view_of(raw)) and not any(links)
