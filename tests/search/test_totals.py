"""Totals: numbers of matches over the whole job, divided among nodes and switches."""

from collections import Counter

import pytest

from graphmatch import Conflict, InputError, NoMatch
from graphmatch.jobspecs.pattern_drafts import parse_pattern
from graphmatch.jobspecs.printer import print_pattern
from tests.search.helpers import get_verdict, match_dry_run

TWELVE_TASKS = "node=2/slot{task,total:12}/core"


def load_nodes(cluster, *core_counts, gpu_counts=(), switch_size=None):
    """Load the nodes n0, n1, ... with `core_counts` cores, `switch_size` of them on each switch."""
    resources = [
        {
            "type": "node",
            "name": f"n{index}",
            "contains": [
                {"type": "core", "count": core_count},
                {"type": "memory", "size": 8, "unit": "GiB"},
                *({"type": "gpu", "count": count} for count in gpu_counts[index : index + 1]),
            ],
        }
        for index, core_count in enumerate(core_counts)
    ]
    starts = range(0, len(core_counts), switch_size) if switch_size else ()
    resources += [{"type": "switch", "name": f"s{start // switch_size}"} for start in starts]
    links = [
        f"(s{start // switch_size})-[has-a]->(n[{start}-{start + switch_size - 1}])"
        for start in starts
    ]
    cluster.load({"resources": resources, "links": links})


def count_tasks_by_node(job):
    return Counter(slot.resources[0].split("/")[1] for slot in job.slots for _ in slot.tasks)


def count_holds_by_node(job, resource_type):
    return Counter(hold.path.split("/")[1] for hold in job.holds if hold.type == resource_type)


def list_ranks(job):
    return sorted(rank for slot in job.slots for rank in slot.tasks)


@pytest.mark.parametrize(
    ("core_counts", "shape", "expected"),
    [
        ((8, 8), TWELVE_TASKS, {"n0": 6, "n1": 6}),
        ((8, 4), TWELVE_TASKS, {"n0": 8, "n1": 4}),
        ((2, 9, 4), TWELVE_TASKS, {"n1": 8, "n2": 4}),
        ((8, 3), "node=2/slot{task,total:[4,9,16]}/core", {"n0": 6, "n1": 3}),
        (
            (2, 8, 8),
            "slot=1+{n,tasks:0}/node/slot{task,total:12}/core",
            {"n0": 2, "n1": 8, "n2": 2},
        ),
        ((8, 8, 8), "node=1+/[slot{task,total:12}/core;memory=1]", {"n0": 8, "n1": 4}),
        ((8, 4), "node=1+{x}/slot{task,total:12}/core", {"n0": 8, "n1": 4}),
        ((8, 8, 8), "node=1+/slot=1-5{task,total:12}/core", {"n0": 4, "n1": 4, "n2": 4}),
        ((4, 4, 4), "node{total:2-4}/slot{task,total:12}/core", {"n0": 4, "n1": 4, "n2": 4}),
        ((8, 8, 8), "node{total:1+}/slot{task,total:6}/core", {"n0": 2, "n1": 2, "n2": 2}),
        ((8, 3), "node=2/slot{task,total:2+}/core", {"n0": 8, "n1": 3}),
        ((7, 5), "node=2/slot=2+:2{task,total:10}/core", {"n0": 6, "n1": 4}),
    ],
)
def test_a_total_is_divided_as_evenly_as_the_nodes_allow(cluster, core_counts, shape, expected):
    load_nodes(cluster, *core_counts)
    job = match_dry_run(cluster, shape, policy="first")
    assert count_tasks_by_node(job) == expected
    assert list_ranks(job) == list(range(sum(expected.values())))


@pytest.mark.parametrize(
    "shape",
    [
        "node=2/slot{task,total:13}/core",
        "node=3/slot{task,total:2}/core",
        "node=1+/slot=1-4{task,total:12}/core",
        "node=1+/slot=2+:2{task,total:7}/core",
    ],
)
def test_a_total_that_cannot_be_divided_is_impossible(cluster, shape):
    load_nodes(cluster, 8, 4, 2)
    assert get_verdict(cluster, shape) == "impossible"


def test_two_totals_share_their_nodes(cluster):
    load_nodes(cluster, 4, 8, gpu_counts=(4, 2))
    job = match_dry_run(cluster, "node=1+/[gpu{total:6};slot{task,total:12}/core]")
    assert count_holds_by_node(job, "gpu") == {"n0": 4, "n1": 2}
    assert count_tasks_by_node(job) == {"n0": 4, "n1": 8}
    assert [(entry["type"], sorted(entry["counts"])) for entry in job.ranges] == [
        ("node", [2]),
        ("gpu", [2, 4]),
        ("slot", [4, 8]),
    ]


def test_tasks_and_rspec_divides_tasks_that_no_even_share_fits(cluster):
    load_nodes(cluster, 8, 4)
    rspec = {"type": "node", "count": 2, "tasks": "*", "contains": "core"}
    job = match_dry_run(cluster, {"tasks": 11, "rspec": rspec})
    assert count_tasks_by_node(job) == {"n0": 7, "n1": 4}


@pytest.mark.parametrize(("switch_count", "expected"), [(2, "busy"), (3, "granted")])
def test_at_most_k_switches(cluster, switch_count, expected):
    load_nodes(cluster, *[2] * 16, switch_size=4)
    cluster.adopt("others", ["/n0", "/n1", "/n2", "/n4", "/n8", "/n9", "/n12", "/n13"])
    assert get_verdict(cluster, f"switch=1-{switch_count}/slot{{t,total:7}}/node") == expected
    nested = f"switch=1-{switch_count}/node{{total:7}}/slot{{t,total:13}}/core"
    assert get_verdict(cluster, nested) == expected


def test_a_total_waits_for_enough_nodes(cluster):
    load_nodes(cluster, 8, 4)
    for end in (100, 200, 300):
        cluster.allocate({"rspec": "core", "duration": end}, now=0)
    job = cluster.reserve("node=2/slot{task,total:11}/core", now=0)
    assert job.start == 200


@pytest.mark.parametrize(
    ("shape", "spare_cores", "expected"),
    [
        (TWELVE_TASKS, (4, 8), {"n1": 4, "n3": 8}),
        ("node=1+/slot{task,total:12}/core", (5, 3), {"n1": 4, "n2": 5, "n3": 3}),
    ],
)
def test_replace_keeps_the_total_and_the_ranks(cluster, shape, spare_cores, expected):
    load_nodes(cluster, 8, 4, *spare_cores)
    cluster.adopt("others", ["/n2", "/n3"])
    job = cluster.allocate(shape)
    cluster.release("others")
    replaced = cluster.replace(job.id, "/n0")
    assert count_tasks_by_node(replaced) == expected
    assert list_ranks(replaced) == list(range(12))
    assert [slot for slot in job.slots if "/n1" in slot.resources[0]] == [
        slot for slot in replaced.slots if "/n1" in slot.resources[0]
    ]
    assert not cluster.check()


def test_grow_adds_to_the_total_within_the_other_counts(cluster):
    load_nodes(cluster, 8, 8, 8, 8)
    job = cluster.allocate("node=2-3/slot{task,total:12}/core")
    grown = cluster.grow(job.id, 9)
    assert count_tasks_by_node(grown) == {"n0": 8, "n1": 8, "n2": 5}
    assert list_ranks(grown) == list(range(21))
    with pytest.raises(NoMatch):
        cluster.grow(job.id, 4)


def test_grow_by_a_request_with_a_total(cluster):
    load_nodes(cluster, 1, 8, 4)
    job = cluster.allocate("slot/node", policy="first")
    grown = cluster.grow(job.id, "node=2/slot{task,total:5+}/core")
    assert count_tasks_by_node(grown) == {"n0": 1, "n1": 8, "n2": 4}


def test_shrink_and_grow_keep_a_total_in_its_range(cluster):
    load_nodes(cluster, 4, 4, 4, 4)
    job = cluster.allocate("node{total:2-3}/slot{task,total:9}/core")
    with pytest.raises(Conflict, match="node would be 4"):
        cluster.grow(job.id, 1)
    assert cluster.shrink(job.id, "/n0").ranges[0]["counts"] == [2]
    with pytest.raises(Conflict, match="node would be 1"):
        cluster.shrink(job.id, "/n1")


def test_work_is_divided_over_a_total(cluster):
    load_nodes(cluster, 8, 4)
    shape = "node=1+/slot{task,total:2-100}/core"
    job = match_dry_run(
        cluster, {"resources": shape, "attributes": {"system": {"work": "24 core-hours"}}}
    )
    assert (len(job.slots), job.end) == (12, 7200)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("slot=2/node{contiguous}", ["n2", "n3"]),
        ("slot=4/node{contiguous}", ["n5", "n6", "n7", "n8"]),
        ("slot=5/node{contiguous}", "busy"),
        ("node=1+{contiguous}/slot{task,total:12}/core", ["n5", "n6", "n7"]),
        ("node=2{contiguous}/slot{task,total:11}/core", ["n7", "n8"]),
        ("switch/slot{t,total:2+}/node{contiguous}", ["n6", "n7", "n8"]),
        ('slot=2/node{at-least:{where:"name = n7"}}', ["n0", "n7"]),
        (
            'slot=3/node{at-least:[{count:2,where:"rank > 6"},{where:"rank = 5"}]}',
            ["n5", "n7", "n8"],
        ),
        ('slot=2/node{contiguous,at-least:{where:"rank = 6"}}', ["n5", "n6"]),
        ('slot=1-2/node{at-least:{count:2,where:"rank > 6"}}', ["n7", "n8"]),
        ('slot=2/node{at-least:{where:"name = n1"}}', "busy"),
        ('slot=2/node{at-least:{count:3,where:"rank > 0"}}', "impossible"),
    ],
)
def test_conditions_on_all_nodes(cluster, shape, expected):
    load_nodes(cluster, 8, 8, 4, 4, 8, 8, 1, 3, 8, switch_size=3)
    cluster.adopt("others", ["/n1", "/n4"])
    result = match_dry_run(cluster, shape, policy="first")
    actual = result.reason if isinstance(result, NoMatch) else sorted(count_tasks_by_node(result))
    assert actual == expected


def test_contiguous_nodes_are_the_lightest_run(cluster):
    nodes = [
        {"type": "node", "name": f"n{index}", "properties": {"weight": weight}}
        for index, weight in enumerate([1, 3, 2, 1, 3])
    ]
    cluster.load({"resources": nodes})
    job = match_dry_run(cluster, "slot=2/node{contiguous}")
    assert sorted(count_tasks_by_node(job)) == ["n2", "n3"]
    assert get_verdict(cluster, "slot=5/node{contiguous}") == "granted"


def test_at_least_leaves_the_other_nodes_to_the_policy(cluster):
    load_nodes(cluster, 4, 8, 8)
    shape = 'slot=1+{n,tasks:0}/node{at-least:{where:"name = n2"}}/slot{task,total:10}/core'
    assert count_tasks_by_node(match_dry_run(cluster, shape)) == {"n2": 8, "n0": 2}


@pytest.mark.parametrize(
    ("request_text", "message"),
    [
        ("node=2/memory{total:4}", "is a pool"),
        ("core=2{contiguous}", "for nodes"),
        ('slot=2/node=1-2{at-least:{where:"rank = 1"}}', 'needs a "total"'),
        ("node{at-least:{count:1}}", 'needs a "where"'),
        ("node=2/core{total:1.5}", "whole number"),
        ("(:Core)<-[has-a]-(:Node {total: 2})", "far end"),
        ({"resources": TWELVE_TASKS, "attributes": {"system": {"spares": 1}}}, "spares"),
    ],
)
def test_invalid_totals(cluster, request_text, message):
    load_nodes(cluster, 8, 4)
    with pytest.raises(InputError, match=message):
        cluster.allocate(request_text)


@pytest.mark.parametrize(
    "pattern",
    [
        '(:Switch {count: "1-4"})-[has-a]->(:Node {total: 24})',
        '(:Node {count: 1, total: "2-8"})-[has-a]->(:Memory {count: "all"})',
        '(:Node {contiguous: true, at-least: [{count: 2, where: "bigmem"}]})',
        '(:Core {count: 3, threads-per-core: 2, unit: "thread"})',
    ],
)
def test_the_printer_keeps_totals_and_threads(pattern):
    assert print_pattern(parse_pattern(pattern)) == pattern
