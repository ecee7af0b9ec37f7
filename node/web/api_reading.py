"""The API for an image's findings, and for what readers decide on them."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Response

from node.dicom.kinds import kinds_of
from node.flow.report.summary import summary_of
from node.operate.review.decisions import NewDecision, decide, undo, withdraw
from node.operate.review.history import Decision, by_mark, history_of, standing
from node.operate.stored_image import stored_image
from node.records import ImageKind, Status
from node.web import downloads
from node.web.access import caller_who_may
from node.web.accounts.roles import Caller, Right
from node.web.api_shared import Viewer, api_router
from node.web.site import CurrentSite, Number
from node.web.viewer.panes import kept_headers, lesions_by_mark, nipple_line
from pipeline.location.records import Location
from pipeline.records import Findings, Point

router = api_router("Reading")

Reader = Annotated[Caller, caller_who_may(Right.DECIDE)]


@dataclass(frozen=True, kw_only=True)
class ReadMark:
    mark: int  # its rank in the image, from 1
    lesion: int | None  # as in the reports; null while the image is in none
    location: Location | None
    sentence: str | None
    decision_id: int | None  # that stands on it, also if it was made on an earlier analysis


@dataclass(frozen=True, kw_only=True)
class ImageFindings:
    status: Status
    analysis_id: int | None
    kinds: tuple[ImageKind, ...]
    findings: Findings | None  # null, never empty, unless the image was analyzed
    notes: tuple[str, ...]
    nipple: Point | None
    marks: list[ReadMark] | None
    decisions: list[Decision]  # those that stand
    history: list[Decision]  # all, oldest first


@dataclass(frozen=True)
class Recorded:
    id: int


@router.get("/images/{image_id}")
def findings(site: CurrentSite, caller: Viewer, image_id: Number) -> ImageFindings:
    """An image's outlines, clusters and specks in its stored pixels, its marks' lesions, and readers' decisions.

    It is not clear while `findings.unsearched` names a part that could not be searched.
    """
    with site.database.read() as connection:
        image, history = stored_image(connection, image_id), history_of(connection, image_id)
        (header,) = kept_headers(connection, [image_id]).values()
        lesions = lesions_by_mark(summary_of(connection, image.study_id).lesions, image_id)
    site.note_view(caller, image.study_id)
    held, line = standing(history), nipple_line(image, header)
    decided = by_mark(image, held)

    def read_mark(rank: int) -> ReadMark:
        lesion = lesions.get(rank)
        return ReadMark(
            mark=rank,
            lesion=lesion.number if lesion else None,
            location=lesion.location if lesion else None,
            sentence=lesion.sentence if lesion else None,
            decision_id=decided[rank].id if rank in decided else None,
        )

    return ImageFindings(
        status=image.status,
        analysis_id=image.analysis_id,
        kinds=kinds_of(header) if image.is_mammogram else (),
        findings=image.findings,
        notes=image.outcome.notes if image.outcome and image.findings else (),
        nipple=line[0] if line else None,
        marks=[read_mark(n + 1) for n in range(len(image.findings.marks))] if image.findings else None,
        decisions=held,
        history=history,
    )


@router.post("/images/{image_id}/decisions", status_code=201)
def add_decision(site: CurrentSite, caller: Reader, image_id: Number, decision: NewDecision) -> Recorded:
    """Accept or dismiss a mark, add a missed cluster, or read the whole image as clear or benign."""
    return Recorded(decide(site.database, caller.actor, image_id, decision))


@router.delete("/images/{image_id}/decisions/{decision_id}", status_code=204)
def withdraw_decision(site: CurrentSite, caller: Reader, image_id: Number, decision_id: Number) -> None:
    """Take a decision back. It stays in the history. 409 if another has replaced it."""
    withdraw(site.database, caller.actor, image_id, decision_id)


@router.post("/images/{image_id}/decisions/{decision_id}/undo", status_code=201)
def undo_decision(site: CurrentSite, caller: Reader, image_id: Number, decision_id: Number) -> Recorded:
    """Bring back what a decision or a withdrawal replaced. 409 if another has replaced it in turn."""
    return Recorded(undo(site.database, caller.actor, image_id, decision_id))


@router.get("/labels", response_class=Response)
def export_labels(site: CurrentSite, caller: Reader) -> Response:
    """A zip file of the images that have decisions, and their labels file."""
    return downloads.labels_archive(site, caller)
