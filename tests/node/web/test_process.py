"""The web server's life beside the node."""

import os
import re
import socket
import ssl
import time

import httpx
import psutil
import pytest

from tests.support.certificates import Authority
from tests.support.console import PASSWORD, client_for, server_of, sign_in
from tests.support.needs import wait_for
from tests.support.node import Node

pytestmark = pytest.mark.slow


def test_a_taken_port_is_a_clear_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = Node(tmp_path, web={"enabled": True, "port": taken.getsockname()[1]}).cli("serve")
    assert run.returncode == 2 and "web: cannot listen" in run.stderr and "Traceback" not in run.stderr


def test_it_serves_tls_sleeps_restarts_and_ends_with_the_node(tmp_path):
    authority = Authority(tmp_path / "ca")
    tls = authority.issue("web", days=10)
    web = {"enabled": True, "certificate": tls["certificate"], "key": tls["key"]}
    with Node(tmp_path, web=web) as node:
        person = client_for(node.settings, verify=ssl.create_default_context(cafile=authority.file))
        link = re.search(r"https://\S+/welcome\S+", node.log)[0]
        assert "first administrator" in person.get(link).text
        with pytest.raises(httpx.TransportError):
            httpx.get(f"http://127.0.0.1:{node.settings.web.port}/health", trust_env=False)
        expiry = re.search(
            r'expiry_timestamp_seconds{setting="web.certificate"} (\S+)', person.get("/metrics").text
        )
        assert float(expiry[1]) == pytest.approx(time.time() + 10 * 86400, abs=600)

        invitation = node.cli("users", "add", "Bea", "--role", "auditor").stdout.strip()
        key = re.search(
            r'name="csrf" value="(\w+)"><input type="hidden" name="key" value="(\w+)"',
            person.get(invitation).text,
        )
        person.post("/welcome", data={"csrf": key[1], "key": key[2], "password": PASSWORD, "again": PASSWORD})
        assert "web.certificate</code> expires" in sign_in(person, "bea").get("/").text

        server = server_of(node)
        assert server.nice() > os.nice(0)
        time.sleep(0.5)
        wakings = server.num_ctx_switches().voluntary
        time.sleep(2)
        assert server.num_ctx_switches().voluntary - wakings < 6

        server.kill()
        wait_for(lambda: "starts again" in node.log)
        assert person.get("/audit").status_code == 200  # the session too has outlived it
        server = server_of(node)
        node.process.kill()
        wait_for(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE, 20)
        node.start()
        assert person.get("/health").is_success and node.stop() == 0
