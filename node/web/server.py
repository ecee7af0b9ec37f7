"""The web server's process."""

import asyncio
import logging
import resource
import signal
import socket
from contextlib import suppress
from functools import partial

import anyio
import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from node.flow.receive.readiness import DATABASE_FAULT
from node.flow.steps import Shutdown, running
from node.settings.model import Settings
from node.state.database.base import OUTAGES
from node.state.database.opening import connect
from node.state.store.opening import open_store
from node.terminal.logs import start_logging
from node.web.app import make_app
from node.web.connections import Connection
from node.web.process import DRAIN_SECONDS, web_context
from node.web.site import Site

_OPEN_FILES = 16_384


class _Server(uvicorn.Server):
    async def main_loop(self) -> None:
        """Sleeps until it is told to stop, where uvicorn's own loop wakes ten times a second."""
        stop = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        if not self.should_exit:
            await stop.wait()


class PatientApp:
    """The application needs the database to start. Until it has, every request is told so."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._app: ASGIApp | None = None
        self._start()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            await anyio.to_thread.run_sync(self._start)
        failing = {"status": "failing", "faults": [DATABASE_FAULT], "detail": DATABASE_FAULT}
        await (self._app or JSONResponse(failing, 503))(scope, receive, send)

    def _start(self) -> None:
        with suppress(*OUTAGES):
            self._app = make_app(self._site)


def run_server(settings: Settings, port: socket.socket, log_level: int) -> None:
    start_logging(log_level)
    # It quotes the bytes that it stumbles on.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    _allow_many_files()
    site = Site(settings, connect(settings), open_store(settings))
    tls = web_context(settings.web)
    config = uvicorn.Config(
        PatientApp(site),
        ssl_context_factory=(lambda *_: tls) if tls else None,
        log_config=None,
        log_level="error",
        access_log=False,  # a query string may hold a patient ID, or the key of a link
        proxy_headers=False,  # the guard decides whom to believe
        lifespan="off",
        ws="none",
        # Twice the time-out, so that a sender who merely falls silent gets an answer that says so.
        http=partial(Connection, body_seconds=2 * settings.dicom.timeout_seconds),  # type: ignore[arg-type]
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    with running([site.transfers, site.refusals], Shutdown(), grace_seconds=1):
        _Server(config).run([port])


def _allow_many_files() -> None:
    """The usual 1024 are too few for a file behind each connection, and for TLS handshakes that never end."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(_OPEN_FILES, most)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))
