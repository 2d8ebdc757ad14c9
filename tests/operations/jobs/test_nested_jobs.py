"""Jobs within jobs."""

from graphmatch import Conflict
from tests.operations.jobs.helpers import (
    assert_fails,
    fetch_past_holds,
    get_held_names,
    get_nodes_by_rank,
    request_licenses,
    request_nodes,
)


def test_jobs_nest_to_any_depth_and_are_released_with_their_parent(small):
    small.allocate(request_nodes(2), now=0)
    nested_jobs = [small.allocate(request_nodes(4, 100), now=0)]
    for request in (
        request_nodes(3),
        request_nodes(2),
        {"tasks": 20, "rspec": "Core"},
        {"rspec": "Core"},
    ):
        nested_jobs.append(small.allocate(request, within=nested_jobs[-1], now=10))
    assert get_held_names(nested_jobs[2]) == ["node2", "node3"]
    assert {job.end for job in nested_jobs} == {100}
    with assert_fails(small, "busy"):
        small.allocate(request_nodes(2), within=nested_jobs[0], now=10)
    for request in (request_nodes(5), request_nodes(1, 91), {"rspec": request_licenses(1)}):
        with assert_fails(small, "impossible"):
            small.allocate(request, within=nested_jobs[0], now=10)
    small.release(nested_jobs[1].id, now=20)
    assert [small.job(job.id).released for job in nested_jobs] == [None, 20, 20, 20, 20]


def test_children_share_the_amounts_of_their_parent(small):
    parent = small.allocate(request_nodes(1, **{"job-resources": request_licenses(4)}), now=0)
    small.allocate({"rspec": request_licenses(3)}, within=parent, now=0)
    with assert_fails(small, "busy"):
        small.allocate({"rspec": request_licenses(2)}, within=parent, now=0)
    small.allocate({"rspec": request_licenses(6)}, now=0)


def test_reservations_queue_up_within_the_time_of_the_parent(small):
    parent = small.allocate(request_nodes(2, 100), now=0)
    jobs = [small.reserve(request_nodes(2, 40), within=parent, now=0) for _ in range(2)]
    assert [job.start for job in jobs] == [0, 40]
    with assert_fails(small, "busy"):
        small.reserve(request_nodes(1, 21), within=parent, now=0)
    small.release(jobs[0].id, now=61)
    with assert_fails(small, "impossible"):
        small.start(jobs[1].id, now=61)
    small.extend(parent.id, 1, now=61)
    assert small.start(jobs[1].id, now=61).end == 101
    with assert_fails(small, "impossible"):
        small.extend(jobs[1].id, 1, now=61)


def test_a_child_without_a_duration_ends_with_its_parent(small):
    parent = small.allocate(request_nodes(2, 100), now=0)
    child = small.reserve(request_nodes(1), start=50, within=parent, now=0)
    assert small.start(child.id, now=10).end == 100
    inner = small.allocate({"rspec": "Core"}, within=child, now=10)
    timed = small.allocate(request_nodes(1, 90), within=parent, now=10)
    small.extend(parent.id, 50, now=20)
    assert [small.job(job.id).end for job in (child, inner, timed)] == [150, 150, 100]


def test_a_child_waits_for_a_phase_of_its_parent(small):
    final_phase = {"job-resources": {"type": "Node", "count": 2, "phase": {"offset": -30}}}
    parent = small.allocate(request_nodes(1, 100, **final_phase), now=0)
    child = small.reserve(request_nodes(3, 20), within=parent, now=0)
    assert child.start == 70
    small.extend(parent.id, 100, now=0)
    assert small.job(child.id).start == 170


def test_children_lapse_with_the_lease_of_their_parent(small):
    parent = small.allocate(request_nodes(8), lease=10, now=0)
    child = small.allocate(request_nodes(1), within=parent, lease=30, now=0)
    small.allocate(request_nodes(8), now=50)
    assert fetch_past_holds(small, child) == [("node0", 1, 0, 10)]


def test_a_child_grows_only_within_the_resources_of_its_parent(small):
    parent = small.allocate(request_nodes(2), now=0)
    child = small.allocate(request_nodes(1), within=parent, now=0)
    with assert_fails(small, "impossible"):
        small.grow(child.id, 2, now=0)
    small.grow(parent.id, 1, now=0)
    assert get_held_names(small.grow(child.id, 2, now=0)) == ["node0", "node1", "node2"]


def test_a_parent_keeps_what_its_children_run_on(small):
    parent = small.allocate(request_nodes(3, 100), now=0)
    child = small.allocate({"rspec": "Core"}, within=parent, now=0)
    reservation = small.reserve(request_nodes(1, 10), start=50, within=parent, now=0)
    for removed in ("node0", "node[0-2]"):
        with assert_fails(small, Conflict, child.id):
            small.shrink(parent.id, removed, now=0)
    small.shrink(parent.id, "node1", now=0)
    assert get_held_names(small.job(reservation.id)) == ["node2"]
    with assert_fails(small, Conflict, reservation.id):
        small.shrink(parent.id, "node2", now=0)


def test_a_parent_keeps_the_sum_of_its_childrens_amounts(small):
    parent = small.allocate({"tasks": 2, "rspec": ["Node", request_licenses(2)]}, now=0)
    for _ in range(2):
        small.allocate({"rspec": request_licenses(2)}, within=parent, now=0)
    with assert_fails(small, Conflict, "matlab"):
        small.shrink(parent.id, "node0", now=0)


def test_a_replacement_reaches_every_level(small):
    parent = small.allocate(request_nodes(2), now=0)
    child = small.allocate(request_nodes(2), within=parent, now=0)
    inner = small.allocate(
        {"tasks": 2, "rspec": {"type": "Core", "count": 16}}, within=child, now=0
    )
    assert small.set_status("node0", "down").hit == [parent.id, child.id, inner.id]
    small.replace(parent.id, "node0", now=5)
    assert [get_nodes_by_rank(small, job) for job in (parent, child, inner)] == [
        {0: "node2", 1: "node1"}
    ] * 3


def test_nothing_runs_within_a_reservation(small):
    parent = small.reserve(request_nodes(1, 10), start=5, now=0)
    with assert_fails(small, Conflict, "not started"):
        small.allocate(request_nodes(1), within=parent, now=0)
