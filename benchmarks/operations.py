"""Every operation, on small and large uneven clusters with switches, flows and scattered holds."""

import argparse
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import graphmatch
from benchmarks import clusters, requests
from benchmarks.timing import print_table, time_call, use_temporary_home
from graphmatch.readers import read_cluster
from graphmatch.writers.formats import FORMATS, write_cluster

_REQUESTS = {
    "4 cores and 8 GB, 16 times": "slot=16/[core=4;memory=8]",
    "8 nodes on one switch": "switch{-x}/slot=8/node",
    "8 nodes with a filter": "rspec: {type: Node, count: 8, where: arch = aarch64}",
    "8 nodes and their power": "slot=8/node/power=400",
    "4 GPUs, a licence and bandwidth": (
        "tasks: 4\nrspec: [GPU, Core]\n"
        "job-resources: [{type: License, name: solver}, {type: Bandwidth, count: 20}]"
    ),
    "2 to 64 nodes": "node=2-64",
    "16 nodes, `near`": "{tasks: 16, rspec: Node, policy: near}",
    "64 cores, `spread`": "{tasks: 64, rspec: Core, policy: spread}",
    "Slurm's options": "-N4 -n16 -c2 --mem 32G -t 1:00:00",
}
Timings = Iterator[tuple[str, float]]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.operations", description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[1000, 10_000])
    sizes = parser.parse_args().nodes
    with use_temporary_home() as home, graphmatch.connect() as cluster:
        dict(measure_operations(cluster, 1000, home))  # warms the server
        columns = [dict(measure_operations(cluster, node_count, home)) for node_count in sizes]
    rows = ([name, *(column[name] * 1e3 for column in columns)] for name in columns[0])
    print_table("ms for each call", ["Operation", *(f"{n:,} nodes" for n in sizes)], rows)


def measure_operations(cluster: graphmatch.Cluster, node_count: int, directory: Path) -> Timings:
    description = clusters.build_uneven_cluster(node_count)
    cluster.reset()
    yield "first load", time_call(partial(cluster.load, description))
    _fill_cluster(cluster, node_count)
    for name, request in _REQUESTS.items():
        yield f"allocate {name}", _measure_median(partial(_allocate_and_release, cluster, request))
    yield from _measure_refusals(cluster, node_count)
    yield from _measure_job_changes(cluster)
    yield from _measure_queries(cluster)
    description["resources"].append({"type": "license", "name": "viewer", "size": 5})
    yield "load again, with one change", time_call(partial(cluster.load, description))
    yield "check", time_call(cluster.check)
    inventory, jgf = cluster.inventory(), directory / "cluster.json"
    yield "write the cluster as JGF", time_call(lambda: jgf.write_text(write_cluster(inventory)))
    yield "read that JGF", time_call(partial(read_cluster, jgf))
    backup = directory / "backup"
    yield "export", time_call(partial(cluster.export_backup, backup))
    yield "import", time_call(partial(cluster.import_backup, backup, replace=True))
    yield "prune all history", time_call(partial(cluster.prune, 1e-3))


def _fill_cluster(cluster: graphmatch.Cluster, node_count: int) -> None:
    """Submit ten jobs per node, and release all but a random subset to fragment the cluster."""
    rng = random.Random(node_count)
    for kept_fraction in (0, 0, 0, 0.03, 0.5):
        shapes = [requests.request_cores(rng.randint(1, 8)) for _ in range(node_count * 2)]
        shapes[::16] = [requests.request_nodes(rng.randint(1, 6)) for _ in shapes[::16]]
        results = cluster.allocate_many(
            [s.render_jobspec(rng.randint(7200, 86_400)) for s in shapes]
        )
        jobs = [job for job in results if isinstance(job, graphmatch.Job)]
        cluster.release_many([job for job in jobs if rng.random() >= kept_fraction])


def _allocate_and_release(cluster: graphmatch.Cluster, request: str, **options: Any) -> float:
    jobs: list[graphmatch.Job] = []
    seconds = time_call(lambda: jobs.append(cluster.allocate(request, **options)))
    cluster.release_many(jobs)
    return seconds


def _measure_refusals(cluster: graphmatch.Cluster, node_count: int) -> Timings:
    def assert_refused(request: str, explained: bool = False) -> None:
        result = cluster.allocate_many([request])[0]
        assert isinstance(result, graphmatch.NoMatch)
        result.to_dict(why=explained)

    large_request = requests.request_nodes(node_count * 9 // 10).render_jobspec()
    yield "refuse 90% of the nodes", _time_repeatedly(assert_refused, large_request)
    yield "the same, with why not", _time_repeatedly(assert_refused, large_request, True)
    yield (
        "refuse a node that none is like",
        _time_repeatedly(assert_refused, "node/[core=64;gpu=1]"),
    )
    reserve = partial(_allocate_and_release, cluster, large_request, reserve=True)
    yield "reserve 90% of the nodes", _measure_median(reserve, 3)


def _measure_job_changes(cluster: graphmatch.Cluster) -> Timings:
    times: dict[str, list[float]] = {}

    def record_time(name: str, call: Callable[..., object], *arguments: object) -> None:
        times.setdefault(name, []).append(time_call(partial(call, *arguments)))

    for _ in range(9):
        job = cluster.reserve({"tasks": "8-32", "rspec": "Node", "duration": "1h"}, start="+1m")
        first, second = (hold.path for hold in job.holds[:2])
        record_time("start a job of 32 nodes", cluster.start, job)
        record_time("extend it", cluster.extend, job, "10m")
        record_time("shrink it", cluster.shrink, job, first)
        record_time("grow it", cluster.grow, job, 1)
        record_time("set a node down", cluster.set_status, second, "down")
        record_time("replace that node", cluster.replace, job, second)
        record_time("allocate within it", partial(cluster.allocate, within=job), "core=4")
        record_time("write it in every format", _write_all_formats, cluster, cluster.job(job))
        record_time("release it", cluster.release, job)
        cluster.set_status(second, "up")
    return ((name, median(seconds)) for name, seconds in times.items())


def _write_all_formats(cluster: graphmatch.Cluster, job: graphmatch.Job) -> None:
    inventory, tasks = cluster.inventory(job), cluster.tasks(job)
    for writer in FORMATS.values():
        writer(job, inventory, tasks)


def _measure_queries(cluster: graphmatch.Cluster) -> Timings:
    yield "list the live jobs, about 1 for each node", _time_repeatedly(cluster.jobs, "allocated")
    yield "list all jobs, 10 for each node", time_call(cluster.jobs)
    yield "list 100 jobs", _time_repeatedly(partial(cluster.jobs, limit=100))
    yield "find a switch's nodes", _time_repeatedly(cluster.find, "(leaf0)-[has-a]->(n:Node)")
    yield (
        "a Cypher query for one node",
        _time_repeatedly(cluster.query, "MATCH (n:Node {name: 'node7'}) RETURN n"),
    )


def _time_repeatedly(call: Callable[..., object], *arguments: object) -> float:
    return _measure_median(lambda: time_call(partial(call, *arguments)), 5)


def _measure_median(measurement: Callable[[], float], repeat_count: int = 21) -> float:
    return median(measurement() for _ in range(repeat_count))


if __name__ == "__main__":
    main()
