"""What other steps need to know of result objects."""

from dataclasses import dataclass

from pydicom import uid

from node.records import ResultKind

SOP_CLASSES: dict[ResultKind, str] = {
    ResultKind.SEG: uid.SegmentationStorage,
    ResultKind.SEG_STRICT: uid.SegmentationStorage,
    ResultKind.GSPS: uid.GrayscaleSoftcopyPresentationStateStorage,
    ResultKind.CAPTURE: uid.SecondaryCaptureImageStorage,
    ResultKind.CAD_SR: uid.MammographyCADSRStorage,
    ResultKind.MEASUREMENT_SR: uid.ComprehensiveSRStorage,
}


@dataclass(frozen=True, kw_only=True)
class ResultReference:
    """An earlier report, which a new one cites as its predecessor."""

    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str
