"""The coded concepts that results use (PS3.16). pydicom's tables take half a second to load."""

from typing import NamedTuple

from node.dicom.encoding import Attributes


class Code(NamedTuple):
    value: str
    scheme: str
    meaning: str

    @property
    def sequence(self) -> list[Attributes]:
        return [{"CodeValue": self.value, "CodingSchemeDesignator": self.scheme, "CodeMeaning": self.meaning}]


def dcm(value: int, meaning: str) -> Code:
    return Code(str(value), "DCM", meaning)


def sct(value: int | str, meaning: str) -> Code:
    return Code(str(value), "SCT", meaning)


BREAST = sct(76752008, "Breast")
PECTORAL_MUSCLE = sct(60005003, "Pectoralis major muscle")
CLUSTER = sct(129769006, "Calcification Cluster")
CALCIFICATION = sct(129770007, "Individual Calcification")
ANATOMICAL_STRUCTURE = sct(91723000, "Anatomical Structure")
ALTERED_STRUCTURE = sct(49755003, "Morphologically Abnormal Structure")
LONG_AXIS = sct(103339001, "Long Axis")
CALCIFICATION_COUNT = dcm(111038, "Number of calcifications")
CERTAINTY = dcm(111012, "Certainty of Finding")
CENTER = dcm(111010, "Center")

MILLIMETRE = Code("mm", "UCUM", "millimeter")
MICROMETRE = Code("um", "UCUM", "micrometer")
PERCENT = Code("%", "UCUM", "Percent")
NO_UNITS = Code("1", "UCUM", "no units")
