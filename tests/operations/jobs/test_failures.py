"""Statuses, spares, replacements and maintenance windows."""

import pytest

from graphmatch import Conflict, InputError
from tests.operations.jobs.helpers import (
    assert_fails,
    fetch_past_holds,
    get_basename,
    get_held_names,
    get_nodes_by_rank,
    request_licenses,
    request_nodes,
)

CORE0 = "/cluster_X/rack0/node0/socket0/core0"


def request_named_node(node_name, **fields):
    return {"rspec": {"type": "Node", "name": node_name}, **fields}


def test_a_failure_reports_affected_jobs_and_moves_reservations(small):
    running = small.allocate(request_nodes(2, 100), now=0)
    small.allocate(request_nodes(2, 100), now=0)
    movable = small.reserve(request_nodes(2, 50), start=100, now=0)
    pinned = small.reserve(request_named_node("node1", duration=50), start=200, now=0)
    change = small.set_status("node1", "down")
    assert change[1:] == ([running.id], [movable.id], [pinned.id])
    assert (small.job(running.id), small.job(pinned.id)) == (running, pinned)
    moved = small.job(movable.id)
    assert (moved.start, moved.end, "node1" in get_held_names(moved)) == (100, 150, False)
    small.release(running.id)
    with assert_fails(small, "down"):
        small.start(pinned.id, now=10)


def test_reservations_that_no_longer_fit_queue_up_behind_each_other(small):
    small.allocate(request_nodes(6), now=0)
    jobs = [small.reserve(request_nodes(1, 50), start=start, now=0) for start in (100, 150)]
    small.reserve(request_nodes(1, 100), start=100, now=0)
    small.set_status("node6", "drained")
    assert [small.job(job.id).start for job in jobs] == [200, 250]


def test_a_failed_part_affects_only_the_job_that_holds_it(small):
    first, _ = (small.allocate({"rspec": "Core"}, now=0) for _ in range(2))
    owner = small.allocate(request_nodes(1), now=0)
    change = small.set_status([CORE0, CORE0.replace("node0", "node1")], "down")
    assert change.hit == [first.id, owner.id]
    assert len(small.tasks(owner.id)[0].cores) == 15


def test_a_replacement_takes_over_the_rank(small):
    job = small.allocate(request_nodes(3, 100), now=0)
    small.replace(job.id, "node1", now=10)
    assert get_nodes_by_rank(small, job) == {0: "node0", 1: "node3", 2: "node2"}
    assert fetch_past_holds(small, job) == [("node1", 1, 0, 10)]
    assert [get_basename(path) for path in small.events()[-1].details["by"]] == ["node3"]
    assert get_held_names(small.allocate(request_nodes(1), now=10)) == ["node1"]


def test_tasks_that_share_a_slot_keep_their_ranks(small):
    job = small.allocate({"tasks": 6, "rspec": {"type": "Node", "count": 3, "tasks": "*"}}, now=0)
    before = get_nodes_by_rank(small, job)
    small.replace(job.id, "node0", now=0)
    assert get_nodes_by_rank(small, job) == before | {0: "node3", 1: "node3"}


def test_a_larger_node_takes_over_just_the_tasks_of_the_one_that_it_replaces(site):
    job = site.allocate({"tasks": 8, "rspec": {"type": "Node", "count": 2, "tasks": "*"}}, now=0)
    site.set_status(["cpu[03-40]", "rack3"], "down")
    site.replace(job.id, "cpu01", now=0)
    assert list(get_nodes_by_rank(site, job).values()) == ["arm01"] * 4 + ["cpu02"] * 4
    site.grow(job.id, {"tasks": 0, "rspec": request_licenses(1)}, now=0)
    site.set_status("cpu01", "down")
    site.replace(job.id, "arm01", now=0)
    assert list(get_nodes_by_rank(site, job).values()) == ["arm02"] * 4 + ["cpu02"] * 4


@pytest.mark.parametrize("policy", ["pack", "first", "spread", "near"])
def test_spares_come_first_and_then_free_nodes(small, policy):
    other = small.allocate(request_nodes(2), now=0)
    job = small.allocate(request_nodes(2, spares=2, policy=policy), now=0)
    small.release(other.id)
    working, spares = (
        list(get_nodes_by_rank(small, job).values()),
        [get_basename(path) for path in job.spares],
    )
    assert len({*working, *spares}) == len(job.holds) == 4
    once = small.replace(job.id, working[0], now=0)
    assert [get_nodes_by_rank(small, job)[0], *map(get_basename, once.spares)] == spares
    twice = small.replace(job.id, f"{spares[0]},{working[1]}", now=0)
    assert (twice.spares, len(twice.holds)) == ((), 2)
    assert spares[1] in get_nodes_by_rank(small, job).values()


def test_a_failed_spare_is_replaced_by_a_spare(small):
    job = small.allocate(request_nodes(2, spares=2), now=0)
    changed = small.replace(job.id, "node2", now=0)
    assert sorted(map(get_basename, changed.spares)) == ["node3", "node4"]
    assert get_nodes_by_rank(small, job) == {0: "node0", 1: "node1"}


def test_a_down_spare_is_skipped(small):
    job = small.allocate(request_nodes(1, spares=2), now=0)
    small.set_status("node[0-1]", "down")
    assert list(map(get_basename, small.replace(job.id, "node0", now=0).spares)) == ["node1"]
    assert get_nodes_by_rank(small, job) == {0: "node2"}


def test_a_spare_slot_of_cores(small):
    job = small.allocate({"tasks": 2, "rspec": {"type": "Core", "count": 16}, "spares": 1}, now=0)
    assert len(small.replace(job.id, "node0", now=0).holds) == 32
    assert get_nodes_by_rank(small, job) == {0: "node2", 1: "node1"}


@pytest.mark.parametrize(
    "request_",
    [
        "switch/node=2{x}",
        "rack/slot=2/node",
        {"tasks": 2, "rspec": {"type": "Node", "links": ["<--[has-a]--(switch0)"]}},
        request_nodes(2, constraints="rank < 4"),
    ],
)
def test_a_replacement_keeps_links_and_constraints(small, request_):
    job = small.allocate(request_, now=0)
    small.allocate(request_named_node("node2"), now=0)
    small.set_status("node0", "down")
    assert "node3" in get_held_names(small.replace(job.id, "node0", now=0))
    small.set_status("node1", "down")
    with assert_fails(small, "busy"):
        small.replace(job.id, "node1", now=0)
    assert "node1" not in get_held_names(small.shrink(job.id, "node1", now=0))


def test_debits_follow_the_replacement(site):
    node = {"type": "Node", "contains": ["Core", {"type": "Power", "count": 500}]}
    job = site.allocate({"rspec": node}, now=0)
    site.set_status("rack0", "down")
    assert get_held_names(site.replace(job.id, "cpu01", now=0)) == ["core0", "feed", "pdu1"]


def test_a_core_is_replaced_in_its_node_or_its_slot_moves(small):
    job = small.allocate({"tasks": 3, "rspec": {"type": "Core", "count": 5}}, now=0)
    small.set_status(CORE0, "down")
    assert "core15" in get_held_names(small.replace(job.id, CORE0, now=0))
    assert len(small.replace(job.id, CORE0.replace("core0", "core5"), now=0).holds) == 15
    assert get_nodes_by_rank(small, job) == {0: "node0", 1: "node0", 2: "node1"}


def test_an_unaffected_task_never_moves(small):
    job = small.allocate("node/slot=2/core=8", now=0)
    small.set_status(CORE0, "down")
    with assert_fails(small, "down"):
        small.replace(job.id, CORE0, now=0)


def test_a_replacement_keeps_range_counts_where_possible(small):
    request = "slot/node{-x}/[core=2+;memory=10+]"
    job = small.allocate(request, now=0)
    moved = small.replace(job.id, "node0", now=0)
    assert moved.ranges == job.ranges
    small.allocate({"tasks": 7, "rspec": {"type": "Core", "count": 9}}, now=0)
    assert small.replace(job.id, "node1", now=0).ranges[0]["counts"] == [2]


def test_a_node_is_replaced_during_an_overrun(small):
    job = small.allocate(request_nodes(1, 10), now=0)
    small.replace(job.id, "node0", now=20)
    small.release(job.id, now=30)
    assert fetch_past_holds(small, job) == [("node0", 1, 0, 20), ("node1", 1, 20, 30)]


def test_a_window_reports_collisions_and_blocks_new_jobs(small):
    small.allocate(request_nodes(1, 100), now=0)
    long = small.allocate({"rspec": "Core", "duration": 101}, now=0)
    licensed = small.allocate({"rspec": request_licenses(1)}, now=0)
    small.maintain("node3", 100, 110, now=0)
    window, collisions = small.maintain(["rack0", "matlab"], 100, duration=100, now=0)
    assert collisions == [long.id, licensed.id]
    with assert_fails(small, "busy"):
        small.allocate(request_nodes(5, 101), now=0)
    assert small.reserve(request_nodes(5, 101), now=0).start == 200
    assert small.extend(window.id, 10, now=0).end == 210
    small.release(window.id, now=150)
    assert fetch_past_holds(small, window) == [("matlab", 10, 100, 150), ("rack0", 1, 100, 150)]


def test_a_job_that_outlasts_a_window_can_be_extended(small):
    job = small.allocate(request_nodes(1, 100), now=0)
    small.maintain("node0", 10, 20, now=0)
    assert small.extend(job.id, 10, now=0).end == 110


def test_a_reservation_in_a_window_moves_when_it_starts(small):
    job = small.reserve(request_nodes(1, 10), start=100, now=0)
    assert small.maintain("node0", 50, 150, now=0).collisions == [job.id]
    assert get_held_names(small.start(job.id, now=100)) == ["node1"]


def test_a_window_is_idempotent_and_expires(small):
    first = small.maintain("cluster_X", duration=100, job_id="upgrade", now=0)
    assert small.maintain("cluster_X", duration=100, job_id="upgrade", now=1) == first
    with assert_fails(small, Conflict):
        small.maintain("node0", duration=100, job_id="upgrade", now=1)
    with assert_fails(small, Conflict, "window"):
        small.start("upgrade", now=1)
    with assert_fails(small, InputError, "must come after"):
        small.maintain("node0", 50, 50, now=1)
    assert len(small.allocate(request_nodes(8), now=100).holds) == 8
