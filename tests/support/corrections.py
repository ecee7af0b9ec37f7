"""Rejection notes as a modality writes them, and what still stands at a PACS that has received ours."""

from io import BytesIO

import highdicom
from pydicom import dcmread
from pydicom.sr.codedict import codes
from pydicom.uid import ExplicitVRLittleEndian, KeyObjectSelectionDocumentStorage, generate_uid

from node.analysis.results.classes import SOP_CLASSES
from node.state.database.tables import metadata
from tests.support.studies import evidence

QUALITY = codes.DCM.RejectedForQualityReasons
SAFETY = codes.DCM.RejectedForPatientSafetyReasons
WORKLIST = codes.DCM.IncorrectModalityWorklistEntry
EXPIRED = codes.DCM.DataRetentionPolicyExpired
ALL_CLEAR = "All algorithms succeeded; without findings"


def rejection_note(title, *objects):
    note = highdicom.ko.KeyObjectSelectionDocument(
        evidence=objects,
        content=highdicom.ko.KeyObjectSelection(title, objects),
        series_instance_uid=generate_uid(),
        series_number=99,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer="A modality",
    )
    note.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return note


def notes_in(objects):
    return [each for each in objects if each.SOPClassUID == KeyObjectSelectionDocumentStorage]


def unrecalled(objects, kind=None):
    """Each result once, without those that a note names."""
    notes = notes_in(objects)
    gone = {note.SOPInstanceUID for note in notes}.union(*map(evidence, notes))
    left = {each.SOPInstanceUID: each for each in objects if each.SOPInstanceUID not in gone}
    return [each for each in left.values() if not kind or each.SOPClassUID == SOP_CLASSES[kind]]


def sides_in(result):
    """The side that a CAD report or a segmentation gives each of its images, by UID."""
    if result.SOPClassUID == SOP_CLASSES["seg"]:
        source = result.ReferencedSeriesSequence[0].ReferencedInstanceSequence[0]
        return {source.ReferencedSOPInstanceUID: result.SeriesDescription.split()[2]}
    (library,) = (
        each for each in result.ContentSequence if each.ConceptNameCodeSequence[0].CodeValue == "111028"
    )
    sides = {"80248007": "L", "73056007": "R"}
    return {
        entry.ReferencedSOPSequence[0].ReferencedSOPInstanceUID: sides[
            entry.ContentSequence[0].ConceptCodeSequence[0].CodeValue
        ]
        for entry in library.ContentSequence
    }


def traces_of(node, values):
    """Each value that is anywhere in the data folder's bytes, or in a row, with where."""
    places = {str(file): file.read_bytes() for file in node.settings.data_dir.rglob("*") if file.is_file()}
    with node.database.read() as connection:
        for table in metadata.sorted_tables:
            places[table.name] = repr(connection.execute(table.select()).all()).encode()
    # DICOM may be deflated. Whatever else a sender has sent is searched as it lies.
    for place in [each for each in places if places[each][128:132] == b"DICM"]:
        places[place] += str(dcmread(BytesIO(places[place]))).encode()
    return [
        (value, place) for value in values for place, content in places.items() if value.encode() in content
    ]
