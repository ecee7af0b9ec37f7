"""Reads a rejection note: a Key Object Selection document whose title rejects what it names (PS3.16 TID 2010)."""

from dataclasses import dataclass

from pydicom import Dataset, uid

from node.dicom.purpose import sop_class_of
from node.dicom.values import items, text, words
from node.records import Rejection


@dataclass(frozen=True)
class RejectionNote:
    title: Rejection
    named: frozenset[tuple[str, str]]  # study and instance UIDs


def rejection_note_in(header: Dataset) -> RejectionNote | None:
    """None for any other object, and for 113039: an archive that has let an image expire changes no report."""
    if sop_class_of(header) != uid.KeyObjectSelectionDocumentStorage:
        return None
    titles = items(header, "ConceptNameCodeSequence")
    code = (
        text(titles[0], "CodeValue") if titles and text(titles[0], "CodingSchemeDesignator") == "DCM" else ""
    )
    if code not in set(Rejection):
        return None
    # The evidence and the content must name the same objects. Where they do not, neither is overlooked.
    own_study = words(header, "StudyInstanceUID")
    studies = {each: own_study for item in items(header, "ContentSequence") for each in _instances(item)}
    for study in items(header, "CurrentRequestedProcedureEvidenceSequence"):
        for series in items(study, "ReferencedSeriesSequence"):
            studies |= dict.fromkeys(_instances(series), words(study, "StudyInstanceUID") or own_study)
    return RejectionNote(Rejection(code), frozenset((study, each) for each, study in studies.items() if each))


def _instances(item: Dataset) -> list[str]:
    return [words(each, "ReferencedSOPInstanceUID") for each in items(item, "ReferencedSOPSequence")]
