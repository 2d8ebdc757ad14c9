import pytest


@pytest.fixture(autouse=True)
def _check_graph_after_test(cluster):
    """Assert that the stored graph has no violations after each test."""
    yield
    assert cluster.check() == []
