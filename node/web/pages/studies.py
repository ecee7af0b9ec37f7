"""The search, a study's page, and what operators do there."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from node.audit.contents import kinds_in, mammograms_among
from node.audit.criteria import studies_identified
from node.audit.trace import trace_study
from node.operate.holds import claimants_of
from node.records import Action
from node.state.database.indexes import distinct_values
from node.state.database.rows import load_study
from node.state.database.tables import images
from node.web import downloads
from node.web.access import SignInNeededError, Viewer, own_form, user_who_may
from node.web.accounts.roles import Caller, Right
from node.web.api import act_on
from node.web.api import trace as whole_trace
from node.web.pages import corrections
from node.web.rendering import page, redirect, with_query
from node.web.search import Before, ImageSearch
from node.web.site import CurrentSite, Number, Site
from node.web.study_list import Order, StudyPage, search_studies
from node.web.viewer.panes import MAX_PANES, panes_of

router = APIRouter()

Operator = Annotated[Caller, user_who_may(Right.OPERATE)]

MAX_ROWS = 200  # in each of the page's lists; the trace has all
_ROUTINE = ("job.running", "result.created", "delivery.pending", "commitment.requested", "study.viewed")


async def _search_address(request: Request, site: Site, actor: str) -> str:
    """Moves the text of a search form out of the address."""
    asked = {name: str(value) for name, value in (await request.form()).items() if name != "csrf"}
    to, text = "/audit" if asked.pop("to", "") == "/audit" else "/studies", asked.pop("q", "").strip()
    if (status := asked.get("status")) in ("undelivered", "partly_searched"):
        asked |= {"status": "", status: "true"}
    return with_query(to, asked, find=text and site.hide_search(actor, text))


async def _keep_search_if_signed_out(request: Request, site: CurrentSite) -> AsyncIterator[None]:
    try:
        yield
    except SignInNeededError:
        if actor := request.session.get("actor"):
            await own_form(request)
            raise SignInNeededError(await _search_address(request, site, actor)) from None
        raise


@router.post("/search", dependencies=[Depends(_keep_search_if_signed_out, scope="function")])
async def search(request: Request, site: CurrentSite, user: Viewer) -> Response:
    return redirect(await _search_address(request, site, user.actor))


@router.get("/studies")
def list_studies(
    request: Request,
    site: CurrentSite,
    user: Viewer,
    search: ImageSearch,
    before: Before = None,
    order: Order = Order.NEWEST,
    every: bool = False,
) -> Response:
    found, hidden = StudyPage([], None), 0
    if not search.fault:
        found = search_studies(site, user, search.criteria, before, order, unresolved=not every)
    with site.database.read() as connection:
        senders = distinct_values(connection, images.c.sender)
        if not found.studies and not search.fault:
            hidden = len(studies_identified(connection, search.criteria))
    shown = {"found": found, "hidden": hidden, "order": order, "senders": senders}
    return page(request, "studies", search.status, criteria=search.typed, fault=search.fault, **shown)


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
        panes = panes_of(connection, mammograms, trace.lesions, skip)
        name = load_study(connection, study_id).patient_name
        claimants, kinds = claimants_of(connection, study_id), kinds_in(connection, study_id)
    site.note_view(user, study_id)
    paging = {"skip": skip, "mammograms": len(mammograms), "MAX_PANES": MAX_PANES, "MAX_ROWS": MAX_ROWS}
    names = {each.id: ", ".join(filter(None, (each.name, kinds.get(each.id)))) for each in trace.images}
    names |= {pane.image.id: pane.place.label for pane in panes}  # which tell repeats apart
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


@router.get("/studies/{study_id}/trace")
def download_trace(site: CurrentSite, user: Viewer, study_id: Number) -> Response:
    return downloads.trace_file(whole_trace(site, user, study_id))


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
