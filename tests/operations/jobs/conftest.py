import pytest


@pytest.fixture(autouse=True)
def _audited(cluster):
    """Whatever a test has done, the stored graph is sound afterwards."""
    yield
    assert cluster.check() == []
