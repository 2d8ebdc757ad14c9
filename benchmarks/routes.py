"""Routes with five stages on generated networks, idle and with most of their capacity in use."""

import argparse
import math
import random
import time
from collections.abc import Iterator
from itertools import batched
from statistics import median, quantiles
from typing import Any

import graphmatch
from benchmarks.timing import print_table, use_temporary_home

_CORES, _GPUS, _LINK_SIZE = 16, 2, 100
_LOAD = 0.8
_REQUEST_COUNT = 60


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.routes", description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[1000, 10_000])
    header = ["Sites", "Load", "Granted", "Median ms", "90% ms", "One core, ms", "Ratio"]
    with use_temporary_home(), graphmatch.connect() as cluster:
        rows = [row for count in parser.parse_args().sites for row in measure(cluster, count)]
    print_table(f"{_REQUEST_COUNT} routes between random sites", header, rows)


def build_network(site_count: int) -> dict[str, Any]:
    """Return sites near the points of a grid. Each has a node, and one in five has GPUs.

    Every row is a chain, and half of the links between rows exist. Latency follows distance.
    """
    rng, width = random.Random(site_count), math.isqrt(site_count)
    points = [(i % width + rng.random(), i // width + rng.random()) for i in range(site_count)]
    pairs = [(i, i + 1) for i in range(site_count - 1) if (i + 1) % width]
    pairs += [
        (i, i + width) for i in range(site_count - width) if not i % width or rng.random() < 0.5
    ]
    parts = [{"type": "core", "count": _CORES}, {"type": "gpu", "count": _GPUS}]
    return {
        "resources": [
            {"type": "node", "name": f"site{i}", "contains": parts[: 1 + (rng.random() < 0.2)]}
            for i in range(site_count)
        ],
        "network": [
            {
                "between": [f"site{first}", f"site{second}"],
                "bandwidth": f"{_LINK_SIZE} Gbit/s",
                "latency": f"{math.dist(points[first], points[second]):.3f}ms",
            }
            for first, second in pairs
        ],
    }


def make_pipeline(rng: random.Random, site_count: int) -> dict[str, Any]:
    source, target = rng.sample(range(site_count), 2)
    rspecs = [{"type": "Core", "count": count} for count in (4, 2, 2, 4)]
    rspecs.insert(2, {"type": "GPU"})
    stages = [
        {"rspec": rspec, "bandwidth": f"{bandwidth} Gbit/s"}
        for rspec, bandwidth in zip(rspecs, (5, 2, 2, 1, 0.1), strict=True)
    ]
    route = {"from": f"site{source}", "to": f"site{target}", "bandwidth": "10 Gbit/s"}
    return {"route": route | {"stages": stages}, "duration": "1h"}


def fill_network(cluster: graphmatch.Cluster, rng: random.Random) -> None:
    """Take a random share of each node's cores and GPUs and of each link, `_LOAD` on average."""

    def draw_amount(size: int) -> int:
        return round(size * rng.uniform(2 * _LOAD - 1, 1))

    links = cluster.query("MATCH (l:NetworkLink) RETURN l.path AS path", max_rows=10**6)
    for index, batch in enumerate(batched(links, 64, strict=False)):
        holds = [{"path": link["path"], "amount": draw_amount(_LINK_SIZE)} for link in batch]
        cluster.adopt(f"traffic{index}", holds)
    jobs: list[dict[str, Any]] = []
    for node in cluster.query(
        "MATCH (n:Node) RETURN n.path AS path, n.free_gpu AS gpus", max_rows=10**6
    ):
        parts = [{"type": "Core", "count": draw_amount(_CORES)}]
        parts += [{"type": "GPU", "count": draw_amount(_GPUS)}] if node["gpus"] else []
        jobs.append({"rspec": {"id": node["path"], "contains": parts}})
    assert all(isinstance(job, graphmatch.Job) for job in cluster.allocate_many(jobs))


def measure(cluster: graphmatch.Cluster, site_count: int) -> Iterator[list[object]]:
    def time_allocation(request: Any) -> tuple[float, bool]:
        start_time = time.perf_counter()
        (result,) = cluster.allocate_many([request])
        milliseconds = (time.perf_counter() - start_time) * 1e3
        if isinstance(result, graphmatch.Job):
            cluster.release(result)
        else:
            assert isinstance(result, graphmatch.NoMatch) and result.reason == "busy", result
        return milliseconds, isinstance(result, graphmatch.Job)

    rng = random.Random(0)
    cluster.reset()
    cluster.load(build_network(site_count))
    for load in (0, _LOAD):
        if load:
            fill_network(cluster, rng)
        time_allocation(make_pipeline(rng, site_count))
        one_core_ms = median([time_allocation("slot/core")[0] for _ in range(1500)][750:])
        results = [time_allocation(make_pipeline(rng, site_count)) for _ in range(_REQUEST_COUNT)]
        times = [milliseconds for milliseconds, _ in results]
        granted_count = sum(is_granted for _, is_granted in results)
        timings = [median(times), quantiles(times, n=10)[-1], one_core_ms]
        yield [site_count, f"{load:.0%}", granted_count, *timings, median(times) / one_core_ms]


if __name__ == "__main__":
    main()
