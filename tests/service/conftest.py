import pytest

from tests.service.harness import run_service


@pytest.fixture(scope="session")
def service(_connection, tmp_path_factory):
    """One service on the tests' database. Ask for `cluster`, `small` or `site` beside it."""
    with run_service(_connection, tmp_path_factory.mktemp("service")) as served:
        yield served


@pytest.fixture
def admin(service):
    with service.http() as http:
        yield http


@pytest.fixture
def client(service):
    with service.client() as client:
        yield client
