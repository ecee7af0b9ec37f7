import pytest

from tests.support.stepped import stepped_node


@pytest.fixture
def site(tmp_path):
    with stepped_node(tmp_path) as site:
        yield site


@pytest.fixture
def either_site(tmp_path, database_url):
    with stepped_node(tmp_path, database_url) as site:
        yield site
