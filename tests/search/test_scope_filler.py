"""Tasks that draw on shared pools are added node by node, in the greedy pass."""

import gc
from collections import Counter

import pytest

from graphmatch.search.solver import Solver
from graphmatch.search.state import SearchState
from tests.search.helpers import get_verdict, load_resources

SITE = """
- type: cluster
  contains:
    - {type: license, size: 14}
    - type: rack
      count: 2
      contains:
        - {type: power, size: 100}
        - {type: node, count: 2, contains: [{type: core, count: 4}]}
"""


def build_request(task_count, **pool_amounts):
    pools = [{"type": pool_type, "count": amount} for pool_type, amount in pool_amounts.items()]
    rspec = [{"type": "core", "count": 1}, *pools]
    return {"task-groups": [{"name": "work", "tasks": task_count, "rspec": rspec}]}


@pytest.mark.parametrize("policy", ["pack", "first", "spread", "near"])
def test_the_greedy_pass_fills_nodes_and_pools_to_their_limits(cluster, monkeypatch, policy):
    load_resources(cluster, SITE)
    monkeypatch.setattr(Solver, "_solve_by_counting", lambda *_: pytest.fail("not greedy"))
    for request, expected_amounts in [
        (build_request(16, power=10), {"core": 16, "power": 160}),
        (build_request(10, power=20), {"core": 10, "power": 200}),
        (build_request(14, license=1), {"core": 14, "license": 14}),
    ]:
        job = cluster.allocate(request, policy=policy, dry_run=True)
        amounts = Counter()
        for hold in job.holds:
            amounts[hold.type] += hold.amount
        assert amounts == expected_amounts
        assert len(job.slots) == expected_amounts["core"]


def count_cores_by_node(job):
    nodes = Counter(hold.path.rpartition("/")[0] for hold in job.holds if hold.type == "core")
    return sorted(nodes.values())


@pytest.mark.parametrize(
    ("task_count", "expected_counts"),
    [(4, [1, 1, 1, 1]), (8, [2, 2, 2, 2]), (10, [2, 2, 3, 3])],
)
def test_spread_balances_the_nodes_inside_each_rack(cluster, task_count, expected_counts):
    load_resources(cluster, SITE)
    core, power = {"type": "core"}, {"type": "power", "count": 10}
    slot = {"type": "slot", "label": "work", "count": task_count, "with": [core, power]}
    racks = [{"type": "rack", "contains": children} for children in ([core], [core, power])]
    for request in [
        build_request(task_count, power=10),
        build_request(task_count, power=10, license=1),
        {"version": 1, "resources": [slot]},
        *({"task-groups": [{"name": "work", "tasks": task_count, "rspec": r}]} for r in racks),
    ]:
        job = cluster.allocate(request, policy="spread", dry_run=True)
        assert count_cores_by_node(job) == expected_counts, request


def test_one_task_more_than_a_pool_supplies_is_refused(cluster):
    load_resources(cluster, SITE)
    assert get_verdict(cluster, build_request(11, power=20)) == "impossible"
    assert get_verdict(cluster, build_request(15, power=10, license=1)) == "impossible"


def test_a_finished_search_is_freed_without_a_collection(cluster):
    load_resources(cluster, SITE)
    gc.collect()
    gc.disable()
    try:
        state_count = sum(type(each) is SearchState for each in gc.get_objects())
        cluster.allocate(build_request(3, power=10, license=1), policy="first", dry_run=True)
        assert sum(type(each) is SearchState for each in gc.get_objects()) == state_count
    finally:
        gc.enable()
