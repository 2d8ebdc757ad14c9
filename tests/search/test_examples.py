"""Edge cases of the link model."""

import pytest

from graphmatch import InputError
from tests.search.helpers import (
    build_nodes_yaml,
    get_held_amounts,
    get_verdict,
    load_resources,
    match_dry_run,
)

TWO_PDUS = """
- {type: node, count: 2, contains: [{type: core, count: 2}]}
- {type: power, names: "pdu[0-1]", size: 10, unit: W}
- {type: power, name: feed, size: 100, unit: W}
"""
POWER_LINKS = ["(node0)-[uses]->(pdu0)", "(node1)-[uses]->(pdu1)", "(pdu[0-1])-[uses]->(feed)"]


def build_links(link_type, target, direction="out"):
    return [{"type": link_type, "direction": direction, "target": target}]


def test_a_slot_cannot_skip_its_pdu_by_drawing_on_the_feed(cluster):
    load_resources(cluster, TWO_PDUS, *POWER_LINKS)
    assert get_held_amounts(match_dry_run(cluster, "slot/[node;power=10]")) == {
        "node0": 1,
        "pdu0": 10,
        "feed": 10,
    }
    assert get_verdict(cluster, "slot/[node;power=11]") == "impossible"
    assert get_held_amounts(match_dry_run(cluster, "slot/[node;power=11{name:feed}]")) == {
        "node0": 1,
        "feed": 11,
    }


def test_a_slot_in_a_slot_reaches_its_pdu(cluster):
    load_resources(cluster, TWO_PDUS, *POWER_LINKS)
    assert get_held_amounts(match_dry_run(cluster, "slot/slot=2/[core;power=4]"))["feed"] == 8


def test_contains_does_not_fall_back_on_pools_that_are_used(cluster):
    load_resources(cluster, TWO_PDUS, *POWER_LINKS)
    assert get_verdict(cluster, "(:Node)-[has-a]->(:Power)") == "granted"
    assert get_verdict(cluster, "(:Node)-[contains]->(:Power)") == "impossible"


def test_a_pools_link_is_bound_for_each_match_of_its_parent(small):
    memory = {"type": "memory", "links": build_links("has-a", {"type": "socket"}, "in")}
    job = match_dry_run(small, {"rspec": {"type": "node", "count": 2, "contains": memory}})
    assert len(job.holds) == 2


def test_a_named_link_target_may_be_inside_the_exclusive_parent(small):
    socket = "/cluster_X/rack1/node5/socket1"
    gpu = {"type": "gpu", "links": build_links("contains", socket, "in")}
    job = match_dry_run(small, {"rspec": {"type": "node", "exclusive": True, "contains": gpu}})
    assert job.slots[0].resources == [f"{socket}/gpu1"]


def test_an_open_range_of_slots_that_only_share_is_an_error(small):
    with pytest.raises(InputError, match="Give its range an end"):
        match_dry_run(small, "slot=1+/node{sharing:shared}")
    assert len(match_dry_run(small, "slot=1-20/node{sharing:shared}").slots) == 20


def test_a_range_of_tiny_slots_stops_growing(small, monkeypatch):
    monkeypatch.setattr("graphmatch.search.growth._MAX_GROWN_MATCHES", 0)
    assert 100 < len(match_dry_run(small, "slot=1+/memory=1{unit:B}").slots) < 1000


def test_a_phase_repeats_up_to_the_stated_limit(cluster):
    load_resources(cluster, "[{type: bandwidth, size: 10}]")

    def build_burst_request(offset):
        phase = {"offset": offset, "length": 1, "every": 2}
        return {"rspec": {"type": "bandwidth", "count": 10, "phase": phase}, "duration": 20_000}

    first, second, third = cluster.allocate_many(
        [build_burst_request(0), build_burst_request(0), build_burst_request(1)], now=0
    )
    assert (len(first.holds), second.reason, len(third.holds)) == (10_000, "busy", 10_000)


def test_the_first_group_leaves_the_second_its_only_choice(cluster):
    load_resources(cluster, build_nodes_yaml(1, "{type: gpu, properties: [fast]}, {type: gpu}"))
    groups = [{"rspec": "gpu"}, {"rspec": {"type": "gpu", "where": "fast"}}]
    job = match_dry_run(cluster, {"task-groups": groups})
    assert [slot.resources for slot in job.slots] == [["/node0/gpu1"], ["/node0/gpu0"]]


def test_a_node_counts_once_towards_the_power(site):
    rack = {"type": "rack", "exclusive": True, "contains": {"type": "node", "count": 2}}
    assert list(get_held_amounts(match_dry_run(site, {"rspec": rack, "power": "6400 W"}))) == [
        "rack2"
    ]
    assert get_verdict(site, {"rspec": rack, "power": "6399 W"}) == "impossible"


def test_a_slot_needs_its_node_only_for_its_members_phases(cluster):
    load_resources(cluster, build_nodes_yaml(1, "{type: core}"))
    cluster.reserve("node", start=10, now=0)
    request = {"rspec": {"type": "core", "phase": {"length": 10}}, "duration": 60}
    assert get_verdict(cluster, request) == "granted"


def test_only_nodes_and_their_parts_must_use_a_slots_pool(cluster):
    load_resources(cluster, TWO_PDUS + "- {type: ssd}", *POWER_LINKS)
    assert get_held_amounts(match_dry_run(cluster, "slot/[node;power=4;slot/ssd]"))["pdu0"] == 4


def test_the_node_that_gives_a_slots_memory_must_use_its_pdu_too(cluster):
    load_resources(
        cluster, TWO_PDUS.replace("type: core, count: 2", "type: memory, size: 2"), *POWER_LINKS
    )
    assert get_verdict(cluster, "slot/[memory;power]") == "granted"
    assert get_verdict(cluster, "slot/[memory;power;node]") == "granted"  # its own memory
    assert get_verdict(cluster, "slot/[memory;power;node=2]") == "impossible"
