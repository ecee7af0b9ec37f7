"""Signing in and out, one-time links, and one's own password."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response

from node.web.access import Viewer, own_form, start_session
from node.web.accounts import users
from node.web.accounts.login_keys import Purpose, end_key, find_key
from node.web.accounts.names import AccountError, plain_name
from node.web.accounts.throttle import WINDOW_SECONDS
from node.web.rendering import page, redirect, tell
from node.web.returning import own_address
from node.web.site import CurrentSite, Site, address_of

router = APIRouter()

Field = Annotated[str, Form(max_length=1000)]
_OWN_FORM = [Depends(own_form)]


@router.get("/signin")
def sign_in_form(request: Request, site: CurrentSite, next: str = "") -> Response:
    return _sign_in_page(request, site, next)


@router.post("/signin", dependencies=_OWN_FORM)
def sign_in(
    request: Request, site: CurrentSite, name: Field = "", password: Field = "", next: Field = ""
) -> Response:
    try:
        name = _prove(request, site, name, password)
    except HTTPException as refusal:
        return _sign_in_page(request, site, next, refusal.status_code, name, refusal.detail)
    return _enter(request, site, name, next)


@router.post("/signout")
def sign_out(request: Request, site: CurrentSite, user: Viewer) -> Response:
    with site.database.write(user.actor) as transaction:
        end_key(transaction, request.session["pass"])
        transaction.audit("user.signed_out")
    request.session.clear()
    return redirect("/signin")


@router.get("/welcome")
def welcome_form(request: Request, site: CurrentSite, key: str = "", study: str = "") -> Response:
    with site.database.read() as connection:
        guest = find_key(connection, key, Purpose.ENTRY)
    if guest and guest.name:
        with site.database.write() as transaction:
            end_key(transaction, key)
        return _enter(request, site, guest.name, f"/studies/{study}" if study else "/")
    return page(request, "welcome", key=key, owner=users.link_owner(site.database, key), name="", fault=None)


@router.post("/welcome", dependencies=_OWN_FORM)
def welcome(
    request: Request,
    site: CurrentSite,
    key: Field = "",
    name: Field = "",
    password: Field = "",
    again: Field = "",
) -> Response:
    try:
        name = users.follow_link(site.database, key, name, _typed_twice(password, again))
    except users.SpentLinkError:
        with suppress(HTTPException):  # after a double click, the first request has set this very password
            return _enter(request, site, _prove(request, site, name, password), "/")
        raise
    except AccountError as error:
        owner = users.link_owner(site.database, key)
        return page(request, "welcome", 400, key=key, owner=owner, name=name, fault=str(error))
    return _enter(request, site, name, "/")


@router.get("/password")
def password_form(request: Request, _: Viewer) -> Response:
    return page(request, "password", fault=None)


@router.post("/password")
def change_password(
    request: Request,
    site: CurrentSite,
    user: Viewer,
    current: Field = "",
    password: Field = "",
    again: Field = "",
) -> Response:
    try:
        _prove(request, site, user.name, current)
        users.change_password(site.database, user.name, _typed_twice(password, again))
    except (HTTPException, AccountError) as error:
        return page(request, "password", 400, fault=getattr(error, "detail", str(error)))
    response = _enter(request, site, user.name, "/")
    tell(request, "Your password is changed, and your other sessions have ended.")
    return response


def _sign_in_page(
    request: Request, site: Site, next: str, status: int = 200, name: str = "", fault: str | None = None
) -> Response:
    is_new = not users.has_administrator(site.database)
    return page(request, "signin", status, next=next, name=name, fault=fault, is_new=is_new)


def _prove(request: Request, site: Site, name: str, password: str) -> str:
    """Returns the name as it is kept."""
    name, address = plain_name(name), address_of(request)
    account = f"{name} {users.password_stamp(site.database, name)}"
    if not site.throttle.admit(account, address):
        site.refusals.note(address, "", "too many attempts to sign in")
        raise HTTPException(429, f"Too many attempts. Try again in {WINDOW_SECONDS // 60} minutes")
    is_user, is_right = users.check_password(site.database, name, password)
    if not is_right:
        # A name that is nobody's may be a password in the wrong field, so it is not written down.
        with site.database.write(f"user:{name}" if is_user else "unknown") as transaction:
            reason = "wrong password" if is_user else "no such user"
            transaction.audit("user.refused", address=address, reason=reason)
        raise HTTPException(401, "The name or the password is wrong")
    site.throttle.forgive(account, address)
    return name


def _enter(request: Request, site: Site, name: str, next: str) -> Response:
    with site.database.write(f"user:{name}") as transaction:
        start_session(request, transaction, name)
    return redirect(own_address(next))


def _typed_twice(password: str, again: str) -> str:
    if password != again:
        raise AccountError("The two passwords differ")
    return password
