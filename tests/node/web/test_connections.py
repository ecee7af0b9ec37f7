"""Silent, slow and oversized requests shut nobody out."""

import socket
from contextlib import ExitStack

import pytest

from node.web.connections import HEAD_SECONDS, MAX_CONNECTIONS
from tests.support.console import add_accounts, client_for, multipart
from tests.support.dicom_files import to_bytes
from tests.support.needs import wait_for
from tests.support.node import Node
from tests.support.studies import one_view

pytestmark = pytest.mark.slow


def connect(node, data=b""):
    cable = socket.create_connection(("127.0.0.1", node.settings.web.port), 60)
    cable.sendall(data)
    return cable


def stow_head(token, length):
    return (
        f"POST /dicom-web/studies HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: application/dicom\r\nContent-Length: {length}\r\n\r\n"
    ).encode()


def is_closed(cable, then_send=b""):
    cable.setblocking(False)
    try:
        cable.send(then_send)
        return cable.recv(1000) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


def assert_serves(console):
    with console.program("sender") as sender:
        assert sender.get("/health").is_success
        assert (
            sender.post("/dicom-web/studies", **multipart(to_bytes(one_view())), timeout=40).status_code
            == 200
        )


def test_silent_connections_make_way_and_are_closed(console):
    assert_serves(console)
    with ExitStack() as cables:
        port = console.node.settings.web.port
        silent = [
            cables.enter_context(socket.create_connection(("127.0.0.1", port)))
            for _ in range(MAX_CONNECTIONS + 20)
        ]
        half_a_head = cables.enter_context(connect(console.node, b"GET /health HTTP/1.1\r\nX: "))
        assert_serves(console)
        wait_for(lambda: is_closed(half_a_head, b"x") and all(map(is_closed, silent)), HEAD_SECONDS + 40)


def test_senders_that_trickle_hold_up_no_other_and_leave_nothing(console):
    incoming = console.node.settings.data_dir / "incoming"
    with ExitStack() as cables:
        for _ in range(40):
            cables.enter_context(connect(console.node, stow_head(console.tokens["sender"], 10**6) + b"x"))
        wait_for(lambda: len(list(incoming.iterdir())) == 40, 40)
        assert_serves(console)
    wait_for(lambda: not list(incoming.iterdir()))
    console.node.wait_until_idle()


def test_a_body_that_declares_a_terabyte_is_refused_at_once(console):
    with connect(console.node, stow_head(console.tokens["sender"], 10**12)) as cable:
        answer = cable.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.1 413") and b"at most 65,536 MB" in answer


def test_a_body_that_trickles_is_dropped_and_a_slow_one_is_not(tmp_path):
    with Node(tmp_path, web={"enabled": True}, dicom={"timeout_seconds": 2}, roles=["receive"]) as node:
        head = stow_head(add_accounts(node.database)["sender"], 10**9)
        form = (
            b"POST /signin HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-www-form-urlencoded\r\n"
        )
        assert client_for(node.settings).get("/health").is_success
        with (
            connect(node, head) as slow,
            connect(node, head) as trickle,
            connect(node, form + b"Content-Length: 60000\r\n\r\n") as slow_form,
        ):
            wait_for(
                lambda: is_closed(slow, bytes(5000)) or is_closed(trickle, b"x") & is_closed(slow_form, b"x")
            )
            assert not is_closed(slow)
