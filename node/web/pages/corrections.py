"""The page of what waits for a person, and the forms for holds, withdrawals, going live and erasure."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import Field

from node.audit.attention import count_held, count_to_remove, held_studies, removals
from node.audit.criteria import as_meant
from node.audit.period import Period
from node.audit.queries import NUMBER_LIMIT
from node.errors import NodeError
from node.operate.erase.erasure import erase_patient, preview_erasure
from node.operate.erase.patient import SharedIdError
from node.operate.holds import settle_hold
from node.operate.sending import send_period
from node.operate.withdrawal import confirm_removed, reinstate_study, withdraw_study
from node.web.access import Viewer, user_who_may
from node.web.accounts.roles import Caller, Right
from node.web.rendering import page, redirect, tell
from node.web.site import CurrentSite, Number

router = APIRouter()

Operator = Annotated[Caller, user_who_may(Right.OPERATE)]
Manager = Annotated[Caller, user_who_may(Right.MANAGE)]
Text = Annotated[str, Form()]
RowNumber = Annotated[int, Field(ge=1, lt=NUMBER_LIMIT)]

_MAX_ROWS = 200


def attempt(request: Request, action: Callable[[], str], then: str) -> Response:
    """Goes on to a page that tells what was done, or why not."""
    try:
        tell(request, action())
    except NodeError as error:
        tell(request, f"Nothing was done. {error}.", is_fault=True)
    return redirect(then)


@router.get("/corrections")
def corrections(request: Request, site: CurrentSite, _: Viewer) -> Response:
    with site.database.read() as connection:
        return page(
            request,
            "corrections",
            held=held_studies(connection, _MAX_ROWS),
            held_count=count_held(connection),
            removals=removals(connection, site.settings, most=_MAX_ROWS),
            removal_count=count_to_remove(connection, site.settings),
        )


@router.post("/studies/{study_id}/correct")
def correct(
    request: Request, site: CurrentSite, user: Operator, study_id: Number, image: Annotated[RowNumber, Form()]
) -> Response:
    def settle() -> str:
        return settle_hold(site.settings, site.database, study_id, actor=user.actor, image_id=image)

    return attempt(request, settle, f"/studies/{study_id}")


@router.post("/studies/{study_id}/withdraw")
def withdraw(
    request: Request, site: CurrentSite, user: Operator, study_id: Number, reason: Text = ""
) -> Response:
    def action() -> str:
        return withdraw_study(site.database, study_id, actor=user.actor, reason=reason)

    return attempt(request, action, f"/studies/{study_id}")


@router.post("/studies/{study_id}/reinstate")
def reinstate(request: Request, site: CurrentSite, user: Operator, study_id: Number) -> Response:
    def action() -> str:
        return reinstate_study(site.settings, site.database, study_id, actor=user.actor)

    return attempt(request, action, f"/studies/{study_id}")


@router.post("/corrections/removed")
def removed(
    request: Request, site: CurrentSite, user: Operator, ids: Annotated[list[RowNumber] | None, Form()] = None
) -> Response:
    def action() -> str:
        return confirm_removed(site.settings, site.database, ids or [], actor=user.actor)

    return attempt(request, action, "/corrections")


@router.post("/corrections/resend")
def resend_period(
    request: Request,
    site: CurrentSite,
    user: Operator,
    since: Text = "",
    until: Text = "",
    destination: Text = "",
) -> Response:
    def action() -> str:
        period = Period.parse(since, until)
        return send_period(
            site.settings, site.database, period, destination=destination or None, actor=user.actor
        ).message

    return attempt(request, action, "/corrections")


@router.post("/corrections/erase")
def erase(
    request: Request,
    site: CurrentSite,
    user: Manager,
    patient: Text = "",
    issuer: Text = "",
    image: Annotated[RowNumber | None, Form()] = None,
    confirmed: Annotated[bool, Form()] = False,
) -> Response:
    """First shows what would go."""
    run = erase_patient if confirmed else preview_erasure
    her = (site.settings, site.database, site.store, as_meant(patient), issuer or None)
    asked_for = {"patient": patient, "issuer": issuer, "image": image}
    try:
        erasure = run(*her, actor=user.actor, image_id=image)
    except SharedIdError as error:
        return page(request, "namesakes", namesakes=error.namesakes, **asked_for)
    except NodeError as error:
        tell(request, f"{error}.", is_fault=True)
        return redirect("/corrections")
    return page(request, "erase", erasure=erasure, is_done=confirmed, **asked_for)
