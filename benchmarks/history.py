"""Allocation latency with many reservations and past holds, on 10,240 nodes."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import graphmatch
from benchmarks import clusters, requests
from benchmarks.timing import print_table, time_call, use_temporary_home

_NODES, _LIVE_JOBS, _RESERVATIONS, _PAST_HOLDS = 10_240, 2000, 500, 1_000_000


def main() -> None:
    with use_temporary_home(), graphmatch.connect() as cluster:
        cluster.load(clusters.build_regular_cluster(_NODES))
        print_table(
            "A full calendar and a long history", ["Call", "ms", "×"], _measure_rows(cluster)
        )


def _measure_rows(cluster: graphmatch.Cluster) -> Iterator[list[object]]:
    rng = random.Random(0)

    def make_request_text(minimum: int, maximum: int) -> str:
        return requests.request_nodes(rng.randint(minimum, maximum)).render_jobspec(
            rng.randint(3600, 86_400)
        )

    def measure_median_ms(
        call: Callable[[str], graphmatch.Job], make_request: Callable[[], str], repeat_count: int
    ) -> float:
        """Return the median ms of the last third of the calls. Release each job."""
        jobs: list[graphmatch.Job] = []
        seconds = []
        for request in (make_request() for _ in range(repeat_count)):
            seconds.append(time_call(lambda: jobs.append(call(request))))  # noqa: B023
            cluster.release(jobs.pop())
        return median(seconds[-repeat_count // 3 :]) * 1e3

    measure_allocation = partial(
        measure_median_ms, cluster.allocate, partial(make_request_text, 1, 4), 3000
    )
    idle_ms = measure_allocation()
    yield ["Allocate 1 to 4 nodes, idle cluster", idle_ms, None]
    for _ in range(_PAST_HOLDS // _NODES + 1):
        results = cluster.allocate_many(
            [requests.request_nodes(16).render_jobspec() for _ in range(_NODES // 16)]
        )
        cluster.release_many([job for job in results if isinstance(job, graphmatch.Job)])
    history_ms = measure_allocation()
    yield ["The same, after a million past holds", history_ms, history_ms / idle_ms]

    cluster.allocate_many(
        [
            requests.request_nodes(5).render_jobspec(rng.randint(3600, 86_400))
            for _ in range(_LIVE_JOBS)
        ]
    )
    while missing := _RESERVATIONS - len(cluster.jobs("reserved")):
        start = f"+{rng.randint(1, 48)}h"
        cluster.allocate_many(
            [make_request_text(1, 32) for _ in range(min(10, missing))], reserve=True, start=start
        )
    busy_ms = measure_median_ms(
        cluster.allocate, lambda: requests.request_nodes(2).render_jobspec(600), 900
    )
    yield [
        f"Allocate 2 nodes among {_LIVE_JOBS:,} jobs and {_RESERVATIONS} reservations",
        busy_ms,
        None,
    ]
    for count in (256, 512, 2048):
        make_request = partial(requests.request_nodes(count).render_jobspec, 14_400)
        earliest = measure_median_ms(cluster.reserve, make_request, 30)
        yield [f"The earliest start of {count:,} nodes for 4 hours", earliest, earliest / busy_ms]


if __name__ == "__main__":
    main()
