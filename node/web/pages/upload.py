"""Trying the node without a modality."""

import secrets
from dataclasses import replace
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, HTTPException, Request, Response
from sqlalchemy import Connection, exists, select

from node.audit.contents import images_of
from node.audit.wording import counted
from node.flow.receive.intake import Intake, Origin
from node.records import Via
from node.settings.model import Settings
from node.settings.peers import Rule
from node.state.database.tables import images
from node.web.access import check_form_token, user_who_may
from node.web.accounts.roles import Caller, Right
from node.web.arrivals import Arrival, receive_objects
from node.web.rendering import page, redirect, tell
from node.web.site import CurrentSite, Site, address_of

router = APIRouter()

Uploader = Annotated[Caller, user_who_may(Right.SEND, checks_form=False)]  # it is checked as it streams in

_KEEPS = "mammonode-keeps-uploads"  # a cookie of its own, as the choice must outlast a sign-in
_A_YEAR_SECONDS = 365 * 86400


@router.get("/upload")
def upload_form(request: Request, site: CurrentSite, user: Uploader, receipt: str = "") -> Response:
    arrivals = site.uploads.get((user.actor, receipt)) or []
    with site.database.read() as connection:
        contents = images_of(connection, {each.study_id for each in arrivals if each.study_id})
        repeats = _repeats(connection, arrivals)
    stored = {image.id: image for each in contents.values() for image in each}
    arrivals = [
        each for each in arrivals if each.error or stored[each.image_id or 0].sha256
    ]  # not erased since
    delivers = _KEEPS not in request.cookies
    return page(request, "upload", arrivals=arrivals, stored=stored, repeats=repeats, delivers=delivers)


@router.post("/upload")
async def upload(request: Request, site: CurrentSite, user: Uploader) -> Response:
    """It always answers with another address, so that reloading the page sends nothing again."""
    choices: dict[str, str] = {}

    def admit(fields: dict[str, str]) -> Intake:
        check_form_token(request, fields.get("csrf"))
        choices.update(fields)
        settings = site.settings if fields.get("deliver") else _sending_nowhere(site.settings)
        return Intake(settings, site.database, site.store)

    origin = Origin(sender=f"upload:{user.name}", address=address_of(request), via=Via.UPLOAD)
    arrivals = await receive_objects(request, site, origin, admit)
    if not arrivals:
        raise HTTPException(400, "No file was chosen")
    response = await to_thread.run_sync(_go_on, request, site, user, arrivals)
    if choices.get("deliver"):
        response.delete_cookie(_KEEPS, path="/upload")
    elif choices.get("has_choice"):
        response.set_cookie(_KEEPS, "1", _A_YEAR_SECONDS, path="/upload", httponly=True)
    return response


def _go_on(request: Request, site: Site, user: Caller, arrivals: list[Arrival]) -> Response:
    studies = {each.study_id for each in arrivals}
    with site.database.read() as connection:
        is_plain = len(studies) == 1 and None not in studies and not _repeats(connection, arrivals)
    if is_plain:
        tell(request, f"Received {counted(len(arrivals), 'file')}.")
        return redirect(f"/studies/{studies.pop()}")
    site.uploads.put(
        (user.actor, key := secrets.token_hex(6)), [replace(each, identity=None) for each in arrivals]
    )
    return redirect(f"/upload?receipt={key}")


def _repeats(connection: Connection, arrivals: list[Arrival]) -> set[int]:
    """The images whose UID had come before."""
    earlier = images.alias()
    alike = exists().where(
        earlier.c.sop_instance_uid == images.c.sop_instance_uid, earlier.c.id + 0 < images.c.id
    )
    ours = images.c.id.in_([each.image_id for each in arrivals if each.image_id])
    return set(connection.scalars(select(images.c.id).where(ours, images.c.sop_instance_uid != "", alike)))


def _sending_nowhere(settings: Settings) -> Settings:
    """By a rule and not by silence, so that going live with a period leaves these results here too."""
    rules = tuple(rule.model_copy(update={"destinations": ()}) for rule in (*settings.rules, Rule()))
    return settings.model_copy(update={"rules": rules})
