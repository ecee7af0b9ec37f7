"""The web server's process."""

import asyncio
import logging
import signal
import socket

import uvicorn

from node.flow.steps import Shutdown, running
from node.settings.model import Settings
from node.state.database.opening import connect
from node.state.store.opening import open_store
from node.terminal.logs import start_logging
from node.web.app import make_app
from node.web.process import DRAIN_SECONDS, web_context
from node.web.site import Site

MAX_CONNECTIONS = 500


class _Server(uvicorn.Server):
    async def main_loop(self) -> None:
        """Sleeps until it is told to stop, where uvicorn's own loop wakes ten times a second."""
        stop = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        if not self.should_exit:
            await stop.wait()


def run_server(settings: Settings, port: socket.socket, log_level: int) -> None:
    start_logging(log_level)
    # It quotes the bytes that it stumbles on.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    site = Site(settings, connect(settings), open_store(settings))
    tls = web_context(settings.web)
    config = uvicorn.Config(
        make_app(site),
        ssl_context_factory=(lambda *_: tls) if tls else None,
        log_config=None,
        log_level="error",
        access_log=False,  # a query string may hold a patient ID, or the key of a link
        proxy_headers=False,  # the guard decides whom to believe
        lifespan="off",
        ws="none",
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    with running([site.transfers, site.refusals], Shutdown(), grace_seconds=1):
        _Server(config).run([port])
