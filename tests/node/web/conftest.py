from dataclasses import dataclass

import pytest
from starlette.testclient import TestClient

from node.settings.model import Settings
from node.state.database.opening import open_database
from node.state.store.opening import open_store, pair_store
from node.web.app import make_app
from node.web.site import Site
from tests.support.console import add_accounts, client_for, sign_in
from tests.support.node import Node
from tests.support.peers import Pacs


@dataclass
class Console:
    node: Node
    pacs: Pacs
    tokens: dict

    def user(self, role):
        return sign_in(client_for(self.node.settings), role)

    def program(self, role):
        return client_for(self.node.settings, self.tokens[role])

    def receive(self, *images):
        """Returns the study's number, and the images' numbers."""
        assert self.node.send(*images) == [0] * len(images)
        self.node.wait_until_idle()
        rows = self.node.rows(
            "SELECT study_id, id FROM images ORDER BY id DESC LIMIT :count", count=len(images)
        )
        return rows[0].study_id, [row.id for row in reversed(rows)]


@pytest.fixture(scope="package")
def console(tmp_path_factory):
    """One running node for all these tests, each of which brings its own study."""
    folder = tmp_path_factory.mktemp("console")
    with Pacs() as pacs, Node(folder, web={"enabled": True}, destinations=[pacs.destination()]) as node:
        yield Console(node, pacs, add_accounts(node.database))
        assert "secret" not in node.log.lower() and "ERROR" not in node.log and "Warning:" not in node.log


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
