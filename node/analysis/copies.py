"""The rules for repeats, corrections and conflicts, so that nothing is doubled, merged or silently overwritten."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from node.analysis.labels import Labels, changes
from node.records import Status


@dataclass(frozen=True, kw_only=True)
class Copy:
    """One arrival of a SOP Instance UID, and what its analysis gave."""

    study_uid: str  # empty where no header could be read
    labels: Labels
    is_mammogram: bool
    status: Status
    pixel_sha256: str | None
    is_unreadable: bool = False
    file_sha256: str | None = None


class Relation(Enum):
    """Of a new copy to the one that stands for its UID."""

    REPLACEMENT = auto()  # of a damaged or declined copy, from which no mark has gone out
    CORRECTION = auto()
    OTHER_PATIENT = auto()  # a correction of the patient ID, which takes somebody's word
    DUPLICATE = auto()
    OUTDATED = auto()  # it repeats labels that have been corrected or turned down
    INCOMPARABLE = auto()  # it gave no findings, and one of the two has no pixels to compare
    OTHER_STUDY = auto()  # a conflict
    OTHER_PIXELS = auto()  # likewise


def relation_of(new: Copy, standing: Copy, seen_before: Iterable[Labels] = ()) -> Relation:
    if standing.study_uid and standing.study_uid != new.study_uid:
        return Relation.OTHER_STUDY
    same_file = bool(new.file_sha256) and new.file_sha256 == standing.file_sha256
    changed = changes(standing.labels, new.labels) if standing.study_uid and new.is_mammogram else []
    if new.is_unreadable and not same_file and not standing.is_unreadable:
        return Relation.INCOMPARABLE  # its hash is of the pieces that came
    if changed and any(not changes(labels, new.labels) for labels in seen_before):
        return Relation.OUTDATED
    mends = new.status is Status.ANALYZED and standing.status is not Status.ANALYZED
    same_pixels = new.pixel_sha256 == standing.pixel_sha256 and (new.pixel_sha256 or not new.is_mammogram)
    if "patient_id" in changed:
        return Relation.OTHER_PATIENT if mends or same_pixels else Relation.OTHER_STUDY
    if mends:
        return Relation.CORRECTION if set(changed) - {"spacing"} else Relation.REPLACEMENT
    if same_file or same_pixels:
        return Relation.CORRECTION if changed and not same_file else Relation.DUPLICATE
    if new.status is not Status.ANALYZED and not (new.pixel_sha256 and standing.pixel_sha256):
        return Relation.INCOMPARABLE
    return Relation.OTHER_PIXELS
