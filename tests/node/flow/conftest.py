import pytest

from tests.support.node import Node
from tests.support.peers import Pacs


@pytest.fixture(scope="module")
def site(module_database_url, tmp_path_factory):
    """One running node and its PACS for a module's tests, each of which brings its own study."""
    with (
        Pacs() as pacs,
        Node(
            tmp_path_factory.mktemp("site"), database=module_database_url, destinations=[pacs.destination()]
        ) as node,
    ):
        yield node, pacs
        assert "Secret" not in node.log and "SECRET" not in node.log
        assert "Traceback" not in node.log
