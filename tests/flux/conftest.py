import pytest

from tests.flux.documents import make_r
from tests.flux.harness import Instance


@pytest.fixture
def start_instance(cluster):
    """A factory of instances, by default on 2 nodes of 2 cores. The graph is audited afterwards."""
    instances = []

    def start(document=None, **options):
        instances.append(Instance(document or make_r(), **options))
        return instances[-1]

    yield start
    for instance in instances:
        instance.scheduler.shut_down()
    assert cluster.check() == []
