"""The patient and study attributes that a result shares with its source image."""

import re
from datetime import date

from pydicom import Dataset

from node.dicom.values import raw, text

REQUIRED_ATTRIBUTES = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
PATIENT_AND_STUDY = (*REQUIRED_ATTRIBUTES, "SpecificCharacterSet", "IssuerOfPatientID", "StudyDescription")


def patient_and_study(header: Dataset) -> dict[str, bytes]:
    """Names and identifiers byte for byte. A date, time or sex that is not valid comes back empty."""
    values = {keyword: raw(header, keyword) for keyword in PATIENT_AND_STUDY}
    sex = text(header, "PatientSex")
    values |= {
        "PatientBirthDate": valid_date(text(header, "PatientBirthDate")).encode(),
        "StudyDate": valid_date(text(header, "StudyDate")).encode(),
        "StudyTime": valid_time(text(header, "StudyTime")).encode(),
        "PatientSex": sex.encode() if sex in ("F", "M", "O") else b"",
    }
    return {keyword: value for keyword, value in values.items() if value or keyword in REQUIRED_ATTRIBUTES}


def valid_date(value: str) -> str:
    try:
        return value if re.fullmatch(r"[12]\d{7}", value) and date.fromisoformat(value) else ""
    except ValueError:
        return ""


def valid_time(value: str) -> str:
    return value if re.fullmatch(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", value) else ""
