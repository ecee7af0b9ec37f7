"""The rules for repeats and conflicts, so that nothing is doubled, merged or silently overwritten."""

from dataclasses import dataclass
from enum import Enum, auto

from node.records import Status


@dataclass(frozen=True, kw_only=True)
class Copy:
    """One arrival of a SOP Instance UID, and what its analysis gave."""

    study_uid: str  # empty where no header could be read
    patient_id: str
    is_mammogram: bool
    status: Status
    pixel_sha256: str | None
    file_sha256: str | None = None


class Relation(Enum):
    """Of a new copy to the one that stands for its UID."""

    REPLACEMENT = auto()
    DUPLICATE = auto()
    INCOMPARABLE = auto()  # it gave no findings, and one of the two has no pixels to compare
    OTHER_STUDY = auto()  # a conflict
    OTHER_PIXELS = auto()  # likewise


def relation_of(new: Copy, standing: Copy) -> Relation:
    if standing.study_uid and (standing.study_uid, standing.patient_id) != (new.study_uid, new.patient_id):
        return Relation.OTHER_STUDY
    if new.status is Status.ANALYZED and standing.status is not Status.ANALYZED:
        return Relation.REPLACEMENT  # of a damaged or declined copy, from which no mark has gone out
    same_file = new.file_sha256 and new.file_sha256 == standing.file_sha256
    same_pixels = new.pixel_sha256 == standing.pixel_sha256 and (new.pixel_sha256 or not new.is_mammogram)
    if same_file or same_pixels:
        return Relation.DUPLICATE
    if new.status is not Status.ANALYZED and not (new.pixel_sha256 and standing.pixel_sha256):
        return Relation.INCOMPARABLE
    return Relation.OTHER_PIXELS


def is_in_another_patients_study(new: Copy, first_patient_id: str | None) -> bool:
    """A study UID belongs to the patient of the first mammogram that bore it."""
    return bool(new.is_mammogram and new.study_uid) and first_patient_id not in (None, new.patient_id)
