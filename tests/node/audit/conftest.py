import pytest

from node.database.opening import open_database
from node.settings.model import Settings


@pytest.fixture
def database(tmp_path, database_url):
    database = open_database(Settings(data_dir=tmp_path, database=database_url), migrate=True)
    yield database
    database.engine.dispose()
