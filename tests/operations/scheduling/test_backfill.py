"""The starts of whole traces, and the guarantees of one pass on random queues."""

import os
import random
from functools import partial

import pytest

from graphmatch.operations.allocate import build_job
from graphmatch.operations.scheduling import Scheduler
from graphmatch.operations.scheduling.counted_fit import CountedFit
from graphmatch.operations.scheduling.pending_orders import (
    create_matcher,
    create_reservation_matcher,
)
from tests.operations.scheduling.helpers import (
    build_request,
    load_identical_nodes,
    run_on_working_set,
)
from tests.operations.scheduling.simulator import (
    TraceJob,
    generate_trace,
    run_event_loop,
    simulate_starts,
)

SEED_COUNT = int(os.environ.get("GRAPHMATCH_CAMPAIGN") or 3)


def _create_trace_orders(cluster, trace, rspec, policy=None):
    return {
        job: cluster.order(
            build_request(job.size, job.time_limit, rspec), job_id=job.id, policy=policy
        )
        for job in trace
    }


def _run_stored_trace(cluster, orders, backfill):
    def run_pass(now, ended, queue):
        pending, release = [orders[job] for job in queue], [job.id for job in ended]
        decisions = cluster.schedule(pending, backfill=backfill, release=release, now=now)
        jobs.update({decision.id: decision.job for decision in decisions if decision.job})
        return [job for job, decision in zip(queue, decisions, strict=True) if decision.job]

    jobs = {}
    return run_event_loop(list(orders), run_pass), jobs


def _run_trace_in_memory(cluster, orders, backfill, report=False):
    def run_trace(uow):
        scheduler, jobs = Scheduler(uow, backfill), {}
        pending = {job: scheduler.prepare(order) for job, order in orders.items()}

        def run_pass(now, ended, queue):
            scheduler.release([job.id for job in ended])
            started = scheduler.run_pass([pending[job] for job in queue], now, report).started
            jobs.update(
                {s.job_id: build_job(s.pending.order, s.job_id, s.match)[0] for s in started}
            )
            return [queue[start.queue_index] for start in started]

        return run_event_loop(list(orders), run_pass), jobs

    return run_on_working_set(cluster, run_trace)


@pytest.mark.parametrize(
    ("backfill", "expected_waits"),
    [
        ("fcfs", [0, 99, 148, 147]),
        ("easy", [0, 99, 0, 147]),
        ("conservative", [0, 99, 0, 147]),
        ("bounded", [0, 99, 0, 147]),
        (0, [0, 261, 0, 59]),
    ],
)
def test_waits_on_four_cores(cluster, backfill, expected_waits):
    load_identical_nodes(cluster, 1, core_count=4)
    rows = [(0, 100, 3), (1, 50, 4), (2, 60, 1), (3, 200, 1)]
    trace = [TraceJob(f"t{row[0]}", *row, time_limit=row[1]) for row in rows]
    starts, _ = _run_stored_trace(cluster, _create_trace_orders(cluster, trace, "Core"), backfill)
    assert [starts[job.id] - job.submit for job in trace] == expected_waits


@pytest.mark.parametrize(
    ("node_count", "core_count", "rspec", "policy"),
    [(16, 2, "Node", "pack"), (4, 4, "Core", "pack"), (4, 4, "Core", "spread")],
)
def test_starts_equal_those_of_the_simulator(cluster, node_count, core_count, rspec, policy):
    load_identical_nodes(cluster, node_count, core_count)
    for seed in range(SEED_COUNT):
        trace = generate_trace(seed, 16, 80)
        orders = _create_trace_orders(cluster, trace, rspec, policy)
        expected = {name: simulate_starts(trace, 16, name) for name in ("fcfs", "easy")}
        assert expected["fcfs"] != expected["easy"]
        for backfill, starts in expected.items():
            assert _run_trace_in_memory(cluster, orders, backfill)[0] == starts, (seed, backfill)


@pytest.mark.parametrize("backfill", ["fcfs", "easy", 3])
def test_stored_passes_choose_what_passes_in_memory_choose(cluster, backfill):
    load_identical_nodes(cluster, 4, core_count=4)
    trace = generate_trace(1, 16, 25)
    orders = _create_trace_orders(cluster, trace, "Core")
    in_memory = _run_trace_in_memory(cluster, orders, backfill)
    assert _run_stored_trace(cluster, orders, backfill) == in_memory
    if backfill != 3:
        assert in_memory[0] == simulate_starts(trace, 16, backfill)


def _generate_request(rng):
    """Return a request for `small.yaml`."""
    duration = rng.choice([None, 50, 100, 100, 200, 400, 800])
    rspec, largest_count = rng.choice(
        [
            ("Node", 5),
            ("Core", 60),
            ("Gpu", 8),
            ("Socket", 6),
            ([{"type": "Core", "count": 4}, "Gpu"], 6),
            ([{"type": "Core", "count": 2}, {"type": "Memory", "count": 48}], 8),
            ("Rack", 1),
        ]
    )
    request = build_request(rng.randint(1, largest_count), duration, rspec)
    if rng.random() < 0.15:
        request["job-resources"] = {"type": "License", "count": rng.randint(1, 9)}
    return request


def _prepare_random_queue(cluster, seed, job_count=30):
    rng = random.Random(seed)
    policies = ["pack", "first", "spread"]
    return [
        cluster.order(_generate_request(rng), job_id=f"q{index}", policy=rng.choice(policies))
        for index in range(job_count)
    ]


@pytest.mark.parametrize("backfill", ["fcfs", "easy", 3, "conservative"])
def test_no_backfilled_job_delays_a_reservation(small, backfill):
    """Each job with an estimate fits at that time, beside all the jobs that the pass started."""
    counts = {"estimates": 0, "backfilled": 0}

    def check_passes(uow, orders):
        scheduler = Scheduler(uow, backfill)
        queue, ends, now = list(map(scheduler.prepare, orders)), {}, 0
        while queue and now < float("inf"):
            started, _, estimates = scheduler.run_pass(queue, now)
            assert set(uow.working_set.holds_by_job) == {*ends, *(s.job_id for s in started)}
            for index, start in estimates.items():
                assert create_reservation_matcher(uow, queue[index].order).match_at(start)
                counts["estimates"] += 1
                counts["backfilled"] += any(each.queue_index > index for each in started)
            ends |= {each.job_id: min(each.match.end, now + 300) for each in started}
            queue = [pending for pending in queue if pending.order.id not in ends]
            now = min(ends.values(), default=float("inf"))
            scheduler.release([job_id for job_id, end in ends.items() if end == now])
            ends = {job_id: end for job_id, end in ends.items() if end > now}
        assert not queue

    for seed in range(SEED_COUNT):
        orders = _prepare_random_queue(small, seed, 18)
        run_on_working_set(small, lambda uow, orders=orders: check_passes(uow, orders))
    assert counts["estimates"] > 10
    assert bool(counts["backfilled"]) == (backfill != "fcfs")


def test_bounded_backfill_delays_no_reservation_of_conservative_backfill(small):
    def compare_passes(uow, orders):
        """Return how many jobs `bounded` backfills while the queue of `orders` drains."""
        bounded, conservative = Scheduler(uow, "bounded"), Scheduler(uow, "conservative")
        queue, ends, now, backfilled_count = list(map(bounded.prepare, orders)), {}, 0, 0
        while queue:
            expected = conservative.run_pass(queue, now)
            conservative.release(each.job_id for each in expected.started)
            started, _, estimates = bounded.run_pass(queue, now)
            assert not estimates
            for each in started:
                assert each.job_id in {other.job_id for other in expected.started}
                starts = [t for index, t in expected.estimates.items() if index < each.queue_index]
                assert all(each.match.end <= start for start in starts)
                backfilled_count += bool(starts)
            ends |= {each.job_id: min(each.match.end, now + 300) for each in started}
            queue = [pending for pending in queue if pending.order.id not in ends]
            now = min(ends.values())
            bounded.release([job_id for job_id, end in ends.items() if end == now])
            ends = {job_id: end for job_id, end in ends.items() if end > now}
        return backfilled_count

    queues = [_prepare_random_queue(small, seed, 18) for seed in range(SEED_COUNT)]
    assert sum(run_on_working_set(small, partial(compare_passes, orders=q)) for q in queues)


def test_counted_starts_equal_those_of_the_search(small):
    small.set_status("node6", "down", now=0)
    small.reserve(build_request(2, 100, "Node"), start=250, now=0)
    small.maintain("node1", 600, 700, now=0)
    rspecs = ["Node", "Core", [{"type": "Core", "count": 3}, "Gpu"], {"type": "Core", "count": 9}]
    rspecs += [{"type": "Node", "contains": {"type": "Core", "count": 5}}]
    requests = [
        build_request(count * scale, duration, rspec, where=where)
        for rspec, scale in zip(rspecs, [1, 16, 2, 1, 1], strict=True)
        for count, duration, where in [
            (2, 300, "rank < 4"),
            (4, 90, "rank > 0"),
            (5, None, "rank < 9"),
        ]
    ]

    def compare_starts(uow, orders):
        scheduler, counted_count = Scheduler(uow, 0), 0
        scheduler.run_pass(list(map(scheduler.prepare, orders)), 0)
        for request in requests:
            pending = scheduler.prepare(small.order(request))
            if counted_fit := CountedFit.create(uow, pending):
                bound = min(uow.working_set.free_amounts.find_start_bound(pending.demand, 0), 1e9)
                matcher = create_reservation_matcher(uow, pending.order)
                match = None if pending.refusal else matcher.match_earliest(0, by_start=True)
                assert counted_fit.find_start(bound) == (match.start if match else None), request
                counted_count += 1
        return counted_count

    for expected_count in (15, 3):  # with a part down, only whole nodes are counted
        for seed in range(SEED_COUNT):
            orders = _prepare_random_queue(small, seed, 6)
            work = partial(compare_starts, orders=orders)
            assert run_on_working_set(small, work) == expected_count
        small.set_status("/cluster_X/rack0/node2/socket0/core0", "down", now=0)


def test_counts_and_known_shapes_dismiss_no_job_that_fits(small):
    small.reserve(build_request(3, 100, "Node"), start=150, now=0)

    def check_pass(uow, orders):
        scheduler = Scheduler(uow, 0)
        started = scheduler.run_pass(list(map(scheduler.prepare, orders)), 0).started
        started_ids = {each.job_id for each in started}
        assert 0 < len(started_ids) < len(orders)
        for order in orders:
            assert order.id in started_ids or not create_matcher(uow, order).match_at(0)

    for seed in range(3 * SEED_COUNT):
        orders = _prepare_random_queue(small, seed)
        run_on_working_set(small, lambda uow, orders=orders: check_pass(uow, orders))
