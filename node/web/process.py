"""Keeps the web server running in a process of its own, so that browsing cannot hold up the receiver."""

import logging
import multiprocessing
import os
import socket
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait

from node.dicom.network.tls import load_pem_files
from node.errors import NodeError
from node.flow.steps import Shutdown
from node.settings.model import Settings
from node.settings.web import Web
from node.state.database.base import Database
from node.workers.pool import settle_as_child

log = logging.getLogger("mammonode")

DRAIN_SECONDS = 10
_NICENESS = 5  # after the receiver, before the workers
_MAX_PAUSE_SECONDS = 30


class CannotServeError(NodeError):
    """The console's port is taken, or its address is not this machine's."""


@contextmanager
def serving_console(settings: Settings, database: Database, shutdown: Shutdown) -> Iterator[None]:
    """Returns at once. Requests wait at the port until the server has started, or restarted."""
    from node.web.accounts.users import first_link  # the child must not pay for it before it has stepped back

    web_context(settings.web)
    with _listen(settings.web) as port:
        log.info("The console is at %s", settings.web.address)
        if link := first_link(settings, database):
            log.info("Make the first administrator at this link, which works once: %s", link)
        stop, request_stop = socket.socketpair()
        with stop, request_stop:
            keeper = shutdown.thread("console", lambda: _keep_running(settings, port, stop))
            try:
                yield
            finally:
                request_stop.send(b".")
                keeper.join()


def web_context(web: Web) -> ssl.SSLContext | None:
    if not (web.certificate and web.key):
        return None
    return load_pem_files(
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), "web", web.certificate, web.key
    )


def _listen(web: Web) -> socket.socket:
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        port = socket.create_server((web.host.strip("[]"), web.port), family=family, backlog=256)
    except OSError as error:
        raise CannotServeError(
            f"web: cannot listen on {web.host}:{web.port}: {os.strerror(error.errno) if error.errno else error}. "
            "Choose another port under [web], or set enabled = false there"
        ) from None
    port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return port


def _keep_running(settings: Settings, port: socket.socket, stop: socket.socket) -> None:
    pause = 0.5
    while True:
        server = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(settings, port, log.getEffectiveLevel()), name="console"
        )
        server.start()
        if stop in wait([server.sentinel, stop]):
            server.terminate()
            server.join(DRAIN_SECONDS + 2)
            server.kill()
            return server.join()
        server.join()
        if wait([stop], pause):  # a signal to the whole group reaches the server first
            return None
        log.error("The console's process ended with status %s, and starts again", server.exitcode)
        pause = min(pause * 2, _MAX_PAUSE_SECONDS)


def _serve(settings: Settings, port: socket.socket, log_level: int) -> None:
    settle_as_child(_NICENESS)  # first, or an orphan would hold the port
    from node.web.server import run_server

    try:
        run_server(settings, port, log_level)
    except NodeError as error:
        sys.exit(f"The console cannot start: {error}")
