import pytest

from tests.operations.sync.helpers import NOW, summarize_report
from tests.slurm_fixtures import load_slurm_conf, slurm_inventory, slurm_texts

__all__ = ["load_slurm_conf", "slurm_inventory", "slurm_texts"]


@pytest.fixture
def sync(cluster, slurm_inventory):
    """A function that syncs, after asserting that a dry run reports the same and writes nothing."""
    cluster.load(slurm_inventory)

    def run_sync(*files, now=NOW, **options):
        sources = [(item, "saved") if isinstance(item, str) else item for item in files]
        events = cluster.events()
        dry_run_report = cluster.sync(sources, timezone="UTC", now=now, dry_run=True, **options)
        assert cluster.events() == events
        report = cluster.sync(sources, timezone="UTC", now=now, **options)
        assert (report, cluster.check()) == (dry_run_report, [])
        return summarize_report(report)

    return run_sync
