"""Who is calling, and whether they may. A page takes a session; the API takes a token, or a session to read."""

import re
import secrets
import time
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import select

from node.audit.access_log import record_if_possible
from node.settings.peers import is_loopback
from node.state.database.tables import images, studies
from node.state.database.transaction import Transaction
from node.web.accounts.login_keys import Purpose, end_key, find_key, issue_key
from node.web.accounts.roles import RIGHTS, Caller, Right
from node.web.accounts.tokens import bearer_of
from node.web.site import CurrentSite, Site, address_of

BACKGROUND = "x-background"  # marks a page's own refresh, which is no sign that somebody is there
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class SignInNeededError(Exception):
    """A page was asked for without a session."""

    def __init__(self, then: str = "") -> None:
        self.then = then  # where to go on, if not back


def start_session(request: Request, transaction: Transaction, name: str) -> None:
    if former := request.session.get("pass"):
        end_key(transaction, former)
    request.session.clear()
    request.session.update({"pass": issue_key(transaction, Purpose.SESSION, name), "seen": time.time()})
    request.session["actor"] = transaction.actor
    transaction.audit("user.signed_in", address=address_of(request))


def form_token(request: Request) -> str:
    if "csrf" not in request.session:
        request.session["csrf"] = secrets.token_hex(16)
    return str(request.session["csrf"])


def check_form_token(request: Request, given: object) -> None:
    expected = request.session.get("csrf")
    if not (
        expected and isinstance(given, str) and secrets.compare_digest(given.encode(), expected.encode())
    ):
        raise HTTPException(403, "The form is out of date, so nothing was done. Open the page again")


async def own_form(request: Request) -> None:
    """Guards every form against being sent from another site."""
    if request.method not in ("GET", "HEAD"):
        check_form_token(request, (await request.form()).get("csrf"))


def _session_user(request: Request, site: Site) -> Caller | None:
    session, now = request.session, time.time()
    idle = (now - session.get("seen", 0)) / (site.settings.web.idle_minutes * 60)
    if idle > 1:
        return None
    with site.database.read() as connection:
        user = find_key(connection, session["pass"], Purpose.SESSION)
    if user and idle > 0.02 and BACKGROUND not in request.headers:
        session["seen"] = now  # not every time: a picture's late answer would set an older cookie
    return Caller(name=user.name, role=user.role) if user and user.name and user.role else None


def is_browsing(request: Request) -> bool:
    """A person followed a link, and so should get a page whatever the address."""
    return (
        "text/html" in request.headers.get("accept", "")
        and "authorization" not in request.headers
        and request.method == "GET"
    )


def _allowed(request: Request, site: Site, caller: Caller, right: Right) -> Caller:
    request.state.caller = caller
    if not caller.may(right):
        route = f"{request.method} {request.scope['route'].path}"  # the address itself may hold a UID
        given = request.path_params.items()
        numbers = {name: int(value) for name, value in given if re.fullmatch(r"[0-9]{1,18}", value)}
        if site.is_news(caller.actor, route, *numbers.values()):
            detail = {"route": route, "role": caller.role, **_on_record(site, numbers)}
            record_if_possible(site.database, caller.actor, "access.refused", **detail)
        raise HTTPException(403, f"The role {caller.role} does not allow this")
    return caller


def _on_record(site: Site, numbers: dict[str, int]) -> dict[str, int]:
    """So that the log of a study has the refusal, and no later study inherits it."""
    with site.database.read() as connection:
        if "image_id" in numbers:
            study = select(images.c.study_id).where(images.c.id == numbers["image_id"])
        else:
            study = select(studies.c.id).where(studies.c.id == numbers.get("study_id", 0))
        return numbers | {"study_id": found} if (found := connection.scalar(study)) else {}


def user_who_may(right: Right, *, checks_form: bool = True) -> Any:
    def user(request: Request, site: CurrentSite) -> Caller:
        if caller := _session_user(request, site):
            return _allowed(request, site, caller, right)
        raise SignInNeededError

    async def user_with_own_form(request: Request, caller: Annotated[Caller, Depends(user)]) -> Caller:
        await own_form(request)
        return caller

    return Depends(user_with_own_form if checks_form else user)


def _api_caller(
    request: Request, site: Site, bearer: HTTPAuthorizationCredentials | None, right: Right
) -> Caller:
    if bearer:
        found = bearer_of(site.database, bearer.credentials)
    else:
        found = _session_user(request, site) if request.method == "GET" else None
    if found:
        return _allowed(request, site, found, right)
    if is_browsing(request):
        raise SignInNeededError
    if bearer or request.method != "GET":
        site.refusals.note(address_of(request), "", "it has no valid token for the API or STOW-RS")
    raise HTTPException(
        401, "Send a valid token, as `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"}
    )


def caller_who_may(right: Right) -> Any:
    def caller(request: Request, site: CurrentSite, bearer: _Bearer) -> Caller:
        return _api_caller(request, site, bearer, right)

    return Security(caller, scopes=roles_that_may(right))  # which the OpenAPI file then lists


def roles_that_may(right: Right) -> list[str]:
    return [str(role) for role, rights in RIGHTS.items() if right in rights]


def local_or_monitor(request: Request, site: CurrentSite, bearer: _Bearer) -> None:
    """A proxy on this machine connects from loopback too, and may speak for anybody."""
    is_forwarded = any(name in request.headers for name in ("forwarded", "x-forwarded-for"))
    is_local = is_loopback(address_of(request)) and not is_forwarded
    if not is_local or any(network.is_loopback for network in site.settings.web.proxy):
        _api_caller(request, site, bearer, Right.MONITOR)


Viewer = Annotated[Caller, user_who_may(Right.VIEW)]
