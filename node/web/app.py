"""Puts the routes together, and turns errors into pages or JSON."""

import logging
import secrets
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy import select
from starlette.exceptions import HTTPException
from starlette.middleware.sessions import SessionMiddleware
from starlette.types import ASGIApp

from node import RESEARCH_USE, VERSION
from node.audit.access_log import UnloggedAccessError
from node.audit.period import PeriodError
from node.audit.verify import BadHeadError
from node.errors import NodeError, NotOnRecordError
from node.state.database.base import OUTAGES, Database, outage_cause
from node.state.database.tables import facts
from node.web import api, api_corrections, api_reading, monitoring, stow
from node.web.access import SignInNeededError, is_browsing
from node.web.guard import Guard
from node.web.pages import accounts, audit, corrections, overview, reading, reference, signin, studies, upload
from node.web.rendering import page, redirect
from node.web.returning import after_sign_in_ended, page_of_form, sign_in_and_return
from node.web.search import ExpiredSearchError
from node.web.site import Site

log = logging.getLogger("mammonode")

_COOKIE_KEY = "cookie-key"
_FOR_PROGRAMS = ("/api/", "/dicom-web/", "/health", "/metrics")
# Any other NodeError is a conflict with the state of things.
_STATUSES = {
    NotOnRecordError: 404,
    PeriodError: 400,
    BadHeadError: 400,
    ExpiredSearchError: 410,
    UnloggedAccessError: 503,
}


def make_app(site: Site) -> ASGIApp:
    app = FastAPI(
        title="mammonode",
        version=VERSION,
        summary=RESEARCH_USE,
        openapi_url=None,  # served behind a sign-in; FastAPI's own pages load scripts from outside
        redirect_slashes=False,
    )
    app.state.site = site
    # Corrections come first, or the route of a study's other actions would take their paths.
    for module in (api_corrections, api, api_reading, stow, monitoring):
        app.include_router(module.router)
    for module in (signin, overview, corrections, studies, reading, upload, audit, reference, accounts):
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (
        SignInNeededError,
        HTTPException,
        RequestValidationError,
        NodeError,
        OSError,
        *OUTAGES,
        Exception,
    ):
        app.add_exception_handler(kind, _answer_error)
    web = site.settings.web
    with_sessions = SessionMiddleware(
        app,
        secret_key=_cookie_key(site.database),
        session_cookie=f"mammonode-{web.port}",  # browsers share cookies between the ports of one host
        max_age=None,
        https_only=web.address.startswith("https:"),
    )
    return Guard(with_sessions, site)


def _cookie_key(database: Database) -> str:
    """It signs cookies, and yet cannot make a session, as that also takes a secret whose hash alone is kept."""
    query = select(facts.c.value).where(facts.c.name == _COOKIE_KEY)
    with database.read() as connection:
        if key := connection.scalar(query):
            return str(key)
    with database.write() as transaction:
        if not (key := transaction.connection.scalar(query)):
            transaction.insert(facts, name=_COOKIE_KEY, value=(key := secrets.token_hex(32)))
    return str(key)


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, SignInNeededError):
        return sign_in_and_return(error.then) if error.then else after_sign_in_ended(request)
    status, message = _explain(error)
    is_for_programs = request.url.path.startswith(_FOR_PROGRAMS)
    if is_for_programs and not is_browsing(request):
        return JSONResponse({"detail": message}, status, getattr(error, "headers", None))
    if status == 405 and request.method == "GET" and not is_for_programs:
        return redirect(page_of_form(request.url.path))
    return page(request, "error", status, message=message, code=status)


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return (
            error.status_code,
            "There is nothing at this address" if error.status_code == 404 else error.detail,
        )
    if isinstance(error, RequestValidationError):
        return 422, "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
    if isinstance(error, NodeError):
        return _STATUSES.get(type(error), 409), str(error)
    if isinstance(error, (OSError, *OUTAGES)):
        log.warning("The console waits for the database or the store: %s", outage_cause(error))
        return 503, "The database or the store is full or out of reach. Try again in a moment"
    return 500, "An internal error; the node's log has the place"
