import os
from copy import deepcopy

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from graphmatch import Conflict, InputError, NoMatch, Unavailable
from graphmatch.model.resources import Edge, Inventory, Resource
from graphmatch.operations.load import PreparedCluster
from graphmatch.readers import read_cluster
from graphmatch.store.cluster_diff import ClusterDiff
from graphmatch.store.loader import Loader
from tests.operations.admin.sample_cluster import SMALL

EXAMPLES = int(os.environ.get("GRAPHMATCH_RELOAD_EXAMPLES", "20"))


def describe_site(
    nodes="a[0-1]", cores=2, memory=8, unit="GB", license_count=4, rack="rack0", **properties
):
    parts = [{"type": "core", "count": cores}, {"type": "memory", "size": memory, "unit": unit}]
    node = {"type": "node", "names": nodes, "properties": properties, "contains": parts}
    return {
        "resources": [
            {"type": "rack", "name": rack, "contains": [node]},
            {"type": "license", "name": "matlab", "size": license_count},
            {"type": "switch", "name": "leaf"},
        ],
        "links": [f"(leaf)-[has-a]->({nodes})"],
    }


def test_the_difference_is_applied_and_holds_and_statuses_stay(cluster):
    cluster.load(describe_site())
    job = cluster.job(cluster.adopt("kept", ["/rack0/a0/core0", {"path": "/matlab", "amount": 4}]))
    cluster.set_status("/rack0/a0/core1", "down")
    report = cluster.load(describe_site("a[0,2]", cores=3, license_count=5, fast=True))
    assert report.added == ["/rack0/a0/core2"] + [
        f"/rack0/a2{part}" for part in ("", "/core0", "/core1", "/core2", "/memory0")
    ]
    assert report.removed == [f"/rack0/a1{part}" for part in ("", "/core0", "/core1", "/memory0")]
    assert report.changed == ["/rack0/a0", "/matlab"]
    assert (report.edges_added, report.edges_removed, report.counts["core"]) == (1, 1, 6)
    assert cluster.events()[-1].details == {"added": 6, "removed": 4, "changed": 2}
    assert (cluster.job("kept"), cluster.check()) == (job, [])
    rest = cluster.allocate({"tasks": 4, "rspec": "Core"})
    assert "/rack0/a0/core2" in [hold.path for hold in rest.holds]
    with pytest.raises(NoMatch):
        cluster.allocate({"rspec": "Core"})


@pytest.mark.parametrize(
    ("held", "change"),
    [
        ("a1", {"nodes": "a0"}),
        ("a1", {"cores": 1}),
        ("a1", {"memory": 7}),
        ("rack0", {"nodes": "a0"}),
        ("/rack0/a0/core1", {"cores": 1}),
        ("/rack0/a0/core0", {"rack": "rack1"}),
        ({"path": "/matlab", "amount": 1}, {"license_count": 3}),
        ({"path": "/rack0/a0/memory0", "amount": 1}, {"memory": 8000, "unit": "MB"}),
    ],
)
@pytest.mark.parametrize("start", [0, 100], ids=["allocated", "reserved"])
def test_a_held_resource_cannot_be_removed_moved_or_shrunk(cluster, stored, held, change, start):
    cluster.load(describe_site())
    cluster.adopt("holder", [held], start, now=0)
    before = stored()
    for dry_run in (True, False):
        with pytest.raises(Conflict, match="holder"):
            cluster.load(describe_site(**change), dry_run=dry_run)
    assert stored() == before
    cluster.release("holder")
    cluster.load(describe_site(**change))
    assert len(cluster.job("holder").holds) == 1
    assert cluster.check() == []


def test_a_node_that_joins_an_owned_rack_is_owned(cluster):
    cluster.load(describe_site())
    cluster.adopt("owner", ["rack0"])
    cluster.load(describe_site("a[0-2]"))
    with pytest.raises(NoMatch):
        cluster.allocate({"rspec": "Core"})
    assert cluster.check() == []


def test_a_hold_is_kept_when_its_container_gains_or_loses_nodes(cluster):
    shelf = {"type": "shelf", "contains": [{"type": "disk"}]}
    shelf_with_node = deepcopy(shelf)
    shelf_with_node["contains"].append({"type": "node"})
    cluster.load({"resources": [shelf]})
    cluster.adopt("holder", ["disk0"])
    for resources in (shelf_with_node, shelf):
        cluster.load({"resources": [resources]})
        with pytest.raises(NoMatch):
            cluster.allocate({"rspec": "Disk"})
        assert cluster.check() == []


def test_a_property_change_from_1_to_true_is_detected(cluster):
    cluster.load(describe_site(fast=1))
    assert len(cluster.load(describe_site(fast=True)).changed) == 2


def test_a_dry_run_a_repeat_and_a_failure_change_nothing(cluster, stored, monkeypatch):
    assert len(cluster.load(describe_site(), dry_run=True).added) == 11
    assert stored() == ([], [])
    cluster.load(describe_site())
    before = stored()
    assert len(cluster.load(describe_site("a[0-2]"), dry_run=True).added) == 4
    assert cluster.load(describe_site()).changed == []
    cluster.load(cluster.inventory())
    with pytest.raises(InputError):
        cluster.load(describe_site(cores=-1))
    apply = ClusterDiff.apply
    monkeypatch.setattr(ClusterDiff, "apply", lambda *arguments: apply(*arguments) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cluster.load(describe_site("b0"))
    assert stored() == before


@st.composite
def generate_inventory(draw):
    """Use few names, so that two inventories share paths that differ in type, size or contents."""
    properties = st.sampled_from([{}, {"x": 1}, {"x": True}, {"x": [1, 2], "y": "z"}])
    resources = []

    def add_children(container, depth, in_node):
        names = st.lists(st.sampled_from("abc"), unique=True, min_size=0 if depth else 1)
        for name in draw(names) if depth < 3 else ():
            resource_type = draw(
                st.sampled_from(["box", "disk", "power", "box" if in_node else "node"])
            )
            size = draw(st.integers(1, 2)) if resource_type == "power" else None
            path = f"{container}/{name}"
            resources.append(
                Resource(path, name, resource_type, size, properties=draw(properties), named=True)
            )
            if resource_type != "power":
                add_children(path, depth + 1, in_node or resource_type == "node")

    add_children("", 0, False)
    ends = st.lists(st.integers(0, len(resources) - 1), min_size=2, max_size=2).map(sorted)
    links = draw(st.lists(st.tuples(st.sampled_from(["HAS_A", "USES"]), ends), max_size=4))
    edges = {
        Edge(resource_type, resources[a].path, resources[b].path)
        for resource_type, (a, b) in links
        if a < b
    }
    return read_cluster(Inventory(resources, sorted(edges)))


@settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
@given(generate_inventory(), generate_inventory(), st.randoms())
def test_a_reload_gives_the_same_state_as_a_first_load(cluster, stored, first, second, random):
    def get_resource_keys(inventory):
        return {(resource.path, resource.type, resource.size) for resource in inventory.resources}

    common = sorted(path for path, *_ in get_resource_keys(first) & get_resource_keys(second))
    down, held = (random.sample(common, min(len(common), 1)) for _ in range(2))

    def load_and_read_state(*inventories):
        cluster.reset()
        cluster.load(inventories[0])
        for path in down:
            cluster.set_status(path, "down")
        for path in held:
            cluster.adopt("holder", [path], 0, 10, now=0)
        for inventory in inventories[1:]:
            cluster.load(inventory)
        assert cluster.check() == []
        return stored("Resource|Blueprint"), cluster.inventory()

    def has_lost_descendant(path):
        lost = get_resource_keys(first) - get_resource_keys(second)
        return any(other.startswith(path + "/") for other, *_ in lost)

    held = [path for path in held if not has_lost_descendant(path)]
    assert load_and_read_state(first, second) == load_and_read_state(second)


@pytest.mark.parametrize("label", ["Job", "Resource"])
def test_a_foreign_database_is_rejected_and_unchanged(cluster, tamper, label):
    tamper(f"CREATE (:{label} {{id: 'theirs', path: '/theirs'}})")
    with pytest.raises(Conflict, match="someone else's"):
        cluster.load(SMALL)
    cluster.reset()
    assert tamper("MATCH (n) RETURN n.id") == [["theirs"]]


def test_a_reset_keeps_foreign_nodes(small, tamper):
    small.release(small.allocate({"rspec": "Node"}))
    small.allocate({"rspec": "Core"})
    tamper("CREATE (:Job {id: 'a'})-[:HOLDS]->(:Resource {id: 'b'})-[:CONTAINS]->(:Node {id: 'c'})")
    small.reset()
    assert tamper("MATCH (n) RETURN n.id, COUNT { (n)-->() } ORDER BY n.id") == [
        ["a", 1],
        ["b", 1],
        ["c", 0],
    ]


def test_a_newer_format_is_refused_by_every_operation(small, tamper, stored, tmp_path):
    small.export_backup(tmp_path / "backup")
    tamper("MATCH (l:Ledger) SET l.format = 2")
    before = stored()
    for operation in (
        lambda: small.load(SMALL),
        lambda: small.allocate({"rspec": "Core"}),
        lambda: small.prune(0),
        lambda: small.import_backup(tmp_path / "backup", replace=True),
        small.jobs,
        small.check,
        small.reset,
    ):
        with pytest.raises(Unavailable, match=r"format 2.*Upgrade"):
            operation()
    assert stored() == before


def test_a_first_load_that_is_interrupted_leaves_nothing(cluster, stored):
    def raise_interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cluster.load(SMALL, progress=raise_interrupt)
    assert stored() == ([], [])


def test_a_loader_that_lost_its_lock_cannot_write_after_a_takeover(small, database):
    small.reserve({"rspec": "Core", "duration": 5}, start=10, now=0)
    abandoned = Loader(database)
    abandoned.claim_ledger(replace=True)
    abandoned.write_cluster(PreparedCluster(SMALL).anchoring)
    small.load(describe_site())
    with pytest.raises(Unavailable, match="took over"):
        abandoned.abandon_load()
    assert len(small.inventory().resources) == 11
    assert (small.allocate({"rspec": "Core"}).id, small.check()) == ("j1", [])
