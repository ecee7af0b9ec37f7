import pytest

from tests.support.books import Books


@pytest.fixture
def books(tmp_path, database_url):
    with Books(tmp_path / "data", database_url) as books:
        yield books
