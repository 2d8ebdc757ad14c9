"""A slot's pool never comes from inside a node that its copy does not have."""

from tests.search.helpers import get_verdict, load_resources, match_dry_run

RACK = """
- type: rack
  contains:
    - type: node
      count: 4
      contains: [{type: core}, {type: power, size: 10}, {type: memory, size: 8}]
    - {type: pdu, contains: [{type: power, name: feed, size: 100}]}
"""


def get_amounts(cluster, request):
    holds = match_dry_run(cluster, request).holds
    return {hold.path.removeprefix("/rack0/"): hold.amount for hold in holds}


def test_a_pool_beside_whole_nodes_comes_from_outside_nodes(cluster):
    load_resources(cluster, RACK, "(pdu0)-[has-a]->(node[0-3])")
    assert get_amounts(cluster, "slot/[node;power=2]") == {"node0": 1, "pdu0/feed": 2}
    assert get_verdict(cluster, "slot/[node;power=101]") == "impossible"
    assert get_amounts(cluster, "slot/[node{-x};power=104]")["node0/power0"] == 4
    assert get_verdict(cluster, "slot/[node{-x};power=111]") == "impossible"
    assert get_verdict(cluster, "slot=2/[node{-x};power=60]") == "granted"
    assert get_verdict(cluster, "slot=2/[node{-x};power=61]") == "impossible"


def test_a_pool_that_exists_only_in_nodes_comes_from_the_slots_own(cluster):
    load_resources(cluster, RACK)
    for shape, node_count in [("slot=4/[node;memory=8]", 4), ("slot=2/[node=2;memory=16]", 4)]:
        job = match_dry_run(cluster, shape)
        assert len({hold.path.split("/")[2] for hold in job.holds}) == node_count
    assert get_amounts(cluster, "slot/[node{-x};memory=3]") == {"node0/memory0": 3}
    assert get_verdict(cluster, "slot/[node;memory=9]") == "impossible"
    assert get_verdict(cluster, "slot/[node=2;memory=17]") == "impossible"
    cluster.allocate("slot/[node=2;memory=12]", now=0)
    assert get_verdict(cluster, "node=2") == "granted"
    assert cluster.check() == []
