"""The search, a study's page, and what operators do there."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from node.audit.contents import mammograms_among
from node.audit.trace import trace_study
from node.operate.holds import claimants_of
from node.records import Action
from node.state.database.indexes import distinct_values
from node.state.database.rows import load_study
from node.state.database.tables import images
from node.web import downloads
from node.web.access import Viewer, user_who_may
from node.web.accounts.roles import Caller, Right
from node.web.api import act_on
from node.web.pages import corrections
from node.web.rendering import page, redirect, with_query
from node.web.search import Before, ImageCriteria, search_studies
from node.web.site import CurrentSite, Number
from node.web.viewer.panes import MAX_PANES, panes_of

router = APIRouter()

Operator = Annotated[Caller, user_who_may(Right.OPERATE)]

MAX_ROWS = 200  # in each of the page's lists; the trace has all
_ROUTINE = ("job.running", "result.created", "delivery.pending", "commitment.requested", "study.viewed")


@router.post("/search")
async def search(
    request: Request, site: CurrentSite, user: Viewer, to: Annotated[Literal["/studies", "/audit"], Form()]
) -> Response:
    """Moves the text of a search form out of the address."""
    asked = {name: str(value) for name, value in (await request.form()).items() if name not in ("csrf", "to")}
    text = asked.pop("q", "").strip()
    if asked.get("status") == "undelivered":
        asked |= {"status": "", "undelivered": "true"}
    return redirect(with_query(to, asked, find=text and site.hide_search(user, text)))


@router.get("/studies")
def list_studies(
    request: Request, site: CurrentSite, user: Viewer, criteria: ImageCriteria, before: Before = None
) -> Response:
    found = search_studies(site, user, criteria, before)
    with site.database.read() as connection:
        senders = distinct_values(connection, images.c.sender)
    return page(request, "studies", found=found, criteria=criteria, senders=senders)


@router.get("/studies/{study_id}")
def study(
    request: Request,
    site: CurrentSite,
    user: Viewer,
    study_id: Number,
    skip: Annotated[int, Query(ge=0, le=10**6)] = 0,
) -> Response:
    with site.database.read() as connection:
        trace = trace_study(connection, site.settings, study_id, without=_ROUTINE, most_events=MAX_ROWS)
        mammograms = mammograms_among(trace.images)
        panes = panes_of(connection, mammograms[skip : skip + MAX_PANES])
        name = load_study(connection, study_id).patient_name
        claimants = claimants_of(connection, study_id)
    site.note_view(user, study_id)
    paging = {"skip": skip, "mammograms": len(mammograms), "MAX_PANES": MAX_PANES, "MAX_ROWS": MAX_ROWS}
    names = {image.id: image.name for image in trace.images}
    return page(
        request,
        "study",
        study=trace,
        patient_name=name,
        panes=panes,
        names=names,
        claimants=claimants,
        **paging,
    )


@router.post("/studies/{study_id}/{action}")
def operate(
    request: Request,
    site: CurrentSite,
    user: Operator,
    study_id: Number,
    action: Action,
    destination: Annotated[str, Form()] = "",
) -> Response:
    done = partial(act_on, site, user, action, study_id, None, destination or None)
    return corrections.attempt(request, done, f"/studies/{study_id}")


@router.get("/results/{result_id}")
def download_result(site: CurrentSite, user: Viewer, result_id: Number) -> Response:
    return downloads.result_file(site, user, result_id)
