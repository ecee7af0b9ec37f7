"""What the viewer asks for: pictures, and readers' decisions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Form, Query, Response

from node.operate.review.decisions import NewDecision, decide, undo, withdraw
from node.operate.stored_image import StoredImage, stored_image
from node.web import downloads
from node.web.access import Viewer, user_who_may
from node.web.accounts.roles import Caller, Right
from node.web.site import CurrentSite, Number, Site
from node.web.viewer.panes import MAX_REGION_PX

router = APIRouter()

Reader = Annotated[Caller, user_who_may(Right.DECIDE)]
Offset = Annotated[int, Query(ge=0, le=65535)]
Length = Annotated[int, Query(ge=1, le=MAX_REGION_PX)]


@dataclass(frozen=True)
class Saved:
    id: int
    undo: str  # the address that undoes it


@router.get("/labels")
def export_labels(site: CurrentSite, user: Reader) -> Response:
    return downloads.labels_archive(site, user)


@router.post("/images/{image_id}/decisions")
def add_decision(
    site: CurrentSite, user: Reader, image_id: Number, decision: Annotated[NewDecision, Form()]
) -> Saved:
    return _saved(image_id, decide(site.database, user.actor, image_id, decision))


@router.post("/images/{image_id}/decisions/{decision_id}/withdraw")
def withdraw_decision(site: CurrentSite, user: Reader, image_id: Number, decision_id: Number) -> Saved:
    return _saved(image_id, withdraw(site.database, user.actor, image_id, decision_id))


@router.post("/images/{image_id}/decisions/{decision_id}/undo")
def undo_decision(site: CurrentSite, user: Reader, image_id: Number, decision_id: Number) -> Saved:
    return _saved(image_id, undo(site.database, user.actor, image_id, decision_id))


def _saved(image_id: int, number: int) -> Saved:
    return Saved(number, f"/images/{image_id}/decisions/{number}/undo")


@router.get("/images/{image_id}/preview")
async def preview(site: CurrentSite, user: Viewer, image_id: Number) -> Response:
    return await _picture(site, user, image_id, "image/jpeg", lambda image: site.pictures.preview(image))


@router.get("/images/{image_id}/region")
async def region(
    site: CurrentSite,
    user: Viewer,
    image_id: Number,
    x: Offset,
    y: Offset,
    w: Length,
    h: Length,
    crop: bool = False,
) -> Response:
    def draw(image: StoredImage) -> bytes:
        return site.pictures.region(image, (x, y, w, h), own_window=crop)

    return await _picture(site, user, image_id, "image/png", draw)


async def _picture(
    site: Site, user: Caller, image_id: int, media_type: str, draw: Callable[[StoredImage], bytes]
) -> Response:
    def drawn() -> bytes:
        with site.database.read() as connection:
            image = stored_image(connection, image_id)
        site.note_view(user, image.study_id)
        return draw(image)

    return Response(await to_thread.run_sync(drawn, limiter=site.drawing), media_type=media_type)
