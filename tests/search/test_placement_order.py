"""The order of nodes and switches: weights, scarce parts, and the levels of the switch tree."""

import random

import pytest

import graphmatch
from graphmatch.search.policies import POLICIES, Offer
from tests.search.helpers import load_resources, match_dry_run

TREE = """
- {type: node, names: "n[0-11]", contains: [{type: core, count: 2}]}
- {type: switch, names: "leaf[0-5],mid[0-2],top"}
"""
TREE_LINKS = [
    *(f"(leaf{n})-[has-a]->(n[{2 * n}-{2 * n + 1}])" for n in range(6)),
    *(f"(mid{n})-[has-a]->(leaf[{2 * n}-{2 * n + 1}])" for n in range(3)),
    "(top)-[has-a]->(mid[0-2])",
]


def list_node_names(cluster, request, **options):
    paths = [hold.path for hold in match_dry_run(cluster, request, **options).holds]
    return sorted({name for path in paths for name in path.split("/") if name[:1] == "n"})


def occupy_nodes(cluster, *names):
    for name in names:
        cluster.allocate({"rspec": {"name": name}}, now=0)


def test_pack_keeps_jobs_off_scarce_parts_until_other_nodes_are_full(cluster):
    load_resources(
        cluster,
        """
        - {type: node, name: n-gpu, contains: [{type: core, count: 4}, {type: gpu, count: 8}]}
        - {type: node, name: n-fpga, contains: [{type: core, count: 4}, {type: fpga}]}
        - type: node
          name: n-plain
          contains: [{type: socket, contains: [{type: core, count: 8}]}]
        """,
    )
    cluster.allocate("slot/[core;gpu]", now=0)  # a node in use would otherwise go first
    assert list_node_names(cluster, "slot=8/core") == ["n-plain"]
    assert list_node_names(cluster, "slot=12/core") == ["n-fpga", "n-plain"]
    assert list_node_names(cluster, "slot=13/core") == ["n-fpga", "n-gpu", "n-plain"]
    assert list_node_names(cluster, "node") == ["n-plain"]
    assert list_node_names(cluster, "core", policy="first") == ["n-gpu"]


def test_a_node_without_parts_is_a_candidate_beside_scarce_ones(cluster):
    load_resources(
        cluster,
        """
        - {type: node, name: n-gpu, contains: [{type: gpu}]}
        - {type: node, name: n-fpga, contains: [{type: fpga}]}
        - {type: node, name: n-empty}
        """,
    )
    assert list_node_names(cluster, "node") == ["n-empty"]
    assert len(list_node_names(cluster, "node=3")) == 3


@pytest.mark.parametrize("policy", ["pack", "spread", "near"])
def test_the_lowest_weight_goes_first(cluster, policy):
    load_resources(
        cluster,
        """
        - {type: node, name: n0, properties: {weight: 20}, contains: [{type: core}]}
        - {type: node, name: n1, properties: {weight: heavy}, contains: [{type: core}]}
        - {type: node, name: n2, properties: {weight: 2}, contains: [{type: core}]}
        - {type: node, name: n3, properties: {weight: 0.5}, contains: [{type: core}, {type: gpu}]}
        """,
    )
    chosen = [list_node_names(cluster, f"node={count}", policy=policy) for count in (1, 2, 3)]
    assert chosen == [["n3"], ["n1", "n3"], ["n1", "n2", "n3"]]


def test_weights_survive_a_backup_and_are_audited(cluster, tmp_path):
    nodes = [{"type": "node", "name": f"n{n}", "properties": {"weight": 9 - n}} for n in range(3)]
    cluster.load({"resources": nodes})
    cluster.export_backup(tmp_path / "backup")
    cluster.import_backup(tmp_path / "backup", replace=True)
    assert (list_node_names(cluster, "node"), cluster.check()) == (["n2"], [])
    statement = "MATCH (n:Node {name: 'n0'}) SET n.weight = 1"
    cluster._transactions.run_transaction(lambda transaction: transaction.run(statement, {}))
    assert [violation.message for violation in cluster.check()] == [
        "the ledger's catalog has other weights than the nodes."
    ]


def test_pack_prefers_the_switch_that_needs_no_gpu_node(cluster):
    load_resources(
        cluster,
        """
        - {type: node, names: "n[0-1]", contains: [{type: core}, {type: gpu}]}
        - {type: node, names: "n[2-4]", contains: [{type: core}]}
        - {type: switch, count: 2}
        """,
        "(switch0)-[has-a]->(n[0-2])",
        "(switch1)-[has-a]->(n[3-4])",
    )
    assert list_node_names(cluster, "switch/slot/node") == ["n2"]
    assert list_node_names(cluster, "switch/slot=2/node") == ["n3", "n4"]
    assert list_node_names(cluster, "switch/slot=3/node") == ["n0", "n1", "n2"]


def test_pages_and_snapshots_give_the_same_order(cluster):
    rng = random.Random(15)
    nodes = [
        {
            "type": "node",
            "name": f"n{index}",
            "properties": {"weight": rng.randrange(6)},
            "contains": [
                {"type": "core", "count": rng.choice([2, 4])},
                *({"type": name} for name in ("gpu", "fpga") if rng.random() < 0.3),
            ],
        }
        for index in range(40)
    ]
    shapes = ["slot=5/core", "node=2", "slot/[core;gpu]", "slot=3/core=2"]
    requests = [*(rng.choice(shapes) for _ in range(16)), "slot=20/core"]
    placements = []
    for uses_snapshot in (False, True):
        cluster.reset()
        cluster.load({"resources": nodes})
        with graphmatch.connect() as connection:
            for _ in range(3 if uses_snapshot else 0):
                connection.allocate("node=40", dry_run=True, now=0)
            assert connection._transactions.snapshots.has_idle_snapshot == uses_snapshot
            jobs = connection.allocate_many(requests, now=0)
        placements.append([[hold.path for hold in job.holds] for job in jobs])
    assert placements[0] == placements[1]
    assert cluster.check() == []


@pytest.mark.parametrize(
    ("busy_nodes", "node_count", "expected"),
    [
        (["n0"], 1, [1]),
        (["n0"], 3, [1, 2, 3]),
        (["n0"], 4, [4, 5, 6, 7]),
        (["n0", "n2"], 2, [4, 5]),  # a leaf switch is lower than mid0, which has as much capacity
        (["n0", "n2", "n4"], 6, [6, 7, 8, 9, 10, 11]),
    ],
)
def test_near_takes_the_lowest_and_smallest_switch(cluster, busy_nodes, node_count, expected):
    load_resources(cluster, TREE, *TREE_LINKS)
    occupy_nodes(cluster, *busy_nodes)
    names = list_node_names(cluster, f"node={node_count}", policy="near")
    assert names == sorted(f"n{number}" for number in expected)


@pytest.mark.parametrize(
    "switches",
    [
        '{type: switch, names: "leaf[0-5],mid[0-2],top"}',
        '{type: fabric, contains: [{type: switch, names: "top,mid[0-2],leaf[0-5]"}]}',
    ],
)
def test_near_chooses_among_the_switches_that_a_request_names(cluster, switches):
    load_resources(cluster, "\n".join([*TREE.splitlines()[:2], f"- {switches}"]), *TREE_LINKS)
    occupy_nodes(cluster, "n10")

    def get_switch_name(request):
        paths = [hold.path for hold in match_dry_run(cluster, request, policy="near").holds]
        return next(path.rpartition("/")[2] for path in paths if not path.startswith("/n"))

    assert get_switch_name("switch/slot/node") == "leaf5"
    assert get_switch_name("switch/slot=2/core") == "leaf5"
    any_level = "(:Switch)-[has-a*]->(:Node {count: %d})"
    assert get_switch_name(any_level % 2).startswith("leaf")
    assert get_switch_name(any_level % 3) == "mid2"
    assert get_switch_name(any_level % 5) == "top"


def test_near_keeps_a_total_under_the_lowest_switch(cluster):
    load_resources(cluster, TREE, *TREE_LINKS)
    occupy_nodes(cluster, "n0", "n2", "n4")
    for request in (
        "switch=1-2/node{total:2}",
        "node=1+/slot{task,total:4}/core",
        "switch=1-2/node=1+/slot{task,total:4}/core",
    ):
        assert list_node_names(cluster, request, policy="near") == ["n6", "n7"]
    for request in ("switch=1-3/slot{task,total:4}/node", "slot=1-8/node{-x}/slot{t,total:8}/core"):
        assert list_node_names(cluster, request, policy="near") == ["n10", "n11", "n8", "n9"]


def test_a_nested_job_keeps_off_its_parents_gpu_nodes(cluster):
    nodes = """
        - {type: node, name: n-gpu, contains: [{type: core}, {type: gpu}]}
        - {type: node, name: n-plain, contains: [{type: core}]}
        """
    load_resources(cluster, nodes)
    parent = cluster.allocate("node=2", now=0)
    assert list_node_names(cluster, "core", within=parent.id) == ["n-plain"]


def test_near_stays_under_the_lowest_and_smallest_switch_of_random_trees():
    rng = random.Random(15)
    for _ in range(300):
        offers = []
        for leaf in rng.sample(range(27), 12):
            levels = ((f"leaf{leaf}",), (f"mid{leaf // 3}",), (f"spine{leaf // 9}",), ("top",))
            for index in range(rng.randint(1, 3)):
                offers.append(Offer(f"{leaf}-{index}", rng.randint(1, 3), 0, levels[0], 1, levels))
        requested_count = rng.randint(1, sum(offer.room for offer in offers))
        shares = POLICIES["near"].share(offers, requested_count)
        assert sum(shares.values()) == requested_count
        assert all(shares.get(offer.path, 0) <= offer.room for offer in offers)
        sizes = {}
        for offer in offers:
            for height, (group,) in enumerate(offer.levels):
                sizes[group] = height, sizes.get(group, (0, 0))[1] + offer.room
        used = [{group for (group,) in offer.levels} for offer in offers if offer.path in shares]
        assert min(sizes[group] for group in set.intersection(*used)) == min(
            size for size in sizes.values() if size[1] >= requested_count
        )
