"""Growing and shrinking."""

import pytest

from graphmatch import Conflict, InputError
from tests.operations.jobs.helpers import (
    assert_fails,
    fetch_past_holds,
    get_held_names,
    get_nodes_by_rank,
    request_licenses,
    request_nodes,
)


def sum_held_amount(job, resource_type):
    return sum(hold.amount for hold in job.holds if hold.type == resource_type)


@pytest.mark.parametrize("growth", [2, request_nodes(2), "slot=2/node"])
def test_new_tasks_get_the_next_ranks(small, growth):
    job = small.allocate(request_nodes(2, 100), now=0)
    grown = small.grow(job.id, growth, now=10)
    assert get_nodes_by_rank(small, job) == {rank: f"node{rank}" for rank in range(4)}
    assert (grown.end, grown) == (100, small.job(job.id))
    assert get_nodes_by_rank(small, small.grow(job.id, growth, now=20))[5] == "node5"
    small.release(job.id, now=50)
    assert [start for _, _, start, _ in fetch_past_holds(small, job)] == [0, 0, 10, 10, 20, 20]


def test_growth_must_be_free_until_the_end_of_the_job(small):
    job = small.allocate(request_nodes(2, 100), now=0)
    small.reserve({"rspec": {"type": "Node", "count": 5}, "duration": 10}, start=100, now=0)
    small.reserve({"rspec": {"type": "Node", "count": 3}, "duration": 5}, start=90, now=0)
    with assert_fails(small, "busy"):
        small.grow(job.id, 4, now=0)
    with assert_fails(small, "impossible"):
        small.grow(job.id, 7, now=0)
    assert len(small.grow(job.id, 3, now=0).holds) == 5
    with assert_fails(small, Conflict, "past its end"):
        small.grow(job.id, 1, now=100)


def test_resize_respects_the_range_and_its_step(small):
    other = small.allocate(request_nodes(5), now=0)
    job = small.allocate({"rspec": {"type": "Node", "count": "2-6:2"}}, now=0)
    small.release(other.id)
    for growth in (1, 6, 100, request_nodes(3)):
        with assert_fails(small, Conflict, "allows 2-6:2"):
            small.grow(job.id, growth, now=0)
    assert small.grow(job.id, 2, now=0).ranges[0]["counts"] == [4]
    assert len(small.grow(job.id, request_nodes(2), now=0).holds) == 6
    for removed in ("node0", "node[0-3,5-6]"):
        with assert_fails(small, Conflict, "allows"):
            small.shrink(job.id, removed, now=0)
    assert get_held_names(small.shrink(job.id, "node[0,5]", now=0)) == [
        "node1",
        "node2",
        "node3",
        "node6",
    ]


def test_growth_keeps_the_links_of_the_request(small):
    job = small.allocate("switch/node=2{x}", now=0)
    small.allocate({"rspec": {"type": "Node", "name": "node2"}}, now=0)
    assert "node3" in get_held_names(small.grow(job.id, 1, now=0))
    with assert_fails(small, "busy"):
        small.grow(job.id, 1, now=0)


def test_growth_keeps_the_constraints_of_the_job(site):
    job = site.allocate(request_nodes(1, constraints="bigmem"), now=0)
    assert get_held_names(site.grow(job.id, request_nodes(1), now=0)) == ["big01", "big02"]


def test_new_nodes_get_as_many_cores_as_the_others(small):
    request = "slot=1-4/node{-x}/core=2-12"
    other = small.allocate(request_nodes(7), now=0)
    job = small.allocate(request, now=0)
    small.release(other.id)
    small.allocate({"rspec": {"type": "Core", "count": 10}}, now=0)
    assert sum_held_amount(small.grow(job.id, 1, now=0), "core") == 24


def test_growth_by_a_range_takes_what_is_free(small):
    job = small.allocate(request_nodes(2), now=0)
    assert len(small.grow(job.id, {"rspec": {"type": "Node", "count": "1+"}}, now=0).holds) == 8


def test_a_job_cannot_take_its_own_share_twice(small):
    job = small.allocate(
        {"tasks": 16, "rspec": "Core", "job-resources": request_licenses(6)}, now=0
    )
    assert sum_held_amount(small.grow(job.id, 4, now=0), "core") == 20
    with assert_fails(small, "impossible"):
        small.grow(job.id, {"rspec": request_licenses(5)}, now=0)


def test_history_records_each_amount(small):
    request = {"tasks": 2, "rspec": ["Core", {"type": "Memory", "count": 8}]}
    job = small.allocate(request, now=0)
    small.grow(job.id, 1, now=10)
    small.shrink(job.id, job.slots[0].resources[0], now=20)
    small.release(job.id, now=30)
    memory = [row[1:] for row in fetch_past_holds(small, job) if row[0] == "memory0"]
    assert memory == [(16, 0, 10), (16, 20, 30), (24, 10, 20)]


def test_shrink_keeps_the_ranks_of_remaining_tasks(small):
    job = small.allocate(request_nodes(3), now=0)
    small.shrink(job.id, "node1", now=5)
    assert get_nodes_by_rank(small, job) == {0: "node0", 2: "node2"}
    assert get_held_names(small.allocate(request_nodes(1), now=5)) == ["node1"]


@pytest.mark.parametrize("options", [{"now": 100}, {"now": 50, "final": True}])
def test_nodes_are_released_individually_at_the_end(small, options):
    job = small.allocate({"rspec": {"type": "Node", "count": "2-3"}, "duration": 100}, now=0)
    states = [small.shrink(job.id, node, **options).state for node in get_held_names(job)]
    assert states == ["allocated", "allocated", "released"]
    assert fetch_past_holds(small, job) == [
        (node, 1, 0, options["now"]) for node in get_held_names(job)
    ]


def test_shrink_releases_the_debits_of_a_node_at_every_level(site):
    node = {"type": "Node", "contains": ["Core", {"type": "Power", "count": 500}]}
    job = site.allocate({"tasks": 2, "rspec": node}, now=0)
    with assert_fails(site, Conflict, "flow"):
        site.shrink(job.id, "feed", now=0)
    shrunk = site.shrink(job.id, "cpu01", now=0)
    assert [(h.path, h.amount) for h in shrunk.holds][:2] == [("/feed", 500), ("/pdu0", 500)]


def test_invalid_resizes_are_rejected(small):
    job = small.allocate(request_nodes(2), now=0)
    with assert_fails(small, Conflict, "holds nothing"):
        small.shrink(job.id, "node[1-2]", now=0)
    with assert_fails(small, Conflict, "only as a part"):
        small.shrink(job.id, "/cluster_X/rack0/node0/socket0", now=0)
    with assert_fails(small, InputError, "alternatives"):
        small.grow(job.id, {"any-of": [request_nodes(1), request_nodes(2)]}, now=0)
    reservation = small.reserve(request_nodes(2, 10), start=50, now=0)
    with assert_fails(small, Conflict, "not started"):
        small.shrink(reservation.id, "node2", now=0)


def test_a_reservation_keeps_its_growth_when_it_moves(small):
    job = small.reserve(request_nodes(2, 10), start=50, now=0)
    small.grow(job.id, request_nodes(1), now=0)
    assert small.set_status("node0", "down").moved == [job.id]
    assert get_nodes_by_rank(small, job) == {0: "node1", 1: "node2", 2: "node3"}
    small.start(job.id, now=50)
    assert len(small.grow(job.id, 1, now=50).holds) == 4
