"""Amounts that depend on the chosen node: hardware threads, and all of a pool."""

import pytest

from graphmatch import InputError
from tests.search.helpers import get_verdict, match_dry_run

TASKS = "slot={}/[core={}{{unit:thread{}}};memory=100{{unit:MiB,per:thread}}]"


def load_nodes(cluster, *core_groups, memory=8000):
    """Load one node for each list of (core count, threads) in `core_groups`."""
    nodes = [
        {
            "type": "node",
            "name": f"n{index}",
            "contains": [
                *(
                    {"type": "core", "count": count, "properties": {"threads": threads}}
                    for count, threads in groups
                ),
                {"type": "memory", "size": memory, "unit": "MiB"},
            ],
        }
        for index, groups in enumerate(core_groups)
    ]
    cluster.load({"resources": nodes})


def sum_holds(job):
    """Return the number of cores and the amount of memory that `job` holds."""
    return tuple(
        sum(hold.amount for hold in job.holds if hold.type == resource_type)
        for resource_type in ("core", "memory")
    )


@pytest.mark.parametrize(
    ("threads", "request_text", "expected"),
    [
        (2, TASKS.format(1, 1, ""), (1, 200)),
        (2, TASKS.format(32, 1, ""), (16, 3200)),
        (2, TASKS.format(10, 3, ""), (15, 3000)),
        (2, TASKS.format(3, 3, ",distinct:true"), (6, 1200)),
        (4, TASKS.format(5, 1, ",threads-per-core:2"), (3, 600)),
        (2, TASKS.format(5, 2, ",threads-per-core:1"), (10, 1000)),
        (1, TASKS.format(5, 2, ""), (10, 1000)),
        (2, "slot/[core=3+{unit:thread};memory=100{unit:MiB,per:thread}]", (16, 3200)),
        (2, "node/slot{task,total:31}/core=1threads", (16, 0)),
    ],
)
def test_tasks_share_the_threads_of_whole_cores(cluster, threads, request_text, expected):
    load_nodes(cluster, [(16, threads)])
    assert sum_holds(match_dry_run(cluster, request_text)) == expected


def test_threads_are_counted_on_the_chosen_node(cluster):
    load_nodes(cluster, [(4, 1)], [(4, 2)])
    job = match_dry_run(cluster, "slot/core=8{unit:thread}")
    assert [hold.path for hold in job.holds] == [f"/n1/core{index}" for index in range(4)]
    assert get_verdict(cluster, "slot=12/core{unit:thread}") == "granted"
    assert get_verdict(cluster, "slot=13/core{unit:thread}") == "impossible"


def test_cores_of_one_node_may_differ_in_threads(cluster):
    load_nodes(cluster, [(2, 1), (2, 2)])
    assert get_verdict(cluster, "slot=2/core=3{unit:thread}") == "granted"
    assert get_verdict(cluster, "slot=2/core=3{unit:thread,distinct:true}") == "granted"
    assert get_verdict(cluster, "[slot/core=4{unit:thread};slot/core=2]") == "granted"
    assert get_verdict(cluster, "[slot/core=5{unit:thread};slot/core=2]") == "impossible"


def test_a_core_belongs_to_one_want_of_one_job(cluster):
    load_nodes(cluster, [(1, 2)])
    assert get_verdict(cluster, "[slot/core{unit:thread};slot/core{unit:thread}]") == "impossible"
    cluster.allocate("slot/core{unit:thread}")
    assert get_verdict(cluster, "slot/core{unit:thread}") == "busy"


def test_memory_for_unused_threads_must_fit(cluster):
    load_nodes(cluster, [(4, 2)], memory=300)
    assert get_verdict(cluster, TASKS.format(2, 1, "")) == "granted"
    assert get_verdict(cluster, TASKS.format(3, 1, "")) == "impossible"


def test_grow_and_replace_use_the_threads_that_the_job_has(cluster):
    load_nodes(cluster, [(4, 2)])
    job = cluster.allocate(TASKS.format(3, 1, ""))
    assert sum_holds(cluster.grow(job.id, 1)) == (2, 400)
    replaced = cluster.replace(job.id, "/n0/core0")
    assert sum_holds(replaced) == (2, 400)
    assert [task.cores for task in cluster.tasks(replaced)] == [
        (f"/n0/core{index}",) for index in (2, 2, 1, 1)
    ]
    assert sum_holds(cluster.grow(job.id, 1)) == (3, 600)
    assert not cluster.check()


def test_count_all_debits_the_whole_pool(cluster):
    load_nodes(cluster, [(4, 1)], [(4, 1)])
    cluster.allocate("slot/[core;memory=1]")
    assert sum_holds(match_dry_run(cluster, "node{-x}/[core{x};memory{count:all}]")) == (1, 8000)
    assert get_verdict(cluster, "node=2{-x}/[core{x};memory{count:all}]") == "busy"
    assert get_verdict(cluster, "slot=3/[core;memory{count:all}]") == "impossible"


@pytest.mark.parametrize(
    ("request_text", "message"),
    [
        ({"resources": [{"type": "core", "count": "2 threads", "exclusive": True}]}, "one node"),
        ("slot/core{unit:thread,sharing:shared}", "exclusive"),
        ("slot/core{threads-per-core:1}", "unit: thread"),
        ("slot/[core;memory=1{per:thread}]", "exactly one want"),
        ("slot/node{unit:thread}", "no unit"),
        ("slot/core{count:all}", "not a pool"),
        ({"resources": [{"type": "memory", "count": "all"}]}, "inside a node"),
    ],
)
def test_invalid_requests(cluster, request_text, message):
    load_nodes(cluster, [(4, 2)])
    with pytest.raises(InputError, match=message):
        cluster.allocate(request_text)
