"""The auditor's pages: the log, a reconciliation, a verification and a re-run."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from node.audit.access_log import record_search
from node.audit.criteria import studies_identified
from node.audit.events import EventQuery
from node.audit.period import Period, PeriodError
from node.audit.reconcile import reconcile
from node.audit.verify import BadHeadError
from node.errors import NodeError
from node.state.database.indexes import distinct_values
from node.state.database.tables import audit_events
from node.state.database.transaction import utc_now
from node.web import api
from node.web.access import user_who_may
from node.web.accounts.roles import Caller, Right
from node.web.rendering import page, redirect, tell, with_query
from node.web.search import PAGE_ROWS, Before, EventSearch
from node.web.site import CurrentSite, Number

router = APIRouter()

Auditor = Annotated[Caller, user_who_may(Right.AUDIT)]


@router.get("/audit")
def log(
    request: Request, site: CurrentSite, user: Auditor, search: EventSearch, before: Before = None
) -> Response:
    criteria = search.typed
    with site.database.read() as connection:
        events = (
            [] if search.fault else EventQuery(connection, criteria).page(connection, before, PAGE_ROWS + 1)
        )
        actions = distinct_values(connection, audit_events.c.action)
        is_unknown = (
            not events and criteria.identifiers.given and not studies_identified(connection, criteria)
        )
    shown = events[:PAGE_ROWS]
    if not search.fault:
        numbers = (each.study_id for each in shown if each.study_id)
        record_search(site.database, user.actor, EventQuery.subject, criteria, numbers)
    found = {"events": shown, "next": shown[-1].id if len(events) > PAGE_ROWS else None, "actions": actions}
    return page(
        request, "audit", search.status, criteria=criteria, fault=search.fault, is_unknown=is_unknown, **found
    )


@router.get("/audit/reconcile")
def reconciliation(
    request: Request, site: CurrentSite, _: Auditor, since: str = "", until: str = ""
) -> Response:
    if not request.query_params:
        return redirect(with_query(request.url.path, {"since": f"{utc_now():%Y-%m}-01"}))
    try:
        period = Period.parse(since, until)
    except PeriodError as error:
        return page(request, "reconcile", 400, found=None, fault=error)
    with site.database.read() as connection:
        return page(request, "reconcile", found=reconcile(connection, period), period=period, fault=None)


@router.get("/audit/verify")
def verification_form(request: Request, _: Auditor) -> Response:
    return page(request, "verify", found=None, head="", fault=None)


@router.post("/audit/verify")
async def verification(
    request: Request, site: CurrentSite, user: Auditor, head: Annotated[str, Form()] = ""
) -> Response:
    try:
        found = await api.verify(site, user, head.strip() or None)
    except BadHeadError as error:
        return page(request, "verify", 400, found=None, head=head, fault=str(error))
    return page(request, "verify", found=found, head=head, fault=None)


@router.post("/studies/{study_id}/images/{image_id}/rerun")
async def rerun(
    request: Request, site: CurrentSite, user: Auditor, study_id: Number, image_id: Number
) -> Response:
    try:
        found = await api.rerun(site, user, image_id)
    except NodeError as error:
        tell(request, f"{error}.", is_fault=True)
    else:
        said = [f"Image {image_id} was analyzed again, and the result is {found.verdict}"]
        tell(request, "; ".join([*said, *found.differences, *found.changes]) + ".", is_fault=not found.same)
    return redirect(f"/studies/{study_id}")
