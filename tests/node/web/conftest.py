import ssl
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from starlette.testclient import TestClient

from node.cli.demo.ports import free_port
from node.settings.model import Settings
from node.state.database.opening import open_database
from node.state.store.opening import open_store, pair_store
from node.web.app import make_app
from node.web.site import Site
from tests.support.browser import Visitors
from tests.support.console import add_accounts, chromium, client_for, sign_in
from tests.support.needs import wait_for
from tests.support.node import Node
from tests.support.peers import Pacs
from tests.support.proxy import tls_proxy


@dataclass
class Console:
    node: Node
    pacs: Pacs
    tokens: dict
    trust: ssl.SSLContext | bool = True

    def user(self, role):
        return sign_in(client_for(self.node.settings, verify=self.trust), role)

    def program(self, role):
        return client_for(self.node.settings, self.tokens[role], verify=self.trust)

    def receive(self, *images):
        """Returns the study's number, and the images' numbers."""
        assert self.node.send(*images) == [0] * len(images)
        self.node.wait_until_idle()
        rows = self.node.rows(
            "SELECT study_id, id FROM images ORDER BY id DESC LIMIT :count", count=len(images)
        )
        return rows[0].study_id, [row.id for row in reversed(rows)]


@contextmanager
def running_console(folder, *, trust=True, web=None, **sections):
    web = {"enabled": True, **(web or {})}
    with Pacs() as pacs, Node(folder, web=web, destinations=[pacs.destination()], **sections) as node:
        console = Console(node, pacs, add_accounts(node.database), trust)
        # On a busy machine the server takes longer to start than a browser or the proxy waits.
        wait_for(lambda: console.program("monitor").get("/health").is_success, 300)
        yield console
        assert "secret" not in node.log.lower() and "ERROR" not in node.log and "Warning:" not in node.log


@pytest.fixture(scope="package")
def console(tmp_path_factory):
    """One running node for all these tests, each of which brings its own study."""
    with running_console(tmp_path_factory.mktemp("console")) as console:
        yield console


@pytest.fixture(scope="package")
def proxied_console(tmp_path_factory, postgres):
    """As a hospital would run it: on Postgres, behind a proxy that ends TLS."""
    port = free_port()
    with tls_proxy(tmp_path_factory.mktemp("proxy"), port) as (url, trust):
        web, folder = {"port": port, "url": url, "proxy": "127.0.0.1"}, tmp_path_factory.mktemp("proxied")
        with running_console(folder, trust=trust, web=web, database=postgres.new_database()) as console:
            yield console


@pytest.fixture(params=["console", "proxied_console"])
def each_console(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def signed_in(browser, request):
    """Opens a page as a role, at `each_console` if the test asks for that, or else at `console`."""
    console = request.getfixturevalue("each_console" if "each_console" in request.fixturenames else "console")
    visitors = Visitors(browser, console.node.settings.web.address)
    yield visitors
    visitors.leave()


@pytest.fixture
def bare(tmp_path):
    """Makes the application alone, with no node behind it. Gives its site, and a maker of clients."""
    sites = []

    def make(**sections):
        settings = Settings(data_dir=tmp_path, **sections)
        sites.append(site := Site(settings, open_database(settings, migrate=True), open_store(settings)))
        pair_store(site.store, site.database)
        app = make_app(site)

        def client(address="127.0.0.1"):
            return TestClient(app, settings.web.address, follow_redirects=False, client=(address, 1))

        return site, client

    yield make
    for site in sites:
        site.database.engine.dispose()
