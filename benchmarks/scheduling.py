"""Whole-cluster requests, contention between processes, and the snapshot's memory."""

import argparse
import multiprocessing
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from statistics import median

import psutil

import graphmatch
from benchmarks import clusters, requests
from benchmarks.matchers import GraphmatchAdapter
from benchmarks.timing import print_table, time_call, use_temporary_home
from benchmarks.workloads import fill_cluster

_WRITER_COUNT, _CALLS_PER_WRITER = 4, 500
_LIVE_JOBS = 100_000


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scheduling", description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_240)
    node_count = parser.parse_args().nodes
    with use_temporary_home(), graphmatch.connect() as cluster:
        cluster.load(clusters.build_regular_cluster(node_count, properties={"watts": 500}))
        fill_cluster(GraphmatchAdapter(cluster), node_count, {})
        header = ["Call", "ms", "One-core allocations"]
        print_table(f"{node_count:,} nodes, 90% full", header, _measure_calls(cluster, node_count))
        print_table("Contention and memory", ["Measure", "Value"], _measure_loads(cluster))


def _measure_calls(cluster: graphmatch.Cluster, node_count: int) -> Iterator[list[object]]:
    half, one_core = requests.request_nodes(node_count // 2), requests.request_cores(1)

    def explain_refusal() -> None:
        str(cluster.allocate_many([half.render_jobspec()])[0])

    def measure_ms(call: Callable[[], graphmatch.Job | None], repeat_count: int) -> float:
        seconds = []
        for _ in range(repeat_count):
            start_time, job = time.perf_counter(), call()
            seconds.append(time.perf_counter() - start_time)
            with suppress(graphmatch.UnknownJob):  # a dry run
                job and cluster.release(job)
        return median(seconds[repeat_count // 2 :]) * 1e3

    baseline_ms = measure_ms(lambda: cluster.allocate(one_core.render_jobspec()), 1500)
    yield ["Allocate one core", baseline_ms, None]
    calls: dict[str, Callable[[], graphmatch.Job | None]] = {
        "Refuse half the cluster, with the shortfall": explain_refusal,
        "Find the earliest start of half the cluster": lambda: cluster.reserve(
            half.render_jobspec(), dry_run=True
        ),
        "Reserve it": lambda: cluster.reserve(half.render_jobspec()),
        "64 cores, `spread`": partial(cluster.allocate, "slot=64/core", policy="spread"),
        "16 nodes, `near`": partial(cluster.allocate, "node=16", policy="near"),
    }
    for name, call in calls.items():
        yield [name, milliseconds := measure_ms(call, 12), milliseconds / baseline_ms]


def _measure_loads(cluster: graphmatch.Cluster) -> Iterator[list[object]]:
    context = multiprocessing.get_context("spawn")
    with context.Pool(_WRITER_COUNT) as pool:
        seconds = pool.map(time_one_core_calls, [_CALLS_PER_WRITER] * _WRITER_COUNT)
    yield ["Four processes that write in turn, ms for each call", median(seconds) * 1e3]
    # Only whole nodes meet these power bounds, so each alternative backtracks over part-used ones.
    shapes = [{"tasks": 36 * n, "rspec": "core", "power": f"{500 * n} W"} for n in range(20, 4, -1)]
    for name, read in {
        "the costliest `explain`": lambda: str(cluster.explain({"any-of": shapes}).refusal),
        "`check`": cluster.check,
    }.items():
        yield [
            f"The slowest one-core booking during {name}, ms",
            _time_booking(cluster, read) * 1e3,
        ]
    cluster.release_many(cluster.jobs("allocated"))
    rng = random.Random(0)
    texts = (requests.request_cores(rng.randint(1, 5)).render_jobspec() for _ in range(_LIVE_JOBS))
    job_count = sum(isinstance(job, graphmatch.Job) for job in cluster.allocate_many(texts))
    with context.Pool(1) as pool:
        yield [f"The snapshot with {job_count:,} live jobs, MB", pool.apply(measure_snapshot_mb)]


def _time_booking(cluster: graphmatch.Cluster, read: Callable[[], object]) -> float:
    """Return the seconds of the slowest one-core booking while another thread calls `read`."""
    reader, slowest = threading.Thread(target=read), 0.0
    reader.start()
    while reader.is_alive():
        slowest = max(slowest, time_call(lambda: cluster.release(cluster.allocate("slot/core"))))
        reader.join(0.1)
    return slowest


def time_one_core_calls(call_count: int) -> float:
    """Return the mean seconds of an allocation or a release, after as many calls to warm up."""
    with graphmatch.connect() as cluster:
        seconds = [
            time_call(lambda: cluster.release(cluster.allocate("slot/core")))
            for _ in range(call_count)
        ]
    return sum(seconds[call_count // 2 :]) / call_count


def measure_snapshot_mb() -> float:
    """Return how much a new process grows by building a snapshot and its timeline."""
    with graphmatch.connect() as cluster:
        initial_bytes = psutil.Process().memory_info().rss
        cluster.reserve("{tasks: 900, rspec: node, duration: 1h}", dry_run=True)
        cluster.explain("{tasks: 9000, rspec: node, duration: 1h}").to_dict()
        return (psutil.Process().memory_info().rss - initial_bytes) / 1e6


if __name__ == "__main__":
    main()
