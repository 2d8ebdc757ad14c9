"""Minimal cases of the mismatches that the random comparisons have found."""

import pytest

from graphmatch import InputError
from graphmatch.search.solver import Solver
from tests.search.helpers import (
    build_nodes_yaml,
    get_held_amounts,
    get_verdict,
    load_resources,
    match_dry_run,
)


def test_an_overrunning_job_keeps_the_holds_of_its_last_phase(cluster):
    load_resources(cluster, build_nodes_yaml(1, "{type: core}"))
    request = {"rspec": {"type": "core", "phase": {"offset": 10}}, "duration": 20}
    cluster.allocate(request, now=0)
    assert cluster.allocate_many(["core"], now=50)[0].reason == "busy"


def test_work_that_cannot_end_before_its_parent_is_impossible(cluster):
    load_resources(cluster, build_nodes_yaml(4, "{type: core}"))
    parent = cluster.allocate({"tasks": 2, "rspec": "node", "duration": 100}, now=0)
    cluster.allocate("node", within=parent, now=0)
    requests = [{"tasks": "1-4", "rspec": "node", "work": work} for work in (200, 201)]
    refusals = cluster.allocate_many(requests, within=parent, now=0)
    assert [refusal.reason for refusal in refusals] == ["busy", "impossible"]


def test_a_pool_is_compared_with_the_node_that_uses_it(cluster):
    resources = """
    - {type: node, count: 2, properties: {zone: 1}}
    - {type: power, count: 1, size: 5, properties: {zone: 2}}
    - {type: power, count: 1, size: 5, properties: {zone: 1}}
    """
    load_resources(cluster, resources, "(node[0-1])-[uses]->(power[0-1])")
    power = {"type": "power", "count": 5, "where": "zone = host.zone"}
    rspec = {"type": "node", "label": "host", "contains": power}
    assert get_held_amounts(match_dry_run(cluster, {"rspec": rspec}))["power1"] == 5
    assert get_verdict(cluster, {"tasks": 2, "rspec": rspec}) == "impossible"


def test_a_pool_beside_nodes_keeps_its_link(cluster):
    memory = "{type: memory, size: 8}"
    load_resources(
        cluster,
        f"[{{type: node, count: 2, contains: [{memory}]}},"
        f" {{type: node, contains: [{{type: socket, contains: [{memory}]}}]}}]",
    )
    rspec = [
        {"type": "memory", "count": 7, "links": ["<-[has-a]-(:Socket)"]},
        {"type": "node", "count": 2, "sharing": "shared"},
    ]
    job = match_dry_run(cluster, {"rspec": rspec})
    assert [hold.path for hold in job.holds if hold.type == "memory"] == ["/node2/socket0/memory0"]


def test_slots_with_a_license_skip_each_full_node_once(cluster, pop_step_count):
    nodes = "{type: node, count: 200, contains: [{type: core, count: 2}]}"
    load_resources(
        cluster, f"[{{type: cluster, contains: [{nodes}, {{type: license, size: 400}}]}}]"
    )
    pop_step_count()
    assert get_verdict(cluster, "slot=400/[core;license]") == "granted"
    assert pop_step_count() < 30 * 400


def test_a_range_grows_to_have_its_required_nodes(cluster):
    load_resources(cluster, build_nodes_yaml(4, "{type: core}"))
    node = {"type": "node", "count": "1-3", "at-least": {"count": 2, "where": "rank > 1"}}
    assert get_held_amounts(match_dry_run(cluster, {"rspec": node})).keys() > {"node2", "node3"}


@pytest.mark.parametrize(
    ("shape", "expected_count"),
    [
        ({"type": "slot", "count": "1-4", "with": [{"type": "core", "sharing": "shared"}]}, 4),
        ({"type": "slot", "count": "1-4", "with": [{"type": "core", "unit": "thread"}]}, 4),
        ({"type": "slot", "count": "1-4", "with": [{"type": "node", "sharing": "shared"}]}, 4),
        ({"type": "slot", "count": "1-4", "with": [{"type": "core"}]}, None),
    ],
)
def test_work_fits_a_gap_with_more_matches_than_resources(cluster, shape, expected_count):
    load_resources(cluster, build_nodes_yaml(1, "{type: core, count: 2, properties: {threads: 2}}"))
    cluster.reserve({"rspec": "node", "duration": 100}, start=10, now=0)
    result = match_dry_run(cluster, {"resources": [shape], "attributes": {"system": {"work": 40}}})
    if expected_count:
        assert (result.end, result.ranges[0]["counts"]) == (10, [expected_count])
    else:
        assert result.reason == "busy"


def test_all_of_a_pool_excludes_no_pool_that_the_job_owns_otherwise(cluster):
    socket = "{type: socket, count: 2, contains: [{type: memory, size: 8}]}"
    load_resources(cluster, build_nodes_yaml(1, socket))
    memory = {"type": "memory", "count": "all"}
    assert get_held_amounts(match_dry_run(cluster, {"rspec": memory})) == {
        "memory0": 8,
        "memory1": 8,
    }
    groups = [{"rspec": "socket"}, {"rspec": memory}]
    for task_groups in (groups, groups[::-1], [{"rspec": ["socket", memory]}]):
        assert get_verdict(cluster, {"task-groups": task_groups}) == "impossible"


def test_a_shortfall_of_nested_counts_says_each_once(cluster):
    load_resources(cluster, build_nodes_yaml(1, "{type: core, count: 4}"))
    assert "2 slots of 2 cores each;" in str(match_dry_run(cluster, "node=2/slot=2/core=2"))


@pytest.mark.parametrize("policy", ["pack", "first", "spread", "near"])
def test_backtracking_exceeds_the_minimum_of_a_range_for_at_least(cluster, policy, monkeypatch):
    monkeypatch.setattr(Solver, "_solve_by_counting", lambda *_: "undecided")
    load_resources(cluster, build_nodes_yaml(4, "{type: core, count: 2}"))
    at_least = {"count": 2, "where": "rank > 1"}
    node = {"type": "node", "at-least": at_least}
    counted_cores = {"count": "1-3", "contains": {"type": "core", "total": "1-2"}}
    for request in ({"tasks": "1-2", "rspec": node}, {"rspec": node | counted_cores}):
        job = match_dry_run(cluster, request, policy=policy)
        assert {hold.path.split("/")[1] for hold in job.holds} == {"node2", "node3"}
    at_least["count"] = 3
    assert get_verdict(cluster, {"tasks": "1+", "rspec": node}, policy=policy) == "impossible"


def test_a_pool_per_thread_follows_a_pool_with_a_link(cluster):
    parts = "{type: core, properties: {threads: 2}}, {type: memory, size: 8}, {type: ssd, size: 8}"
    load_resources(cluster, build_nodes_yaml(1, parts))
    link = {"type": "contains", "direction": "in", "target": {"type": "node", "sharing": "shared"}}
    members = [
        {"type": "core", "unit": "thread"},
        {"type": "ssd", "count": 1, "links": [link]},
        {"type": "memory", "count": 3, "per": "thread"},
    ]
    request = {"rspec": {"type": "node", "sharing": "shared", "contains": members}}
    assert get_held_amounts(match_dry_run(cluster, request)) == {
        "core0": 1,
        "ssd0": 1,
        "memory0": 6,
    }


def test_an_open_total_below_slots_is_refused_in_few_steps(cluster, monkeypatch, pop_step_count):
    monkeypatch.setattr(Solver, "_solve_by_counting", lambda *_: "undecided")
    load_resources(cluster, build_nodes_yaml(4, "{type: core, count: 2}"))
    at_least = {"count": 3, "where": "rank > 1"}
    node = {"type": "node", "at-least": at_least, "contains": {"type": "core", "total": "1+"}}
    pop_step_count()
    assert get_verdict(cluster, {"tasks": "1+", "rspec": node}) == "impossible"
    assert pop_step_count() < 50_000


@pytest.mark.parametrize("member_type", ["node", "core"])
@pytest.mark.parametrize(("operator", "expected_pdu"), [("=", "pdu1"), ("!=", "pdu0")])
def test_a_slot_compares_its_member_with_a_pool_that_serves_it(
    cluster, member_type, operator, expected_pdu
):
    zone = "properties: {zone: 1}"
    node = f"{{type: node, {zone}, contains: [{{type: core, {zone}}}]}}"
    pdus = [f"{{type: power, name: pdu{i}, size: 9, properties: {{zone: {i}}}}}" for i in (0, 1)]
    links = "(node0)-[uses]->(pdu[0-1])"
    load_resources(cluster, f"[{node}, {', '.join(pdus)}]", links)
    member = {"type": member_type, "where": f"zone {operator} p.zone"}
    job = match_dry_run(cluster, {"rspec": [member, {"type": "power", "count": 2, "label": "p"}]})
    assert get_held_amounts(job) == {f"{member_type}0": 1, expected_pdu: 2}


@pytest.mark.parametrize("uses_counting", [True, False])
def test_a_total_grows_for_the_links_to_its_label(cluster, monkeypatch, uses_counting):
    if not uses_counting:
        monkeypatch.setattr(Solver, "_solve_by_counting", lambda *_: "undecided")
    load_resources(cluster, build_nodes_yaml(3, "{type: gpu}"))
    link = {"type": "contains", "direction": "in", "target": "n"}
    request = {
        "job-resources": [{"type": "node", "total": "1-2", "label": "n"}],
        "task-groups": [{"tasks": 2, "rspec": {"type": "gpu", "links": [link]}}],
    }
    slots = match_dry_run(cluster, request).slots
    assert [slot.resources for slot in slots] == [["/node0/gpu0"], ["/node1/gpu0"]]


def test_all_of_a_pool_cannot_be_compared(cluster):
    load_resources(cluster, build_nodes_yaml(1, "{type: core}, {type: memory, size: 8}"))
    core = {"type": "core", "where": "numa = m.numa"}
    with pytest.raises(InputError, match='"count: all" cannot be compared'):
        cluster.allocate({"rspec": [core, {"type": "memory", "count": "all", "label": "m"}]})
