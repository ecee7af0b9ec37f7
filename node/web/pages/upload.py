"""Trying the node without a modality."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response

from node.audit.wording import counted
from node.flow.receive.intake import Intake, Origin
from node.settings.model import Settings
from node.settings.peers import Rule
from node.web.access import check_form_token, user_who_may
from node.web.accounts.roles import Caller, Right
from node.web.arrivals import receive_objects
from node.web.rendering import page, redirect, tell
from node.web.site import CurrentSite, address_of
from node.web.status import UPLOADER

router = APIRouter()

Uploader = Annotated[Caller, user_who_may(Right.SEND, checks_form=False)]  # it is checked as it streams in


@router.get("/upload")
def upload_form(request: Request, _: Uploader) -> Response:
    return page(request, "upload", arrivals=[])


@router.post("/upload")
async def upload(request: Request, site: CurrentSite, user: Uploader) -> Response:
    def admit(fields: dict[str, str]) -> Intake:
        check_form_token(request, fields.get("csrf"))
        settings = site.settings if fields.get("deliver") else _sending_nowhere(site.settings)
        return Intake(settings, site.database, site.store)

    origin = Origin(sender=UPLOADER + user.name, address=address_of(request), via="upload")
    arrivals = await receive_objects(request, site, origin, admit)
    if not arrivals:
        raise HTTPException(400, "No file was chosen")
    studies = {each.study_id for each in arrivals}
    if len(studies) > 1 or None in studies:
        return page(request, "upload", 200 if studies != {None} else 400, arrivals=arrivals)
    tell(request, f"Received {counted(len(arrivals), 'file')}.")
    return redirect(f"/studies/{studies.pop()}")


def _sending_nowhere(settings: Settings) -> Settings:
    """By a rule and not by silence, so that going live with a period leaves these results here too."""
    rules = tuple(rule.model_copy(update={"destinations": ()}) for rule in (*settings.rules, Rule()))
    return settings.model_copy(update={"rules": rules})
