import pytest

from node.settings.model import Settings
from node.state.database.opening import open_database


@pytest.fixture
def database(tmp_path, database_url):
    database = open_database(Settings(data_dir=tmp_path, database=database_url), migrate=True)
    yield database
    database.engine.dispose()
