"""What the API's routes have in common."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request

from node.web.access import caller_who_may
from node.web.accounts.roles import Caller, Right

Viewer = Annotated[Caller, caller_who_may(Right.VIEW)]
Operator = Annotated[Caller, caller_who_may(Right.OPERATE)]


@dataclass(frozen=True)
class Done:
    message: str


def api_router(*tags: str) -> APIRouter:
    return APIRouter(prefix="/api", tags=list(tags), dependencies=[Depends(_refuse_unknown_parameters)])


async def _refuse_unknown_parameters(request: Request) -> None:
    """A mistyped filter must not give an export of everything."""
    described = (
        request.app.openapi()["paths"].get(request.scope["route"].path, {}).get(request.method.lower(), {})
    )
    known = sorted(each["name"] for each in described.get("parameters", ()) if each["in"] == "query")
    for name in request.query_params.keys() - known:
        raise HTTPException(400, f"Unknown parameter {name[:64]!r}; this takes {', '.join(known) or 'none'}")
