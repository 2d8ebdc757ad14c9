import pytest

from graphmatch import Conflict, InputError
from tests.operations.jobs.helpers import (
    assert_fails,
    get_hold_intervals,
    request_licenses,
    request_nodes,
)


def test_an_earlier_end_frees_the_time_after_it(small):
    job = small.allocate(request_nodes(8, 3600), now=0)
    assert small.extend(job, "-10m", now=10).end == 3000
    assert small.set_end(job, "+90s", now=10).end == 100
    assert small.reserve(request_nodes(1, 10), now=10).start == 100
    assert [event.kind for event in small.events() if event.job == job.id][1:] == ["shortened"] * 2
    with assert_fails(small, InputError, "cannot end at 0"):
        small.set_end(job, 0, now=10)


@pytest.mark.parametrize("end", [None, "inf", float("inf")])
def test_an_end_can_be_removed_and_given_again(small, end):
    job = small.allocate(request_nodes(8, 100), now=0)
    assert small.set_end(job, end, now=0).end is None
    with assert_fails(small, "busy"):
        small.reserve(request_nodes(1, 10), now=0)
    assert small.set_end(job, 45, now=0).end == 45
    assert small.extend(job, "inf", now=0).end is None


def test_a_forced_end_moves_only_the_reservations_in_its_way(small):
    job = small.allocate(request_nodes(8, 100), now=0)
    near = small.reserve(request_nodes(8, 50), now=0)
    far = small.reserve(request_nodes(8, 50), start=500, now=0)
    small.maintain("rack0", 105, 110, now=0)
    with assert_fails(small, "busy"):
        small.set_end(job, 120, now=0)
    assert small.set_end(job, 120, force=True, now=0).end == 120
    assert (small.job(near).start, small.job(far).start) == (120, 500)
    with assert_fails(small, "busy", f"{near.id} cannot be moved"):
        small.set_end(job, None, force=True, now=0)


def test_nested_jobs_follow_or_bound_an_earlier_end(small):
    parent = small.allocate(request_nodes(2, 100), now=0)
    open_ended = small.allocate("Core", within=parent, now=0)
    timed = small.allocate({"rspec": "Core", "duration": 50}, within=parent, now=0)
    with assert_fails(small, Conflict, timed.id):
        small.set_end(parent, 49, now=0)
    for end in (50, None, 70):
        small.set_end(parent, end, now=0)
        assert (small.job(open_ended).end, small.job(timed).end) == (end, 50)


def test_phases_follow_an_earlier_end(small):
    seats = request_licenses(1, phase={"offset": 10, "length": 5, "every": 30})
    job = small.allocate(request_nodes(1, 100) | {"job-resources": seats}, now=0)
    assert get_hold_intervals(small.set_end(job, 43, now=0), "matlab") == [(10, 15), (40, 43)]
    for end in (None, 5):
        with assert_fails(small, Conflict, "phase"):
            small.set_end(job, end, now=0)
    with assert_fails(small, Conflict, "past"):
        small.set_end(job, 12, now=41)
    assert get_hold_intervals(small.set_end(job, 42, now=41), "matlab") == [(10, 15), (40, 42)]
