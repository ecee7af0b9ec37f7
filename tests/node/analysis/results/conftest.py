import pytest

from node.cli.demo.phantom import generate_view
from node.records import Status
from tests.support.findings import analyzed, not_analyzed


@pytest.fixture(scope="package")
def marked():
    """A left MLO with a cluster: the image as reports see it, and its own results."""
    return analyzed(generate_view("L", "MLO"))


@pytest.fixture(scope="package")
def clear():
    return analyzed(generate_view("R", "CC"))


@pytest.fixture(scope="package")
def failed():
    return not_analyzed(generate_view("L", "CC"))


@pytest.fixture(scope="package")
def skipped():
    return not_analyzed(generate_view("R", "MLO"), Status.SKIPPED, "A magnified view")
