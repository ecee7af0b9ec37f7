"""Fixtures that every part of the suite shares."""

import os

import cv2
import pytest
from hypothesis import settings

from tests.support.needs import need_data
from tests.support.postgres import run_postgres

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")
# As in a worker. Its threads spin while they wait, which on a busy machine counts as CPU time.
cv2.setNumThreads(1)


@pytest.fixture(scope="session")
def data():
    return need_data()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where everything is installed, a skip would hide a missing part."""
    report = yield
    if report.skipped and os.environ.get("MAMMONODE_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped although MAMMONODE_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres():
    with run_postgres() as server:
        yield server


def new_database_url(request):
    """The `database` setting for a new, empty database of each kind."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


database_url = pytest.fixture(new_database_url, params=["sqlite", "postgres"], name="database_url")
module_database_url = pytest.fixture(
    new_database_url, params=["sqlite", "postgres"], scope="module", name="module_database_url"
)
