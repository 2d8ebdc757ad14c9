import pytest

from graphmatch.tutorial.sandbox import CLUSTER_FILE


@pytest.fixture(scope="module")
def sandbox_cluster(_connection):
    """The shared test server, loaded with the sandbox's inventory."""
    _connection.reset()
    _connection.load(CLUSTER_FILE)
    return _connection
