"""The JSON API. Each route is a few lines over the functions that the pages and the command line call too."""

from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Query, Request, Response

from node.audit.access_log import stream_search
from node.audit.drift import UnitDay, marks_per_day
from node.audit.events import Event, EventQuery
from node.audit.queries import NUMBER_LIMIT, ImageQuery, ImageRow
from node.audit.reconcile import Reconciliation, reconcile
from node.audit.trace import StudyTrace, trace_study
from node.audit.verify import Verification, verify_on_record
from node.errors import NotOnRecordError
from node.operate.actions import act
from node.operate.rerun import Rerun, rerun_image
from node.operate.stored_image import stored_image
from node.records import Action
from node.state.database.rows import load_study
from node.web import downloads
from node.web.access import caller_who_may
from node.web.accounts.roles import Caller, Right
from node.web.api_shared import Done, Operator, Viewer, api_router
from node.web.downloads import Format
from node.web.search import Before, EventSearch, ImageSearch, Within
from node.web.site import CurrentSite, Number, Site
from node.web.status import NodeStatus, node_status
from node.web.study_list import Order, StudyPage, search_studies

router = api_router()

Auditor = Annotated[Caller, caller_who_may(Right.AUDIT)]
As = Annotated[Format, Query(alias="format", description="`json` is one object a line")]


def _lines_of(kind: type) -> dict[str, Any]:
    described = {"model": kind, "description": "One of these a line", "content": {"text/csv": {}}}
    return {"response_class": Response, "responses": {200: described}, "tags": ["Audit"]}


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request, _: Viewer) -> dict[str, Any]:
    return request.app.openapi()  # type: ignore[no-any-return]


@router.get("/status", tags=["Monitoring"])
def status(site: CurrentSite, _: Viewer) -> NodeStatus:
    """The queue, senders, destinations, disk and certificates."""
    with site.database.read() as connection:
        return node_status(site, connection)


@router.get("/studies", tags=["Studies"])
def list_studies(
    site: CurrentSite,
    caller: Viewer,
    search: ImageSearch,
    before: Before = None,
    order: Annotated[Order, Query(description="By score, those without one come last")] = Order.NEWEST,
    unresolved: Annotated[
        bool, Query(description="With the status `failed` or `skipped`: only views that still lack a result")
    ] = False,
) -> StudyPage:
    """The studies that hold a matching image, 50 at a time."""
    return search_studies(site, caller, search.criteria, before, order, unresolved=unresolved)


@router.get("/studies/{study_id}", tags=["Studies"])
def trace(site: CurrentSite, caller: Viewer, study_id: Number) -> StudyTrace:
    """All that is on record about a study, also after its files are gone."""
    with site.database.read() as connection:
        found = trace_study(connection, site.settings, study_id)
    site.note_view(caller, study_id)
    return found


@router.post("/studies/{study_id}/{action}", tags=["Studies"])
def operate(
    site: CurrentSite,
    caller: Operator,
    study_id: Number,
    action: Action,
    image: Annotated[int | None, Query(ge=1, lt=NUMBER_LIMIT, description="Only this image")] = None,
    destination: Annotated[str | None, Query(description="Only the results for this one")] = None,
) -> Done:
    """Retry, resend, re-analyze or cancel. 409 if there is nothing to act on."""
    return Done(act_on(site, caller, action, study_id, image, destination))


def act_on(
    site: Site, caller: Caller, action: Action, study_id: int, image_id: int | None, destination: str | None
) -> str:
    with site.database.read() as connection:
        load_study(connection, study_id)
        if image_id and stored_image(connection, image_id).study_id != study_id:
            raise NotOnRecordError(f"Image {image_id} is not in study {study_id}")
    scope: dict[str, Any] = {"study_id": study_id, "image_id": image_id, "destination": destination}
    return act(site.settings, site.database, action, actor=caller.actor, **scope)


@router.get("/results/{result_id}", tags=["Studies"], response_class=Response)
def download_result(site: CurrentSite, caller: Viewer, result_id: Number) -> Response:
    """A result's DICOM file, byte for byte as it is sent."""
    return downloads.result_file(site, caller, result_id)


@router.get("/images", **_lines_of(ImageRow))
def export_images(
    site: CurrentSite, caller: Auditor, search: ImageSearch, form: As = Format.JSON
) -> Response:
    """Every matching image with its outcome, newest first, streamed."""
    rows = stream_search(site.database, caller.actor, ImageQuery, search.criteria)
    return downloads.export("images", ImageRow, rows, form)


@router.get("/events", **_lines_of(Event))
def export_events(
    site: CurrentSite, caller: Auditor, search: EventSearch, form: As = Format.JSON
) -> Response:
    """Every matching event of the audit log, newest first, streamed."""
    rows = stream_search(site.database, caller.actor, EventQuery, search.criteria)
    return downloads.export("events", Event, rows, form)


@router.get("/marks", **_lines_of(UnitDay))
def export_marks(site: CurrentSite, _: Viewer, period: Within, form: As = Format.JSON) -> Response:
    """Marks per image, by unit and day."""
    with site.database.read() as connection:
        return downloads.export("marks", UnitDay, marks_per_day(connection, period), form)


@router.get("/reconciliation", tags=["Audit"])
def reconciliation(site: CurrentSite, _: Auditor, period: Within) -> Reconciliation:
    """A period's images by outcome, its deliveries, and whether the counts add up."""
    with site.database.read() as connection:
        return reconcile(connection, period)


@router.post("/verification", tags=["Audit"])
async def verify(
    site: CurrentSite,
    caller: Auditor,
    head: Annotated[str | None, Query(description="A head kept earlier")] = None,
) -> Verification:
    """Checks the whole log against its hashes, so it takes a while."""
    return await to_thread.run_sync(
        verify_on_record, site.database, caller.actor, head, limiter=site.checking
    )


@router.post("/images/{image_id}/rerun", tags=["Audit"])
async def rerun(site: CurrentSite, caller: Auditor, image_id: Number) -> Rerun:
    """Analyzes a stored image again and compares. Nothing is stored or sent."""
    run = partial(rerun_image, site.settings, site.database, site.store, image_id, actor=caller.actor)
    return await to_thread.run_sync(run, limiter=site.checking)
