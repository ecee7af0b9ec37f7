"""What other steps need to know of result objects. Light to import."""

from dataclasses import dataclass

from node.records import ResultKind

SOP_CLASSES = {
    ResultKind.SEG: "1.2.840.10008.5.1.4.1.1.66.4",
    ResultKind.SEG_STRICT: "1.2.840.10008.5.1.4.1.1.66.4",
    ResultKind.GSPS: "1.2.840.10008.5.1.4.1.1.11.1",
    ResultKind.CAPTURE: "1.2.840.10008.5.1.4.1.1.7",
    ResultKind.CAD_SR: "1.2.840.10008.5.1.4.1.1.88.50",
    ResultKind.MEASUREMENT_SR: "1.2.840.10008.5.1.4.1.1.88.33",
}


@dataclass(frozen=True, kw_only=True)
class ResultReference:
    """An earlier report, which a new one cites as its predecessor."""

    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str
