"""Reservations, overruns, leases and extensions."""

import pytest

from graphmatch import Conflict, InputError
from tests.operations.jobs.helpers import (
    assert_fails,
    fetch_past_holds,
    get_held_names,
    request_licenses,
    request_nodes,
)


def test_reserve_allocates_when_it_can(small):
    job = small.reserve(request_nodes(2, "90m"), now=10)
    assert (job.state, job.start, job.end) == ("allocated", 10, 5410)


@pytest.mark.parametrize(
    ("start", "seconds"), [(500, 500), ("+2h", 7210), ("1970-01-02T00:00Z", 86400)]
)
def test_reserve_uses_the_given_start(small, start, seconds):
    job = small.reserve(request_nodes(8, "1:30:00"), start=start, now=10)
    assert (job.state, job.start, job.end) == ("reserved", seconds, seconds + 5400)
    with assert_fails(small, "busy"):
        small.reserve(request_nodes(1, 10), start=seconds + 5399, now=10)
    assert small.reserve(request_nodes(8, 10), start=seconds + 5400, now=10).state == "reserved"


def test_a_start_that_has_passed_is_an_error(small):
    with assert_fails(small, InputError, "has passed"):
        small.reserve(request_nodes(1, 10), start=5, now=10)


def test_the_earliest_start_is_the_first_gap_that_is_long_enough(small):
    small.allocate(request_nodes(8, 100), now=0)
    small.reserve(request_nodes(8, 100), start=150, now=0)
    starts = [small.reserve(request_nodes(8, n), now=0, dry_run=True).start for n in (50, 51, None)]
    assert starts == [100, 250, 250]


def test_a_batch_queues_up(small):
    jobs = small.allocate_many(
        [request_nodes(5, 100)] * 3 + [request_nodes(3, 300)], reserve=True, now=0
    )
    assert [job.start for job in jobs] == [0, 100, 200, 0]


def test_the_earliest_start_waits_for_a_pool(small):
    for length in (100, 200):
        small.allocate({"rspec": request_licenses(5), "duration": length}, now=0)
    assert (
        small.reserve(request_nodes(1, 10, **{"job-resources": request_licenses(6)}), now=0).start
        == 200
    )


@pytest.mark.parametrize(
    ("request_", "start"),
    [
        ({"rspec": "Rack"}, 40),
        ({"rspec": {"type": "Switch", "contains": {"type": "Node", "count": 4}}}, 40),
        ({"tasks": 2, "rspec": "Rack"}, 80),
        ({"tasks": 100, "rspec": "Core"}, 50),
        ({"tasks": 6, "rspec": {"type": "Core", "count": 16}}, 60),
        (request_nodes(2, constraints="rank > 4"), 70),
    ],
)
def test_the_earliest_start_among_jobs_that_hold_parts_of_nodes(small, request_, start):
    half = {"type": "Core", "count": 9}
    small.allocate_many([{"rspec": half, "duration": 10 * n} for n in range(1, 9)], now=0)
    assert small.reserve(request_ | {"duration": 100}, now=0).start == start


def test_the_earliest_start_is_right_after_a_load_has_renumbered_the_nodes(cluster):
    cluster.load({"resources": [{"type": "node", "names": ["b", "c"]}]})
    cluster.adopt("long", ["b"], end=500, now=0)
    cluster.load({"resources": [{"type": "node", "names": ["a", "b", "c"]}]})
    cluster.adopt("short", ["a", "c"], end=100, now=0)
    job = cluster.reserve(request_nodes(2, 10), now=0)
    assert (job.start, get_held_names(job)) == (100, ["a", "c"])


def test_backfill_must_end_in_time(small):
    small.allocate(request_nodes(6, 100), now=0)
    assert small.reserve(request_nodes(8, 100), now=0).start == 100
    for length in (101, None):
        with assert_fails(small, "busy"):
            small.allocate(request_nodes(1, length), now=0)
    assert small.allocate(request_nodes(2, 100), now=0).end == 100


def test_nothing_is_reserved_behind_a_job_without_an_end(small):
    small.allocate(request_nodes(1), now=0)
    with assert_fails(small, "busy"):
        small.reserve(request_nodes(8, 10), now=0)


@pytest.mark.parametrize("now", [40, 100, 130])
def test_a_reservation_starts_early_or_late_and_keeps_its_length(small, now):
    reserved = small.reserve(request_nodes(2, 50), start=100, now=0)
    job = small.start(reserved.id, now=now)
    assert (job.state, job.start, job.end) == ("allocated", now, now + 50)
    assert job.holds == reserved.holds
    assert small.start(job.id, now=now + 1) == job == small.job(job.id)


def test_an_overrun_keeps_its_holds_and_moves_the_next_reservation(small):
    late = small.allocate(request_nodes(4, 100), now=0)
    other = small.allocate(request_nodes(4, 200), now=0)
    reserved = small.reserve(request_nodes(4, 50), now=0)
    with assert_fails(small, "busy"):
        small.start(reserved.id, now=110)
    small.release(other.id, now=120)
    assert get_held_names(small.start(reserved.id, now=120)) == get_held_names(other)
    assert small.events()[-1].details["moved"]
    with assert_fails(small, "busy"):
        small.allocate(request_nodes(1, 10), now=130)
    waiting = small.reserve(request_nodes(1, 10), now=130)
    assert (waiting.state, waiting.start) == ("reserved", 130)
    small.release(late.id, now=140)
    assert fetch_past_holds(small, late)[0] == ("node0", 1, 0, 140)


def test_a_late_start_cannot_overlap_the_next_reservation(small):
    first = small.reserve(request_nodes(8, 50), start=100, now=0)
    small.reserve(request_nodes(8, 50), start=150, now=0)
    with assert_fails(small, "busy"):
        small.start(first.id, now=101)


def test_a_reservation_lapses_at_its_end_and_has_held_nothing(small):
    second = small.reserve(request_nodes(4, 60), start=100, now=0)
    first = small.reserve(request_nodes(4, 50), start=100, now=0)
    small.allocate(request_nodes(8), now=500)
    lapses = [(e.job, e.time) for e in small.events() if e.kind == "lapsed"]
    assert lapses == [(first.id, 150), (second.id, 160)]
    assert fetch_past_holds(small, first) == []
    with assert_fails(small, Conflict, "released"):
        small.start(first.id, now=500)


def test_a_lease_expires_unless_it_is_renewed(small):
    job = small.allocate(request_nodes(8), lease="1m", now=0)
    assert small.renew(job.id, now=59).expires == 119
    with assert_fails(small, "busy"):
        small.allocate(request_nodes(1), now=118)
    small.allocate(request_nodes(1), now=300)
    assert small.job(job.id).released == 119
    assert fetch_past_holds(small, job)[0] == ("node0", 1, 0, 119)
    with assert_fails(small, Conflict):
        small.renew(job.id, now=300)


def test_a_lease_runs_from_the_start(small):
    job = small.reserve(request_nodes(1, 500, lease=10), start=100, now=0)
    assert small.renew(job.id, now=50).expires is None
    assert small.start(job.id, now=100).expires == 110


def test_extend_goes_up_to_the_next_reservation(small):
    job = small.allocate(request_nodes(8, 100), now=0)
    next_reservation = small.reserve(request_nodes(1, 10), start=160, now=0)
    assert small.extend(job.id, "1m", now=50).end == 160
    with assert_fails(small, "busy") as refusal:
        small.extend(job.id, 1, now=50)
    assert refusal.value.shortfall.jobs == [next_reservation.id]
    small.release(job.id, now=155)
    assert fetch_past_holds(small, job)[0] == ("node0", 1, 0, 155)


def test_an_extended_reservation_lapses_later(small):
    job = small.reserve(request_nodes(1, 10), start=100, now=0)
    small.extend(job.id, 50, now=0)
    assert small.start(job.id, now=120).end == 180


def test_extend_requires_an_end_and_renew_requires_a_lease(small):
    job = small.allocate(request_nodes(1), now=0)
    with assert_fails(small, Conflict, "no end"):
        small.extend(job.id, 10, now=0)
    with assert_fails(small, Conflict, "no lease"):
        small.renew(job.id, now=0)


def test_the_alternative_that_ends_first_wins(small):
    small.allocate(request_nodes(6, 100), now=0)

    def get_schedule(slow_duration):
        job = small.reserve(
            {"any-of": [request_nodes(2, slow_duration), request_nodes(8, 50)]}, now=0, dry_run=True
        )
        return job.alternative, job.start, job.end

    assert [get_schedule(149), get_schedule(151)] == [(0, 0, 149), (1, 100, 150)]


@pytest.mark.parametrize(
    ("busy_duration", "expected"), [("1h", (8, 3600, 12600)), ("9h", (2, 0, 36000))]
)
def test_work_takes_the_shape_that_ends_first(small, busy_duration, expected):
    small.allocate(request_nodes(6, busy_duration), now=0)
    job = small.reserve({"rspec": {"type": "Node", "count": "2-8"}, "work": "20 node-hours"}, now=0)
    assert (len(job.holds), job.start, job.end) == expected


def test_a_power_bound_gives_the_most_nodes_and_holds_for_growth(site):
    job = site.allocate({"rspec": {"type": "Node", "count": "2+"}, "power": "4.5 kW"}, now=0)
    assert len(job.holds) == 10
    with assert_fails(site, "impossible"):
        site.grow(job.id, 1, now=0)


def test_every_change_is_one_event(small):
    before = small.events()[-1].id
    job = small.reserve(request_nodes(2, 100, lease=500), start=10, owner="ada", now=0)
    small.set_status("node0", "down", now=1)
    small.start(job.id, now=10)
    small.grow(job.id, 1, now=11)
    small.shrink(job.id, "node1", now=12)
    small.replace(job.id, "node2", now=13)
    small.extend(job.id, 5, now=14)
    small.renew(job.id, now=15)
    small.release(job.id, now=16)
    small.release(job.id, now=17)
    events = small.events(after=before)
    kinds = "reserved status moved started grown shrunk replaced extended renewed released"
    assert [event.kind for event in events] == kinds.split()
    assert [event.id - before for event in events] == list(range(1, 11))
    assert [event.time for event in events] == [0, 1, 1, *range(10, 17)]
    assert {event.owner for event in events if event.job} == {"ada"}
