"""Pages from templates. Every value is escaped, so what a header says stays text."""

import re
from datetime import datetime
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from anyio import from_thread
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from node import RESEARCH_USE, VERSION
from node.analysis.results.classes import RECALL_REASONS
from node.audit.wording import KIND_NAMES, counted
from node.state.database.transaction import utc_now
from node.web.access import BACKGROUND, form_token
from node.web.accounts.roles import Right

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def page(request: Request, name: str, status: int = 200, /, **values: Any) -> Response:
    is_told = "notice" in request.session and BACKGROUND not in request.headers
    shared = {
        "user": getattr(request.state, "caller", None),
        "settings": request.app.state.site.settings,
        "receiving_faults": partial(from_thread.run, request.app.state.site.health.faults),
        "csrf": form_token(request),
        "notice": request.session.pop("notice") if is_told else None,
        "path": request.url.path,
        "asked": dict(request.query_params),
    }
    return HTMLResponse(_TEMPLATES.get_template(f"{name}.html").render(shared | values), status)


def redirect(path: str) -> Response:
    return RedirectResponse(path, HTTPStatus.SEE_OTHER)


def tell(request: Request, text: str, *, is_fault: bool = False) -> None:
    """For the next page to show. It travels in the cookie, so it must name no patient."""
    request.session["notice"] = {"text": text[:500], "tone": "fault" if is_fault else "done"}


def with_query(path: str, values: dict[str, Any], **changes: Any) -> str:
    query = urlencode({name: value for name, value in (values | changes).items() if value})
    return f"{path}?{query}" if query else path


def _age(moment: datetime) -> str:
    seconds = (utc_now() - moment).total_seconds()
    unit, length = next(((unit, n) for unit, n in _UNITS if abs(seconds) >= 2 * n), ("second", 1))
    return counted(int(abs(seconds) // length), unit)


def _person(name: str) -> str:
    """Family name first, in each script that the name is written in (PS3.5 6.2.1)."""
    groups = (group.partition("^") for group in name.split("="))
    written = (
        ", ".join(filter(None, (family, rest.replace("^", " ").strip()))) for family, _, rest in groups
    )
    return " / ".join(filter(None, written))


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(
    RESEARCH_USE=RESEARCH_USE,
    VERSION=VERSION,
    KIND_NAMES=KIND_NAMES,
    RECALL_REASONS=RECALL_REASONS,
    Right=Right,
    with_query=with_query,
    now=utc_now,
)
_TEMPLATES.tests.update(day=re.compile(r"\d{4}-\d\d-\d\d").fullmatch)
_TEMPLATES.filters.update(
    age=_age,
    counted=counted,
    person=_person,
    number="{:,}".format,
    time="{:%Y-%m-%d %H:%M:%S}".format,
    dicom_date=lambda date: f"{date[:4]}-{date[4:6]}-{date[6:]}" if date else "",
    points=lambda outline: " ".join(f"{x:.2f},{y:.2f}" for x, y in outline),
)
