"""A filling that is reused on another node, or shared by copies of a slot, gives a valid job."""

from collections import Counter

import pytest

from tests.search.helpers import load_resources

NODES = """
- type: node
  names: "n[0-2]"
  contains: [{type: core, count: 4}, {type: memory, size: 16}]
"""


def build_memory_hold(cluster, node_name, amount):
    (path,) = [
        hold.path
        for hold in cluster.allocate("slot=48/memory", dry_run=True).holds
        if f"/{node_name}/" in hold.path
    ]
    return {"path": path, "amount": amount}


@pytest.mark.parametrize("policy", ["first", "spread"])
def test_a_node_with_the_same_free_cores_but_too_little_memory_is_skipped(cluster, policy):
    load_resources(cluster, NODES)
    amounts = {"n0": 1, "n1": 12, "n2": 2}
    cluster.adopt("other", [build_memory_hold(cluster, *entry) for entry in amounts.items()])
    job = cluster.allocate("node=2{-x}/slot=2/[core;memory=4]", policy=policy)
    debits = {h.path.split("/")[-2]: h.amount for h in job.holds if h.type == "memory"}
    assert debits == {"n0": 8, "n2": 8}


def test_each_copy_of_a_slot_has_its_own_resources_in_a_dry_run_and_when_stored(cluster):
    load_resources(cluster, NODES)
    request = "slot=10/[core;memory=3]"
    dry_run, job = cluster.allocate(request, dry_run=True), cluster.allocate(request)
    assert (dry_run.holds, dry_run.slots) == (job.holds, job.slots)
    cores = [path for slot in job.slots for path in slot.resources if "core" in path]
    assert len(set(cores)) == len(cores) == 10
    amounts = Counter()
    for hold in cluster.shrink(job, cores[0]).holds:
        amounts[hold.type] += hold.amount
    assert amounts == {"core": 9, "memory": 27}
