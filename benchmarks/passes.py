"""Scheduling passes over a long queue on a nearly full cluster, in Python and over HTTP."""

import argparse
import random
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import median
from typing import Any, NamedTuple

import graphmatch
from benchmarks import clusters, requests
from benchmarks.matchers import GraphmatchAdapter
from benchmarks.replicas import TOKEN, ReplicaProcess
from benchmarks.timing import print_table, time_call, use_temporary_home
from benchmarks.workloads import fill_cluster
from graphmatch.client import Client
from graphmatch.model.protocols import ClusterOperations

_HEADER = ["Pass", "Jobs started", "ms", "One-core allocations"]
_PASS_COUNT = 10  # the first half only warms up
_RELEASES_PER_PASS = 10
_WEEK = 7 * 86_400


class PassTiming(NamedTuple):
    seconds: float
    started_ids: dict[int, str]  # by index in the queue


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.passes", description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_240)
    parser.add_argument("--pending", type=int, default=10_000)
    options = parser.parse_args()
    title = f"{options.pending:,} pending jobs on {options.nodes:,} nodes that are 90% full"
    with use_temporary_home() as home, graphmatch.connect() as cluster:
        cluster.load(clusters.build_regular_cluster(options.nodes))
        fill_cluster(GraphmatchAdapter(cluster), options.nodes, {})
        rows = measure_passes(cluster, options.nodes, options.pending, "python")
        print_table(f"{title}, `easy`, in Python", _HEADER, rows)
        with ReplicaProcess(home) as replica, Client(replica.url, TOKEN) as client:
            rows = measure_passes(client, options.nodes, options.pending, "http")
            print_table(f"{title}, `easy`, over HTTP", _HEADER, rows)
        if violations := cluster.check():
            raise SystemExit(f"The graph check found a violation: {violations[0]}")


def measure_passes(
    cluster: ClusterOperations, node_count: int, pending_count: int, id_prefix: str
) -> Iterator[list[object]]:
    """Yield a table row for each kind of pass, and leave the cluster as it was."""
    baseline_seconds = _time_one_core_allocation(cluster)
    yield ["Allocate one core", 1, baseline_seconds * 1e3, None]

    def build_row(name: str, timings: Sequence[PassTiming]) -> list[object]:
        seconds = median(timing.seconds for timing in timings)
        started_count = round(median(len(timing.started_ids) for timing in timings))
        return [name, started_count, seconds * 1e3, seconds / baseline_seconds]

    mixed = list(islice(requests.generate_mixed_requests(node_count, 1), 2 * pending_count))
    # Every job would fit the free nodes or wait, but outlasts the first one's reservation.
    texts = [requests.request_nodes(node_count).render_jobspec()]
    texts += [shape.render_jobspec(_WEEK) for shape, _ in mixed[1:pending_count]]
    orders = [cluster.order(text, job_id=f"{id_prefix}-a{i}") for i, text in enumerate(texts)]
    timings = [_time_pass(cluster, orders, []) for _ in range(_PASS_COUNT)]
    yield build_row("The first job needs every node; all wait", timings[_PASS_COUNT // 2 :])

    texts = [requests.request_nodes(node_count // 4).render_jobspec(), *(t for _, t in mixed)]
    orders = [cluster.order(text, job_id=f"{id_prefix}-b{i}") for i, text in enumerate(texts)]
    timings = []
    for repetition in range(_PASS_COUNT):
        timings.append(_time_pass(cluster, orders[:pending_count], []))
        cluster.release_many(list(timings[-1].started_ids.values()))
        for index in timings[-1].started_ids:  # the id of a released job cannot be used again
            job_id = f"{id_prefix}-b{index}-{repetition}"
            orders[index] = cluster.order(texts[index], job_id=job_id)
    yield build_row("A mixed queue backfills the free tenth", timings[_PASS_COUNT // 2 :])

    running_ids: list[str] = []
    timings, rng = [], random.Random(0)
    for _ in range(1 + _PASS_COUNT):
        rng.shuffle(running_ids)
        ended_ids, running_ids = running_ids[:_RELEASES_PER_PASS], running_ids[_RELEASES_PER_PASS:]
        timings.append(_time_pass(cluster, orders[:pending_count], ended_ids))
        started_ids = timings[-1].started_ids
        running_ids += started_ids.values()
        orders = [order for index, order in enumerate(orders) if index not in started_ids]
    yield build_row(f"Then {_RELEASES_PER_PASS} jobs end", timings[1 + _PASS_COUNT // 2 :])
    cluster.release_many(running_ids)


def _time_one_core_allocation(cluster: ClusterOperations) -> float:
    seconds = []
    for _ in range(1500):
        request, start_time = requests.request_cores(1).render_jobspec(), time.perf_counter()
        job = cluster.allocate(request)
        seconds.append(time.perf_counter() - start_time)
        cluster.release(job)
    return median(seconds[len(seconds) // 2 :])


def _time_pass(cluster: ClusterOperations, orders: list[Any], release: list[str]) -> PassTiming:
    decisions: list[graphmatch.Decision] = []
    seconds = time_call(lambda: decisions.extend(cluster.schedule(orders, release=release)))
    return PassTiming(seconds, {i: each.job.id for i, each in enumerate(decisions) if each.job})


if __name__ == "__main__":
    main()
