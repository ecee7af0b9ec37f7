"""Writes a study's reports."""

import io
from collections.abc import Sequence

from node.analysis.outcome import ReportedImage
from node.analysis.results.cad_sr import cad_report
from node.analysis.results.classes import ResultReference
from node.analysis.results.concepts import PRIVATE_SCHEMES
from node.analysis.results.content import evidence
from node.analysis.results.document import finish
from node.analysis.results.measurement_sr import measurement_report
from node.analysis.results.source import Source, Study
from node.dicom.header import read_header
from node.records import ResultKind, ResultObject

_TREES = {ResultKind.CAD_SR: cad_report, ResultKind.MEASUREMENT_SR: measurement_report}


def write_report(
    kind: ResultKind,
    images: Sequence[ReportedImage],
    predecessor: ResultReference | None = None,
    *,
    patient_header: bytes | None = None,
    replaces: bool = False,
) -> ResultObject:
    """`images` are one patient's and one study's, as `reported_images` chose them; at least one."""
    sources = [Source(read_header(io.BytesIO(image.header)), image.outcome) for image in images]
    study = Study(sources)
    study_uid = sources[0].uid("StudyInstanceUID")
    references = [(source.uid("SeriesInstanceUID"), source.reference) for source in sources]
    document = _TREES[kind.in_sct](study) | {
        "CompletionFlag": "COMPLETE",
        "VerificationFlag": "UNVERIFIED",
        "ReferencedPerformedProcedureStepSequence": [],
        "PerformedProcedureCodeSequence": [],
        "CurrentRequestedProcedureEvidenceSequence": evidence(study_uid, references),
    }
    if kind.in_sct is ResultKind.MEASUREMENT_SR:
        document["CodingSchemeIdentificationSequence"] = [
            {"CodingSchemeDesignator": key, "CodingSchemeName": name} for key, name in PRIVATE_SCHEMES.items()
        ]
    if predecessor:
        cited = [(predecessor.series_uid, predecessor.attributes)]
        document["PredecessorDocumentsSequence"] = evidence(study_uid, cited)
    patient = read_header(io.BytesIO(patient_header)) if patient_header else None
    return finish(kind, study, document, replaces=replaces, patient=patient)
