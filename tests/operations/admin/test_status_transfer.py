"""A reload must not bring up a resource that it moves or renames."""

import pytest

from graphmatch import NoMatch
from graphmatch.model.resources import Edge, Inventory, Resource

TYPES = {"r": "rack", "n": "node", "s": "socket", "c": "core", "g": "gpu", "p": "pdu", "h": "hall"}


def build_inventory(description):
    """Parse paths, whose initials give the types, and `source>target` USES edges."""
    resources, edges = {}, []
    for word in description.split():
        if ">" in word:
            edges.append(Edge("USES", *(f"/{end}" for end in word.split(">"))))
            continue
        path = ""
        for name in word.split("/"):
            path += f"/{name}"
            resources[path] = Resource(path, name, TYPES[name[0]], named=True)
    return Inventory(list(resources.values()), edges)


def get_statuses(cluster):
    return {r.path[1:]: r.status for r in cluster.inventory().resources if r.status != "up"}


# The old cluster, the path that is not up, the new cluster, the paths that are not up, a warning.
CASES = {
    "renamed rack": ("r0/n1 r0/n2", "r0/n2", "rx/n1 rx/n2", "rx/n2", None),
    "moved node": ("r0/n1 r0/n2 r1/n3", "r0/n2", "r0/n1 r1/n2 r1/n3", "r1/n2", None),
    "part of a moved node": (
        "r0/n1/g0 r0/n2/g0 r0/n2/g1", "r0/n2/g0", "rx/n1/g0 rx/n2/g0 rx/n2/g1", "rx/n2/g0", None,
    ),
    "part moved in its node": ("n1/c0 n2/c0", "n1/c0", "n1/s0/c0 n2/s0/c0", "n1/s0/c0", None),
    "part moved to another node": ("n1/gx n2", "n1/gx", "n1 n2/gx", "n2/gx", None),
    "moved pdu": ("r0/p0 r1/n1", "r0/p0", "r0 r1/n1 r1/p0", "r1/p0", None),
    "renamed pdu": (
        "n1 n2 p1 p2 n1>p1 n2>p2", "p1", "n1 n2 pa pb n1>pa n2>pb", "pa", None,
    ),
    "renamed down rack": ("r0/n1 r0/n2 r1/n3", "r0", "rx/n1 rx/n2 ry/n3", "rx", None),
    "renamed hall and rack": ("h0/r0/n1 h1/r1/n2", "h0", "hx/rx/n1 hy/ry/n2", "hx", None),
    "moved down rack": ("r0/n1 r1/n2", "r0", "h0/r0/n1 h0/r1/n2", "h0/r0", None),
    "node leaves a down rack": ("r0/n1/c0 r1", "r0", "r0 r1/n1/c0", "r0 r1/n1", "was in /r0"),
    "merged racks": ("r0/n1 r1/n2", "r0", "rx/n1 rx/n2", "rx/n1", "was in /r0"),
    "swapped rack names": ("r0/n1 r1/n2", "r0", "r1/n1 r0/n2", "r0 r1/n1", "was in /r0"),
    "repeated names, same racks": ("r0/n1 r1/n1", "r0/n1", "h0/r0/n1 h0/r1/n1", "h0/r0/n1", None),
    "repeated names, one renamed rack": ("r0/n1 r1/n1", "r0/n1", "rx/n1 r1/n1", "rx/n1", None),
    "repeated names, ambiguous": ("r0/n1 r1/n1", "r0/n1", "rx/n1 ry/n1", "rx/n1 ry/n1", "several"),
    "repeated names, reused path": (
        "r0/n1 r1/n1", "r1/n1", "r1/n1 r2/n1", "r1/n1", "/r1/n1 stays",
    ),
    "renamed or replaced node": ("n1 n2", "n2", "n1 n3", "", "are up: /n3"),
    "part of a renamed node": ("n1/g0 n2/g0", "n2/g0", "n1/g0 n3/g0", "", "are up: /n3"),
    "renamed part": ("n1/g0 n2/g0", "n2/g0", "n1/gx n2/gx", "", "are up: /n2/gx."),
    "removed node": ("r0/n1 r0/n2", "r0/n2", "rx/n1", "", None),
    "removed part": ("n1/g0 n1/g1 n3/g1", "n1/g1", "n1/g0 n2/g1 n3/g1", "", None),
}  # fmt: skip


@pytest.mark.parametrize(("case", "status"), [(name, "down") for name in CASES] + [
    ("renamed rack", "drained"), ("node leaves a down rack", "drained"),
])  # fmt: skip
def test_status_follows_the_resource(cluster, case, status):
    old, path, new, expected_paths, expected_warning = CASES[case]
    cluster.load(build_inventory(old))
    cluster.set_status(f"/{path}", status)
    dry_run_report = cluster.load(build_inventory(new), dry_run=True)
    report = cluster.load(build_inventory(new))
    assert get_statuses(cluster) == dict.fromkeys(expected_paths.split(), status)
    warnings = " ".join(text for text in report.warnings if not text.startswith("Several nodes"))
    assert expected_warning in warnings if expected_warning else not warnings
    assert (dry_run_report, cluster.check()) == (report, [])


def test_nodes_of_a_renamed_down_rack_return_with_the_rack(cluster):
    cluster.load(build_inventory("r0/n1/c0 r0/n2/c0"))
    cluster.set_status("r0", "down")
    cluster.load(build_inventory("rx/n1/c0 rx/n2/c0"))
    with pytest.raises(NoMatch):
        cluster.allocate("node=1")
    cluster.set_status("rx", "up")
    assert len(cluster.allocate("node=2").holds) == 2


def test_sync_keeps_the_status_of_a_core_that_changes_socket(cluster):
    def sync_node(socket_count):
        text = f"NodeName=a CPUTot=4 Sockets={socket_count} CoresPerSocket={4 // socket_count}"
        return cluster.sync([(f"{text} State=IDLE", "nodes.txt")])

    sync_node(2)
    cluster.set_status("/slurm/a/socket1/core2", "down")
    assert sync_node(4).warnings == []
    assert get_statuses(cluster) == {"slurm/a/socket2/core2": "down"}
    assert cluster.check() == []
