"""The records that pass between the steps. Light to import: no DICOM, array or SQL library."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from pathlib import Path

from pipeline.names import DEFAULT_METHOD, DEFAULT_OPERATING_POINT, MethodName, OperatingPoint


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    ANALYZED = "analyzed"
    SKIPPED = "skipped"
    FAILED = "failed"


class ReasonKind(StrEnum):
    """What the code goes by. A reason's text is for people alone, and may be reworded."""

    # Of a job that was skipped
    INELIGIBLE = "ineligible"
    DUPLICATE = "duplicate"
    CANCELLED = "cancelled"
    OTHER_PATIENT = "other-patient"  # a known picture under another patient ID, which holds its study
    ERASED = "erased"  # in any final state
    # Of one that failed
    UNREADABLE = "unreadable"  # as it was sent
    DAMAGED_IN_STORE = "damaged-in-store"
    TOO_LARGE = "too-large"
    MISSING_UID = "missing-uid"
    CONFLICT = "conflict"
    INTERNAL_ERROR = "internal-error"
    QUARANTINED = "quarantined"
    # Of one that is queued again
    INTERRUPTED = "interrupted"
    OUTAGE = "outage"
    CRASHED = "crashed"
    REQUESTED = "requested"


@dataclass(frozen=True)
class Reason:
    kind: ReasonKind
    text: str


class DeliveryStatus(StrEnum):
    PENDING = "pending"
    REFUSED = "refused"  # a failure that is shown, blocks nothing, and is still tried now and then
    HELD = "held"  # until it is settled whose study it is
    DELIVERED = "delivered"
    CANCELLED = "cancelled"


class Commitment(StrEnum):
    AWAITED = "awaited"
    COMMITTED = "committed"
    DECLINED = "declined"  # the archive took it, and will never vouch for it


class Priority(IntEnum):
    HIGH = 0
    NORMAL = 1
    LOW = 2


class ImageKind(StrEnum):
    """An image may be of several kinds, and is analyzed if all of them are wanted."""

    PLAIN = "plain"  # of no other kind
    SYNTHESIZED = "synthesized"
    MAGNIFIED = "magnified"
    SPOT = "spot"
    IMPLANT = "implant"
    CR = "cr"
    DX = "dx"
    FOR_PROCESSING = "for-processing"
    SECONDARY_CAPTURE = "secondary-capture"


DEFAULT_IMAGE_KINDS = frozenset(ImageKind) - {ImageKind.FOR_PROCESSING, ImageKind.SECONDARY_CAPTURE}
_OTHER_CLASSES = frozenset({ImageKind.CR, ImageKind.DX, ImageKind.SECONDARY_CAPTURE})


class Via(StrEnum):
    """How an object came."""

    C_STORE = "C-STORE"
    PULL = "pull"  # by C-STORE, because an operator asked for its study
    STOW_RS = "STOW-RS"
    UPLOAD = "upload"


class Action(StrEnum):
    RETRY = "retry"
    RESEND = "resend"
    REANALYZE = "reanalyze"
    CANCEL = "cancel"


class ResultKind(StrEnum):
    SEG = "seg"
    SEG_STRICT = "seg-strict"
    GSPS = "gsps"
    CAPTURE = "capture"
    CAD_SR = "cad-sr"
    MEASUREMENT_SR = "measurement-sr"
    # Those that hold SNOMED codes, with the older SRT ones in place of SCT
    SEG_SRT = "seg-srt"
    SEG_STRICT_SRT = "seg-strict-srt"
    CAD_SR_SRT = "cad-sr-srt"
    MEASUREMENT_SR_SRT = "measurement-sr-srt"

    @property
    def in_sct(self) -> "ResultKind":
        return ResultKind(self.removesuffix("-srt"))

    @property
    def in_srt(self) -> "ResultKind":
        return next((kind for kind in ResultKind if kind == f"{self}-srt"), self)


class NoteKind(StrEnum):
    """What goes out beside the results. No setting asks for it."""

    REJECTION = "rejection-note"


class Rejection(StrEnum):
    """The titles of the rejection notes that change a report, by their DCM codes (PS3.16 CID 7010)."""

    QUALITY = "113001"
    PATIENT_SAFETY = "113037"
    WRONG_WORKLIST_ENTRY = "113038"


class RecallKind(StrEnum):
    CORRECTED = "corrected"
    OTHER_PATIENT = "other-patient"
    FALSELY_CLEAR = "falsely-clear"
    IMAGE_REJECTED = "image-rejected"
    RESULT_REJECTED = "result-rejected"
    WITHDRAWN = "withdrawn"


OUTGOING_KINDS: tuple[ResultKind | NoteKind, ...] = (*NoteKind, *ResultKind)
STUDY_KINDS = frozenset(  # the others are made per image
    kind for kind in ResultKind if kind.in_sct in (ResultKind.CAD_SR, ResultKind.MEASUREMENT_SR)
)
DEFAULT_KINDS = (ResultKind.SEG, ResultKind.CAD_SR, ResultKind.MEASUREMENT_SR)


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What the header says an object is and whose. Text that it lacks is empty."""

    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str = ""
    study_uid: str = ""
    patient_id: str = ""
    patient_name: str = ""
    accession_number: str = ""
    study_date: str = ""  # YYYYMMDD
    unit: str = ""  # the station's name, or else its make and model
    side: str = ""
    view: str = ""
    is_mammogram: bool = False  # a 2D view that a reader sees, so reports must account for it
    for_processing: bool = False
    header: bytes = b""  # the few elements that reports need, as a DICOM file; outlives damaged pixels


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions:
    method: MethodName = DEFAULT_METHOD
    operating_point: OperatingPoint | float = DEFAULT_OPERATING_POINT  # a name, or the threshold itself
    models_dir: Path | None = None
    spacing_mm: float | None = None  # for an image that states none
    view: str | None = None  # likewise
    image_kinds: frozenset[ImageKind] = DEFAULT_IMAGE_KINDS
    for_processing: bool = False  # adds that kind
    other_classes: bool | None = None  # adds CR, DX and Secondary Capture, or if false takes them away
    kinds: frozenset[ResultKind] = frozenset()  # the per-image results to write
    replaces: bool = False  # the image has had results before, and the new ones say so

    def wants(self, kind: ImageKind) -> bool:
        if kind in _OTHER_CLASSES and self.other_classes is not None:
            return self.other_classes
        return kind in self.image_kinds or (kind is ImageKind.FOR_PROCESSING and self.for_processing)


@dataclass(frozen=True, kw_only=True)
class ResultObject:
    """A finished DICOM file. Its bytes never change, so a retry repeats it exactly."""

    kind: ResultKind | NoteKind
    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str
    data: bytes
