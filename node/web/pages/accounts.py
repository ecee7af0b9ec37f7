"""Users and tokens."""

import secrets
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from node.web.access import user_who_may
from node.web.accounts import tokens, users
from node.web.accounts.handouts import SHOWN_MINUTES, Handout
from node.web.accounts.login_keys import digest_of
from node.web.accounts.names import AccountError
from node.web.accounts.roles import USER_ROLES, Caller, Right, Role
from node.web.rendering import page, redirect, tell
from node.web.site import CurrentSite, Site

router = APIRouter()

Manager = Annotated[Caller, user_who_may(Right.MANAGE)]
Text = Annotated[str, Form(max_length=200)]
ChosenRole = Annotated[Role, Form()]


@router.get("/accounts")
def accounts(request: Request, site: CurrentSite, _: Manager, new: str = "") -> Response:
    return page(
        request,
        "accounts",
        users=users.list_users(site.database),
        tokens=tokens.list_tokens(site.database),
        handout=site.handouts.find(request.session["pass"], new),
        shown_minutes=SHOWN_MINUTES,
        page_id=secrets.token_hex(8),
        user_roles=USER_ROLES,
        token_roles=list(Role),
    )


@router.post("/accounts/users")
def add_user(
    request: Request, site: CurrentSite, user: Manager, name: Text, role: ChosenRole, page_id: Text = ""
) -> Response:
    def make() -> Handout:
        return _link(site, name, users.add_user(site.database, user.actor, name, role))

    return _hand_out(request, site, make, page_id, name, role)


@router.post("/accounts/users/reset")
def reset_user(
    request: Request, site: CurrentSite, user: Manager, name: Text, page_id: Text = ""
) -> Response:
    def make() -> Handout:
        return _link(site, name, users.reset_user(site.database, user.actor, name))

    return _hand_out(request, site, make, page_id, name)


@router.post("/accounts/users/role")
def change_role(request: Request, site: CurrentSite, user: Manager, name: Text, role: ChosenRole) -> Response:
    return _change(request, lambda: users.change_role(site.database, user.actor, name, role))


@router.post("/accounts/users/remove")
def remove_user(request: Request, site: CurrentSite, user: Manager, name: Text) -> Response:
    return _change(request, lambda: users.remove_user(site.database, user.actor, name))


@router.post("/accounts/tokens")
def add_token(
    request: Request, site: CurrentSite, user: Manager, name: Text, role: ChosenRole, page_id: Text = ""
) -> Response:
    def make() -> Handout:
        return Handout("token", name, tokens.add_token(site.database, user.actor, name, role))

    return _hand_out(request, site, make, page_id, name, role)


@router.post("/accounts/tokens/revoke")
def revoke_token(request: Request, site: CurrentSite, user: Manager, name: Text) -> Response:
    def revoke() -> str:
        tokens.revoke_token(site.database, user.actor, name)
        return f"The token {name} is revoked."

    return _change(request, revoke)


def _link(site: Site, name: str, key: str | None) -> Handout:
    assert key, "a user without a password has a link"
    return Handout("link", name, users.link_to(site.settings, key))


def _hand_out(
    request: Request, site: Site, make: Callable[[], Handout], page_id: str, *fields: str
) -> Response:
    """The same form from the same page leads to the same handout, and so does a reload."""
    key = digest_of(repr((request.url.path, page_id or secrets.token_hex(8), fields)))[:16]
    try:
        site.handouts.make_once(request.session["pass"], key, make)
    except AccountError as error:
        return _refuse(request, error)
    return redirect(f"/accounts?new={key}")


def _change(request: Request, change: Callable[[], str]) -> Response:
    try:
        tell(request, change())
    except AccountError as error:
        return _refuse(request, error)
    return redirect("/accounts")


def _refuse(request: Request, error: AccountError) -> Response:
    tell(request, f"{error}.", is_fault=True)
    return redirect("/accounts")
