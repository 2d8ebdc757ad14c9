"""The decisions of one pass: reasons, estimates, releases, repeats and limits."""

import pytest

from graphmatch import InputError, UnknownJob
from graphmatch.operations.scheduling import stored_pass
from tests.operations.jobs.helpers import assert_fails, get_held_names
from tests.operations.scheduling.helpers import (
    build_request,
    create_orders,
    load_identical_nodes,
    summarize_decisions,
)


def _request_nodes(count, duration=None, **fields):
    return build_request(count, duration, "Node", **fields)


@pytest.mark.parametrize(
    ("backfill", "expected"),
    [
        ("fcfs", ["started", ("busy", 100), "busy", "busy", "busy"]),
        ("easy", ["started", ("busy", 100), "busy", "started", "started"]),
        (2, ["started", ("busy", 100), ("busy", 200), "busy", "started"]),
        ("conservative", ["started", ("busy", 100), ("busy", 200), ("busy", 300), "started"]),
    ],
)
def test_backfill_settings(small, backfill, expected):
    sizes = {"a": (6, 100), "b": (7, 100), "c": (8, 100), "long": (1, 500), "short": (1, 100)}
    orders = create_orders(small, **{name: _request_nodes(*size) for name, size in sizes.items()})
    decisions = small.schedule(orders, backfill=backfill, now=0)
    assert summarize_decisions(decisions) == expected
    assert [decision.id for decision in decisions] == list(sizes)
    assert small.jobs() == [decision.job for decision in decisions if decision.job]


@pytest.mark.parametrize("backfill", ["fcfs", "easy", "conservative"])
def test_only_busy_jobs_block_others(small, backfill):
    small.set_status("node7", "down", now=0)
    orders = create_orders(
        small,
        large=_request_nodes(9),
        whole=_request_nodes(8),
        unit=build_request(1, rspec={"type": "Memory", "count": 4, "unit": "W"}),
        fits=_request_nodes(7, 50),
        waits=_request_nodes(1, 50),
        larger=_request_nodes(10),
    )
    decisions = small.schedule(orders, backfill=backfill, now=0)
    expected = ["impossible", "down", "invalid", "started", ("busy", 50), "impossible"]
    assert summarize_decisions(decisions) == expected
    assert "GB" in decisions[2].message


def test_release_and_repeat(small):
    small.allocate(_request_nodes(8, 100), job_id="old", now=0)
    orders = create_orders(small, a=_request_nodes(5, 60), b=_request_nodes(5, 60))
    decisions = small.schedule(orders, release=["old"], now=10)
    assert summarize_decisions(decisions) == ["started", ("busy", 70)]
    events = small.events()
    assert small.schedule(orders, release=["old"], now=20) == decisions
    assert small.events() == events
    reused = create_orders(small, old=_request_nodes(8, 100), a=_request_nodes(1), c="Core")
    decisions = small.schedule(reused, now=30)
    assert summarize_decisions(decisions) == ["invalid", "invalid", "started"]
    assert "released" in decisions[0].message
    assert "another request" in decisions[1].message


def test_a_released_id_far_down_the_queue_is_not_booked_again(small, monkeypatch):
    monkeypatch.setattr(stored_pass, "_EAGER_ID_COUNT", 1)
    small.release(small.allocate(_request_nodes(7), job_id="old"))
    small.allocate("Core", job_id="live")
    orders = create_orders(small, a="Core", old=_request_nodes(7), live="Core", b=_request_nodes(7))
    expected = ["started", "invalid", "started", "started"]
    assert summarize_decisions(small.schedule(orders)) == expected


def test_generated_ids_avoid_those_of_the_queue(small):
    orders = [small.order("Core"), small.order("Core"), small.order("Core", job_id="j1")]
    assert [decision.id for decision in small.schedule(orders)] == ["j2", "j3", "j1"]


def test_bad_arguments_change_nothing(small):
    job, order = small.allocate("Node"), small.order("Core", job_id="a")
    for pending, options, error, message in [
        ([order], {"release": [job, "nobody"]}, UnknownJob, "nobody"),
        ([order], {"release": job.id}, InputError, "list of job ids"),
        ([order], {"backfill": "eazy"}, InputError, 'Did you mean "easy"'),
        ([order], {"backfill": -1}, InputError, "number of reservations"),
        ([order, order], {"release": [job]}, InputError, r"pending\[0\] and pending\[1\]"),
        (["Core"], {}, InputError, "not an order"),
        ([small.order("Core", reserve=True)], {}, InputError, "reserve"),
    ]:
        with assert_fails(small, error, message):
            small.schedule(pending, **options)


@pytest.mark.parametrize("backfill", ["easy", "conservative"])
def test_jobs_without_an_end_do_not_starve_the_first_waiting_job(cluster, backfill):
    load_identical_nodes(cluster, 4)
    cluster.allocate(_request_nodes(2), now=0)
    orders = create_orders(
        cluster,
        first=_request_nodes(3),
        beside=_request_nodes(1),
        endless=_request_nodes(1),
        finite=_request_nodes(1, 100),
    )
    decisions = cluster.schedule(orders, backfill=backfill, now=0)
    assert summarize_decisions(decisions) == ["busy", "started", "busy", "started"]
    assert get_held_names(decisions[1].job) == ["node3"]


def test_a_job_past_its_end_is_expected_to_end_now(small):
    small.allocate(_request_nodes(6, 100), now=0)
    orders = create_orders(small, a=_request_nodes(7, 10), b=_request_nodes(2, 10), c="Node")
    expected = [("busy", 150), "busy", "started"]
    assert summarize_decisions(small.schedule(orders, now=150)) == expected


def test_a_backfilled_job_avoids_the_nodes_that_the_first_job_needs(small):
    small.allocate(build_request(1, 100, {"type": "Node", "name": "node0"}), now=0)
    rack = build_request(1, 100, {"type": "Rack", "name": "rack0"})
    decisions = small.schedule(create_orders(small, a=rack, b=_request_nodes(2, 500)), now=0)
    assert summarize_decisions(decisions) == [("busy", 100), "started"]
    assert get_held_names(decisions[1].job) == ["node4", "node5"]


def test_stored_reservations_and_maintenance_are_respected(small):
    small.maintain("rack0", 100, 200, now=0)
    small.reserve(_request_nodes(4, 100), start=100, now=0)
    orders = create_orders(small, a=_request_nodes(1, 150), b=_request_nodes(8, 100))
    assert summarize_decisions(small.schedule(orders, now=0)) == [("busy", 200), "started"]


def test_a_queue_within_a_job(small):
    parent = small.allocate(_request_nodes(1, 1000), now=0)
    requests = [
        build_request(12, 100),
        build_request(16, 100),
        build_request(4, 200),
        build_request(17),
    ]
    orders = [small.order(request, within=parent) for request in requests]
    decisions = small.schedule([*orders, small.order(build_request(4, 100), within=parent)], now=0)
    expected = ["started", ("busy", 100), "busy", "impossible", "started"]
    assert summarize_decisions(decisions) == expected
    assert decisions[0].job.parent == parent.id


def test_a_pass_at_its_limit_defers_the_remaining_jobs(small, monkeypatch):
    monkeypatch.setattr(stored_pass, "MAX_BATCH_ORDERS", 2)
    orders = create_orders(small, a="Node", b="Node", c="Node", d=_request_nodes(9))
    expected = ["started", "started", "deferred", "impossible"]
    assert summarize_decisions(small.schedule(orders)) == expected
    assert summarize_decisions(small.schedule(orders))[2] == "started"


@pytest.mark.parametrize("backfill", ["easy", "conservative"])
def test_jobs_that_last_as_long_as_their_parent_do_not_starve_the_first(small, backfill):
    parent = small.allocate(_request_nodes(4, 1000), now=0)
    small.allocate(_request_nodes(2), within=parent, now=0)
    orders = [small.order(_request_nodes(count), within=parent) for count in (3, 1, 1)]
    decisions = small.schedule(orders, backfill=backfill, now=0)
    assert summarize_decisions(decisions) == ["busy", "started", "busy"]


def test_a_job_before_its_begin_holds_up_no_other(small):
    orders = create_orders(small, a=_request_nodes(8, 100, begin=500), b=_request_nodes(8, 900))
    decisions = small.schedule(orders, backfill="fcfs", now=0)
    assert summarize_decisions(decisions) == [("busy", 500), "started"]


@pytest.mark.parametrize("backfill", ["easy", "conservative"])
def test_a_job_with_a_minimum_duration_ends_at_the_reservation(small, backfill):
    small.allocate(_request_nodes(6, 100), now=0)
    flexible = _request_nodes(2, 500, **{"min-duration": 50})
    orders = create_orders(small, a=_request_nodes(8, 100), b=flexible)
    assert small.schedule(orders, backfill=backfill, now=0)[1].job.end == 100


def test_a_refusal_on_nodes_exclusive_to_an_owner_does_not_apply_to_that_owner(cluster):
    load_identical_nodes(cluster, 1, core_count=4)
    cluster.allocate(build_request(1, **{"owner-exclusive": True}), owner="ada")
    orders = [cluster.order("Core", owner=owner) for owner in ("bob", "ada")]
    assert summarize_decisions(cluster.schedule(orders, backfill=0)) == ["busy", "started"]
