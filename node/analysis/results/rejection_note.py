"""Writes the note that recalls results: a Key Object Selection document (PS3.3 A.35.4, PS3.16 TID 2010)."""

import io
from collections.abc import Sequence

from pydicom import uid
from pydicom.sr.codedict import codes

from node import RESEARCH_USE
from node.analysis.results.classes import ResultReference
from node.analysis.results.content import CONTAINS, container, evidence, item, language, worded
from node.analysis.results.document import Series, in_new_series
from node.dicom.header import read_header
from node.dicom.values import raw
from node.records import NoteKind, ResultObject

_SERIES = Series("KO", 9007, "CAD results recalled")
_IMAGE_CLASSES = (uid.SegmentationStorage, uid.SecondaryCaptureImageStorage)


def write_rejection_note(kept_header: bytes, recalled: Sequence[ResultReference], why: str) -> ResultObject:
    """The note is filed with the patient and the study of `kept_header`."""
    header = read_header(io.BytesIO(kept_header))
    named = [
        item(
            CONTAINS,
            "IMAGE" if each.sop_class_uid in _IMAGE_CLASSES else "COMPOSITE",
            None,
            ReferencedSOPSequence=[each.attributes],
        )
        for each in recalled
    ]
    description = worded(CONTAINS, codes.DCM.KeyObjectDescription, f"{why} {RESEARCH_USE}")
    title = codes.DCM.RejectedForPatientSafetyReasons
    study_uid = raw(header, "StudyInstanceUID").strip(b"\0 ")
    document = container(None, title, language(), description, *named, template="2010") | {
        "ReferencedPerformedProcedureStepSequence": [],
        "CurrentRequestedProcedureEvidenceSequence": evidence(
            study_uid, [(each.series_uid, each.attributes) for each in recalled]
        ),
    }
    own = {"SeriesDescription": f"{_SERIES.name} (research use)"}
    return in_new_series(NoteKind.REJECTION, _SERIES, header, document, own)
