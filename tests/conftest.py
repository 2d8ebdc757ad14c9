"""One Neo4j for the whole test run, started by the first test that needs it."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import graphmatch
from graphmatch.embedded import Server
from tests.embedded.container import run_neo4j_container
lazy from tests.embedded.probe import is_ready

CLUSTERS = Path(__file__).parent.parent / "fixtures" / "clusters"

settings.register_profile("graphmatch", derandomize=True, deadline=None, database=None)
settings.load_profile("graphmatch")

# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """Isolate every test and its subprocesses from the user's database."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("NEO4J_")]:
            patch.delenv(name)
        patch.setenv("GRAPHMATCH_HOME", str(home))
        yield home
        Server(home).stop()


@pytest.fixture(scope="session")
def server(_own_home):
    """The address of the server that `graphmatch.connect()` finds."""
    server_type = os.environ.get("GRAPHMATCH_TEST_SERVER") or "embedded"
    if server_type == "embedded":
        yield Server(_own_home).start(is_ready)
    elif server_type == "docker":
        with run_neo4j_container() as address, pytest.MonkeyPatch.context() as patch:
            patch.setenv("NEO4J_URI", address.uri)
            patch.setenv("NEO4J_USERNAME", address.username)
            patch.setenv("NEO4J_PASSWORD", address.password)
            yield address
    else:
        pytest.fail(f'GRAPHMATCH_TEST_SERVER is "{server_type}"; expected "embedded" or "docker".')


@pytest.fixture(scope="session")
def _connection(server):
    with graphmatch.connect() as connection:
        yield connection


@pytest.fixture
def cluster(_connection):
    """An empty cluster."""
    _connection.reset()
    return _connection


@pytest.fixture
def small(cluster):
    cluster.load(CLUSTERS / "small.yaml")
    return cluster


@pytest.fixture
def site(cluster):
    cluster.load(CLUSTERS / "site.yaml")
    return cluster
