"""The API for an image's findings, and for what readers decide on them."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Response

from node.operate.review.decisions import Decision, NewDecision, decide, decisions_on, withdraw
from node.operate.stored_image import stored_image
from node.records import Status
from node.web import downloads
from node.web.access import caller_who_may
from node.web.accounts.roles import Caller, Right
from node.web.api_shared import Viewer, api_router
from node.web.site import CurrentSite, Number
from pipeline.records import Findings

router = api_router("Reading")

Reader = Annotated[Caller, caller_who_may(Right.DECIDE)]


@dataclass(frozen=True, kw_only=True)
class ImageFindings:
    status: Status
    analysis_id: int | None
    findings: Findings | None  # null, never empty, unless the image was analyzed
    decisions: list[Decision]


@router.get("/images/{image_id}")
def findings(site: CurrentSite, caller: Viewer, image_id: Number) -> ImageFindings:
    """An image's outlines, clusters and specks, in its stored pixels, and readers' decisions."""
    with site.database.read() as connection:
        image, decided = stored_image(connection, image_id), decisions_on(connection, [image_id])[image_id]
    site.note_view(caller, image.study_id)
    return ImageFindings(
        status=image.status, analysis_id=image.analysis_id, findings=image.findings, decisions=decided
    )


@router.post("/images/{image_id}/decisions", status_code=201)
def add_decision(
    site: CurrentSite, caller: Reader, image_id: Number, decision: NewDecision
) -> dict[str, int]:
    """Accept or dismiss a mark, add a missed cluster, or read the whole image as clear or benign."""
    return {"id": decide(site.database, caller.actor, image_id, decision)}


@router.delete("/images/{image_id}/decisions/{decision_id}", status_code=204)
def withdraw_decision(site: CurrentSite, caller: Reader, image_id: Number, decision_id: Number) -> None:
    """Take a decision back."""
    withdraw(site.database, caller.actor, image_id, decision_id)


@router.get("/labels", response_class=Response)
def export_labels(site: CurrentSite, caller: Reader) -> Response:
    """A zip file of the images that have decisions, and their labels file."""
    return downloads.labels_archive(site, caller)
