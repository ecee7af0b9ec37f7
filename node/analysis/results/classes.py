"""What other steps need to know of result objects."""

from dataclasses import dataclass, fields

from pydicom import uid

from node.analysis.outcome import ReportedImage
from node.records import NoteKind, RecallKind, ResultKind

_CLASSES = {
    ResultKind.SEG: uid.SegmentationStorage,
    ResultKind.SEG_STRICT: uid.SegmentationStorage,
    ResultKind.GSPS: uid.GrayscaleSoftcopyPresentationStateStorage,
    ResultKind.CAPTURE: uid.SecondaryCaptureImageStorage,
    ResultKind.CAD_SR: uid.MammographyCADSRStorage,
    ResultKind.MEASUREMENT_SR: uid.ComprehensiveSRStorage,
}
SOP_CLASSES: dict[ResultKind, str] = {kind: _CLASSES[kind.in_sct] for kind in ResultKind}
NOTE_CLASSES: dict[NoteKind, str] = {NoteKind.REJECTION: uid.KeyObjectSelectionDocumentStorage}
RECALL_REASONS = {
    RecallKind.CORRECTED: "An image was corrected",
    RecallKind.OTHER_PATIENT: "The study is another patient's",
    RecallKind.FALSELY_CLEAR: "The report has no mark, and lacks a view whose patient is in doubt",
    RecallKind.IMAGE_REJECTED: "An image was rejected",
    RecallKind.RESULT_REJECTED: "A rejection note named the result",
    RecallKind.WITHDRAWN: "An operator withdrew the study",
}


@dataclass(frozen=True, kw_only=True)
class ResultReference:
    """An earlier result, which a new report cites as its predecessor, or a note recalls."""

    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str

    @classmethod
    def to(cls, result: object) -> "ResultReference":
        return cls(**{each.name: getattr(result, each.name) for each in fields(cls)})

    @property
    def attributes(self) -> dict[str, str]:
        return {
            "ReferencedSOPClassUID": self.sop_class_uid,
            "ReferencedSOPInstanceUID": self.sop_instance_uid,
        }


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a study's report is written from."""

    kind: ResultKind
    images: list[ReportedImage]
    patient_header: bytes | None  # of the image whose patient and study attributes it bears
    predecessor: ResultReference | None
    replaces: bool  # also one that it cannot cite, as that named another patient
