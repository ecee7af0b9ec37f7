"""Stands before the application: turns away what is misdirected or too large, and hardens every answer."""

import logging
import traceback
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from node.web.site import Site

log = logging.getLogger("mammonode")

MAX_FORM_BYTES = 64 * 1024
_STREAMED = ("/dicom-web/", "/upload")  # these read their own bodies, once the caller is known
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._site, self._web, self._app = site, site.settings.web, app
        self._limited = RequestBodyLimitMiddleware(app, MAX_FORM_BYTES)
        own_name = self._web.url.host if self._web.url else self._web.host
        names = ["localhost", "127.0.0.1", "[::1]", str(own_name)]
        self._checked: ASGIApp = TrustedHostMiddleware(self._pass_on, names, www_redirect=False)
        if self._web.proxy:
            self._checked = ProxyHeadersMiddleware(self._checked, list(map(str, self._web.proxy)))  # type: ignore[arg-type,assignment]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._harden(MutableHeaders(scope=message), scope["path"])
            await send(message)

        if scope["path"] == "/health":  # probes call by address, and it tells nothing
            answer = self._limited
        elif refusal := self._refusal(scope):
            answer = PlainTextResponse(refusal, 403)  # type: ignore[assignment]
        else:
            answer = self._checked  # type: ignore[assignment]
        try:
            await answer(scope, receive, send_hardened)
        except Exception as error:  # its text may quote a header, so only the place is kept
            place = "".join(traceback.format_tb(error.__traceback__)[-8:])
            log.error("The console could not answer: %s\n%s", type(error).__name__, place)

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._app if scope["path"].startswith(_STREAMED) else self._limited)(scope, receive, send)

    def _refusal(self, scope: Scope) -> str | None:
        if self._web.proxy and not self._web.certificate:
            peer = ip_address(scope["client"][0])
            if not (peer.is_loopback or any(peer in network for network in self._web.proxy)):
                self._site.refusals.note(str(peer), "", "it came to the console past the proxy")
                return f"Use {self._web.address}"
        headers = Headers(scope=scope)
        if scope["method"] not in ("GET", "HEAD") and "origin" in headers:
            ours = (headers.get("host"), urlsplit(self._web.address).netloc)
            if headers["origin"].partition("://")[2] not in ours:
                return "The request comes from another site"
        return None

    def _harden(self, headers: MutableHeaders, path: str) -> None:
        headers.update(_HEADERS)
        # A shared workstation keeps no patient's data on its disk.
        headers["Cache-Control"] = "no-cache" if path.startswith("/static/") else "no-store"
        if self._web.address.startswith("https:"):
            headers["Strict-Transport-Security"] = "max-age=15552000"
