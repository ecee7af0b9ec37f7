"""Users and tokens, and the page that describes the API."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from node.web.access import Viewer, user_who_may
from node.web.accounts import tokens, users
from node.web.accounts.roles import USER_ROLES, Caller, Right, Role
from node.web.rendering import page, redirect, tell
from node.web.site import CurrentSite, Site

router = APIRouter()

Manager = Annotated[Caller, user_who_may(Right.MANAGE)]
Name = Annotated[str, Form(max_length=200)]
ChosenRole = Annotated[Role, Form()]


@router.get("/accounts")
def accounts(request: Request, site: CurrentSite, _: Manager) -> Response:
    return _accounts_page(request, site)


@router.post("/accounts/users")
def add_user(request: Request, site: CurrentSite, user: Manager, name: Name, role: ChosenRole) -> Response:
    return _change(
        request, site, name, lambda: users.add_user(site.database, user.actor, name, role), shows="link"
    )


@router.post("/accounts/users/reset")
def reset_user(request: Request, site: CurrentSite, user: Manager, name: Name) -> Response:
    return _change(
        request, site, name, lambda: users.reset_user(site.database, user.actor, name), shows="link"
    )


@router.post("/accounts/users/role")
def change_role(request: Request, site: CurrentSite, user: Manager, name: Name, role: ChosenRole) -> Response:
    return _change(request, site, name, lambda: users.change_role(site.database, user.actor, name, role))


@router.post("/accounts/users/remove")
def remove_user(request: Request, site: CurrentSite, user: Manager, name: Name) -> Response:
    return _change(request, site, name, lambda: users.remove_user(site.database, user.actor, name))


@router.post("/accounts/tokens")
def add_token(request: Request, site: CurrentSite, user: Manager, name: Name, role: ChosenRole) -> Response:
    return _change(
        request, site, name, lambda: tokens.add_token(site.database, user.actor, name, role), shows="token"
    )


@router.post("/accounts/tokens/revoke")
def revoke_token(request: Request, site: CurrentSite, user: Manager, name: Name) -> Response:
    return _change(request, site, name, lambda: tokens.revoke_token(site.database, user.actor, name))


@router.get("/reference")
def reference(request: Request, _: Viewer) -> Response:
    paths = request.app.openapi()["paths"]
    routes = [
        {"path": path, "method": method.upper(), "tag": route["tags"][0], "parameters": [], **route}
        for path, methods in paths.items()
        for method, route in methods.items()
    ]
    return page(request, "reference", routes=routes)


def _change(
    request: Request, site: Site, name: str, change: Callable[[], str | None], shows: str = ""
) -> Response:
    """A new secret is shown in the answer itself, so that it passes through no cookie and no address."""
    try:
        secret = change()
    except users.AccountError as error:
        tell(request, f"{error}.", is_fault=True)
        return redirect("/accounts")
    if secret:
        value = users.link_to(site.settings, secret) if shows == "link" else secret
        return _accounts_page(request, site, {"kind": shows, "name": name, "value": value})
    tell(request, f"The change to {name} is made.")
    return redirect("/accounts")


def _accounts_page(request: Request, site: Site, secret: dict[str, Any] | None = None) -> Response:
    lists = {"users": users.list_users(site.database), "tokens": tokens.list_tokens(site.database)}
    return page(request, "accounts", secret=secret, user_roles=USER_ROLES, token_roles=list(Role), **lists)
