"""An overlay adds resources to a site, and outlasts its reloads and syncs."""

import io

import pytest

from graphmatch import Conflict, InputError, NoCluster
from tests.operations.sync.helpers import FILES, NOW, SLURM_DIRECTORY

POWER = SLURM_DIRECTORY / "power.yaml"


def list_failed_nodes(cluster, resource):
    return [row["node"] for row in cluster.query("failure-nodes", {"resource": resource})]


def test_overlay_survives_syncs_reloads_and_backups(cluster, slurm_texts, sync):
    sync(*FILES)
    assert len(cluster.load(POWER, overlay="power").added) == 4
    assert cluster.load(POWER, overlay="power").edges_added == 0
    assert sync(slurm_texts["nodes.txt"].replace("epyc", "new"))["load"]["changed"]
    assert cluster.load(SLURM_DIRECTORY / "slurm.conf").removed == []
    backup = io.BytesIO()
    cluster.export_backup(backup)
    cluster.import_backup(io.BytesIO(backup.getvalue()), replace=True)
    assert cluster.load(cluster.inventory()).changed == []
    assert [row["job"] for row in cluster.query("failure-jobs", {"resource": "pdu2"})] == [
        "102",
        "104",
    ]
    assert (list_failed_nodes(cluster, "rack2"), cluster.check()) == (["gpu01", "gpu02"], [])


def test_overlays_are_replaced_and_removed_by_name(cluster, slurm_texts, sync):
    cluster.load(POWER, overlay="power")
    storage = {"resources": [{"type": "storage", "name": "fs", "size": 9, "unit": "TB"}]}
    cluster.load(storage | {"links": ["(cpu[03-04])-[uses]->(fs)"]}, overlay="storage")
    smaller = slurm_texts["slurm.conf"].replace("01-04", "01-03")
    warnings = cluster.load("slurm.conf", text=smaller).warnings
    assert any(
        '"storage" loses 1 of its links, such as that to /slurm/cpu04' in w for w in warnings
    )
    job = cluster.adopt("writer", [{"path": "fs", "amount": 1}], now=NOW)
    with pytest.raises(Conflict, match="writer"):
        cluster.load({"resources": []}, overlay="storage")
    cluster.release(job)
    assert len(cluster.load({"resources": []}, overlay="power").removed) == 4
    assert list_failed_nodes(cluster, "fs") == ["cpu03"]


def test_invalid_overlays_name_the_cause(cluster, slurm_inventory):
    with pytest.raises(NoCluster):
        cluster.load(POWER, overlay="power")
    cluster.load(slurm_inventory)
    with pytest.raises(InputError, match="load it with --overlay"):
        cluster.load(POWER)
    cluster.load(POWER, overlay="power")
    header = "resources: [{type: room, name: hall}]\nlinks:\n  - "
    for text, message in (
        (header + "(hall)-[has-a]->(cpu09)", 'other.yaml:3:5: no resource is called "cpu09"'),
        (header + "(cpu01)-[uses]->(cpu02)", "other.yaml:3:5: one end"),
        (header + "(hall)-[has-a]->(rack1)", 'ends in the overlay "power"'),
        ("resources: [{type: rack, name: r, contains: [{type: node, name: cpu01}]}]", "has-a"),
        ("resources: [{type: rack, name: rack1}]", "two resources have the path /rack1"),
        ("NodeName=a", "an overlay is YAML"),
    ):
        with pytest.raises(InputError, match=message):
            cluster.load("other.yaml", text=text, overlay="other")
