"""Which match is chosen: policies, preferences, layouts, ranges and alternatives."""

import re
from collections import Counter
from pathlib import Path

import pytest

from graphmatch import InputError
from tests.search.helpers import (
    build_nodes_yaml,
    get_held_amounts,
    get_verdict,
    list_held_nodes,
    load_resources,
    match_dry_run,
)

POLICIES = ["pack", "first", "spread", "near"]


def allocate_cores(cluster, node, core_count):
    request = {"rspec": {"name": node, "contains": {"type": "core", "count": core_count}}}
    cluster.allocate(request, now=0)


def test_pack_chooses_the_fullest_node_that_fits(small):
    for node, core_count in [("node2", 4), ("node5", 10), ("node6", 14)]:
        allocate_cores(small, node, core_count)
    assert set(list_held_nodes(match_dry_run(small, "core=4"))) == {"node5"}
    assert set(list_held_nodes(match_dry_run(small, "core=4", policy="first"))) == {"node0"}


def test_spread_uses_the_emptiest_nodes_evenly(small):
    allocate_cores(small, "node0", 1)
    assert list_held_nodes(match_dry_run(small, "slot=7/core", policy="spread")) == [
        f"node{n}" for n in range(1, 8)
    ]
    assert set(
        Counter(list_held_nodes(match_dry_run(small, "slot=24/core", policy="spread"))).values()
    ) == {3}


def test_near_takes_the_fewest_switches(small):
    allocate_cores(small, "node0", 1)
    assert list(get_held_amounts(match_dry_run(small, "node=4", policy="near"))) == [
        f"node{n}" for n in range(4, 8)
    ]
    assert list(get_held_amounts(match_dry_run(small, "node=3", policy="near"))) == [
        "node1",
        "node2",
        "node3",
    ]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    "shape", ["slot=2/[core=4;gpu]", "node{-x}/slot=2/[gpu;core=4]", "slot/node{-x}/[core=4;gpu]"]
)
def test_a_gpu_comes_with_its_own_sockets_cores(small, policy, shape):
    gpu_holds = [{"path": f"/cluster_X/rack{n // 4}/node{n}/socket0/gpu0"} for n in range(1, 8)]
    small.adopt("gpus", gpu_holds, now=0)
    for slot in match_dry_run(small, shape, policy=policy).slots:
        assert len({path.rpartition("/")[0] for path in slot.resources}) == 1


def test_gpus_in_two_sockets_each_come_with_cores_of_their_own(site):
    tasks = site.tasks(site.allocate("-N1 -n4 -c2 --gpus-per-task 1"))
    sockets = [{path.split("/")[4] for path in task.cores + task.gpus} for task in tasks]
    assert sockets == [{"socket0"}, {"socket0"}, {"socket1"}, {"socket1"}]


@pytest.mark.parametrize("policy", POLICIES)
def test_prefer_orders_and_never_refuses(site, policy):
    def build_request(tasks):
        return {"tasks": tasks, "rspec": {"type": "gpu", "prefer": "model = h100"}}

    assert min(list_held_nodes(match_dry_run(site, build_request(16), policy=policy))) == "gpu09"
    assert (
        sum(
            host >= "gpu09"
            for host in list_held_nodes(match_dry_run(site, build_request(20), policy=policy))
        )
        == 16
    )
    job = match_dry_run(site, {"tasks": 5, "rspec": "node", "prefer": "bigmem"}, policy=policy)
    assert sum(name.startswith("big") for name in get_held_amounts(job)) == 4


@pytest.mark.parametrize("policy", POLICIES)
def test_prefer_chooses_among_the_parts_of_one_node(cluster, policy):
    pools = "{type: memory, size: 4, unit: GB}, {type: memory, size: 8, unit: GB}"
    load_resources(cluster, build_nodes_yaml(1, f"{{type: core, count: 4}}, {pools}"))
    rspec = [{"type": "core", "prefer": "name = core2"}, {"type": "memory", "prefer": "size > 4"}]
    assert get_held_amounts(match_dry_run(cluster, {"rspec": rspec}, policy=policy)) == {
        "core2": 1,
        "memory1": 1,
    }


@pytest.mark.parametrize(
    ("layout", "ranks"),
    [
        ("distribute", [[0], [1, 2, 3]]),
        ("round-robin", [[0, 2], [1, 3]]),
        ("pack", [[0, 1], [2, 3]]),
    ],
)
def test_layouts_give_each_task_its_own_cores_and_gpus(cluster, layout, ranks):
    load_resources(
        cluster,
        """[{type: node, contains: [{type: core, count: 2}, {type: gpu, count: 2}]},
            {type: node, contains: [{type: core, count: 6}, {type: gpu, count: 6}]}]""",
    )
    request = {"tasks": 4, "rspec": {"type": "node", "count": 2, "tasks": "*"}, "layout": layout}
    tasks = cluster.tasks(cluster.allocate(request))
    assert [[t.rank for t in tasks if t.nodes == (f"/node{n}",)] for n in (0, 1)] == ranks
    for field_name in ("cores", "gpus"):
        paths = [path for task in tasks for path in getattr(task, field_name)]
        assert len(paths) == len(set(paths)) == 8


def test_a_layout_assigns_ranks_to_slots(small):
    request = {"tasks": 6, "rspec": {"type": "socket", "tasks": 2}, "layout": "round-robin"}
    assert [list(slot.tasks) for slot in match_dry_run(small, request).slots] == [
        [0, 3],
        [1, 4],
        [2, 5],
    ]


def test_the_documented_plug_ins(small, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "matching.md").read_text()
    (tmp_path / "mysite.py").write_text(re.search(r"```python\n(# mysite.*?)```", page, re.S)[1])
    entry_points = re.search(r"```toml\n(.*?)```", page, re.S)[1].replace('"', "")
    package = tmp_path / "mysite-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: mysite\nVersion: 1\n")
    (package / "entry_points.txt").write_text(entry_points.replace("project.entry-points.", ""))
    monkeypatch.syspath_prepend(tmp_path)
    job = match_dry_run(
        small, {"tasks": 2, "rspec": "node", "policy": "last", "layout": "backwards"}
    )
    assert [(slot.resources[0][-5:], slot.tasks) for slot in job.slots] == [
        ("node7", [1]),
        ("node6", [0]),
    ]
    with pytest.raises(InputError, match='Did you mean "last"'):
        match_dry_run(small, "node", policy="lats")


def list_range_counts(job):
    return [range_result["counts"] for range_result in job.ranges]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("slot=1+/node", [[7]]),
        ("slot/node=1-64:2:*", [[4]]),
        ("slot/node=1,3,6,9", [[6]]),
        ("slot=2+:2:^/core", [[16]]),
        ("slot=2-3/node{-x}/core=1+", [[3], [15, 16, 16]]),
        ("slot/license=1+{name:matlab}", [[10]]),
        ("[slot=1+/node;slot=2+/node]", [[5], [2]]),
    ],
)
def test_ranges_grow_outermost_first(small, shape, expected):
    allocate_cores(small, "node0", 1)
    assert list_range_counts(match_dry_run(small, shape)) == expected


def test_inner_ranges_grow_evenly(small):
    assert list_range_counts(match_dry_run(small, "node{-x}/slot=3/core=1+")) == [[6, 5, 5]]
    assert list_range_counts(match_dry_run(small, "node{-x}/slot=3/core=1+:2:*")) == [[8, 4, 4]]
    assert list_range_counts(match_dry_run(small, "node{-x}/slot=2/memory=8+{unit:GB}")) == [
        [64, 64]
    ]
    assert list_range_counts(
        match_dry_run(small, "node{-x}/[slot/core=1+;slot/[core=1+;gpu]]")
    ) == [[8], [8]]


def test_the_first_alternative_that_fits_wins(small):
    request = {
        "any-of": [
            {"rspec": {"type": "gpu", "count": 3}},
            {"tasks": 16, "rspec": "gpu", "duration": 10},
            "slot=4/core",
        ],
        "duration": 99,
    }
    first, second = small.allocate_many([request, request], now=0)
    assert [(job.alternative, job.end) for job in (first, second)] == [(1, 10), (2, 99)]
    assert get_verdict(small, {"any-of": ["gpu=3", "gpu"]}) == "busy"


def test_one_xor_slot_is_chosen(small):
    job = match_dry_run(small, "node/[xor_slot{big}/gpu=3;xor_slot{little}/core=2]")
    assert (job.alternative, [slot.label for slot in job.slots]) == (1, ["little"])
