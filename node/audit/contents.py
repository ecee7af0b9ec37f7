"""The objects in a study, and which of them a reader is shown."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from io import BytesIO

from pydantic.dataclasses import dataclass
from pydicom.uid import UID_dictionary
from sqlalchemy import Connection, select

from node.audit.outcomes import IS_REPLACED, MARKS, UNSEARCHED_SHARE
from node.audit.wording import counted, not_searched
from node.dicom.header import UnreadableError, read_header
from node.dicom.kinds import in_words, kinds_of
from node.dicom.purpose import MAMMOGRAPHY_CLASSES
from node.records import ReasonKind, Rejection, Status
from node.state.database.tables import analyses, headers, images, jobs

_HANGING_ORDER = {("R", "MLO"): 0, ("L", "MLO"): 1, ("R", "CC"): 2, ("L", "CC"): 3}


@dataclass(frozen=True)
class StudyImage:
    id: int
    received_at: datetime
    sender: str
    unit: str
    side: str
    view: str
    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str
    sha256: str
    size: int
    purged_at: datetime | None
    is_mammogram: bool
    for_processing: bool
    is_current: bool
    status: Status
    reason: str | None
    analysis_id: int | None
    marks: int | None
    reason_kind: ReasonKind | None = None
    rejection: Rejection | None = None  # the code of the note that rejected it
    set_aside_at: datetime | None = None  # when its study was given to another patient than it names
    unsearched_share: float | None = None  # of the breast, if it was searched only in part
    is_replaced: bool = False  # by a later copy

    @property
    def name(self) -> str:
        if self.is_mammogram:
            return f"{self.side} {self.view}".strip() or f"Image {self.id}"
        return f"{self.what} {self.id}"

    @property
    def what(self) -> str:
        """For an object that is no mammogram: the name of its class, such as CT Image."""
        known = UID_dictionary.get(self.sop_class_uid)
        if not known or self.sop_class_uid in MAMMOGRAPHY_CLASSES:
            return "Object"
        return known[0].partition(" Storage")[0]

    @property
    def state(self) -> tuple[str, str]:
        """A tone and a label. Only an image that was searched whole, has no mark and is still there is ever `clear`."""
        if self.reason_kind is ReasonKind.ERASED:
            return "purged", "Erased"
        if self.rejection or self.set_aside_at:
            return "skipped", "Rejected" if self.rejection else "Set aside"
        if self.status == Status.ANALYZED and not self.is_current and self.sop_instance_uid:
            return "skipped", "Replaced"
        if self.status == Status.FAILED and self.is_replaced:
            return "skipped", "Replaced"
        if self.status == Status.ANALYZED:
            tone, label = ("marked", counted(self.marks, "mark")) if self.marks else ("clear", "No findings")
            if self.unsearched_share is not None:
                gap = not_searched(self.unsearched_share)
                tone, label = (tone, f"{label}, {gap}") if self.marks else ("partial", f"No marks, {gap}")
            return ("purged", f"Deleted; had {label.lower()}") if self.purged_at else (tone, label)
        if self.status == Status.SKIPPED and self.reason_kind is ReasonKind.DUPLICATE:
            return "purged", "Duplicate"
        if self.status == Status.SKIPPED and not self.is_mammogram:
            return "purged", "No mammogram"
        labels = {Status.SKIPPED: ("skipped", "Not analyzed"), Status.FAILED: ("failed", "Failed")}
        return labels.get(self.status, ("waiting", "Waiting"))


def images_of(connection: Connection, study_ids: Collection[int]) -> dict[int, list[StudyImage]]:
    sources = {name: jobs.c[name] for name in ("status", "reason", "reason_kind", "analysis_id")}
    columns = {
        **images.c,
        **sources,
        "marks": MARKS,
        "unsearched_share": UNSEARCHED_SHARE,
        "is_replaced": IS_REPLACED,
    }
    query = (
        select(images.c.study_id, *(columns[name] for name in StudyImage.__annotations__))
        .join_from(images, jobs)
        .outerjoin(analyses, analyses.c.id == jobs.c.analysis_id)
        .where(images.c.study_id.in_(study_ids))
    )
    found = defaultdict(list)
    for study_id, *values in connection.execute(query.order_by(images.c.study_id, images.c.id)):
        found[study_id].append(StudyImage(*values))
    return found


def kinds_in(connection: Connection, study_id: int) -> dict[int, str]:
    """Such as "magnified", for each of the study's mammograms that is not a plain one."""
    kept = select(headers).join(images).where(images.c.study_id == study_id, images.c.is_mammogram)
    found = {}
    for image_id, header in connection.execute(kept):
        with suppress(UnreadableError):
            found[image_id] = in_words(kinds_of(read_header(BytesIO(header))))
    return found


def mammograms_among(contents: Sequence[StudyImage]) -> list[StudyImage]:
    """In hanging order, without duplicates, replaced copies and the raw twins of views that are there.

    Those that were rejected or set aside are shown only where there is no other.
    """
    standing = {image.sop_instance_uid: image.id for image in contents if image.is_current}
    presented = {
        (image.side, image.view) for image in contents if image.is_mammogram and not image.for_processing
    }

    def is_shown(image: StudyImage) -> bool:
        if image.for_processing and image.status == Status.SKIPPED and (image.side, image.view) in presented:
            return False
        copy = standing.get(image.sop_instance_uid, image.id)
        return copy == image.id or image.reason_kind is ReasonKind.CONFLICT

    shown = [image for image in contents if image.is_mammogram and is_shown(image)]
    shown = [image for image in shown if not (image.rejection or image.set_aside_at)] or shown
    return sorted(shown, key=lambda image: (_HANGING_ORDER.get((image.side, image.view), 4), image.id))
