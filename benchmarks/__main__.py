"""Runs graphmatch and Fluxion on the same clusters and requests, one after the other."""

import argparse
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

import graphmatch
from benchmarks import calls, clusters, requests
from benchmarks.matchers import FluxionAdapter, GraphmatchAdapter
from benchmarks.requests import BURSTS, RESERVATION_QUEUES
from benchmarks.timing import print_table, time_call, use_temporary_home
from benchmarks.workloads import (
    BurstRefused,
    BurstResult,
    QueueResult,
    StreamResult,
    run_burst,
    run_reservations,
    run_stream,
)
from graphmatch.embedded import Server
from graphmatch.readers import read_cluster
from graphmatch.writers.formats import write_cluster

_ROUNDS, _STREAM_ROUNDS = 16, 120


@dataclass
class FluxionResults:
    """Fluxion's timings. `fastest` has the result of the fastest policy for each request."""

    load_seconds: float | None = None
    fastest: dict[str, BurstResult] = field(default_factory=dict)
    stream: StreamResult | None = None
    reservations: dict[str, QueueResult] = field(default_factory=dict)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--fluxion", type=Path, help="the path of resource-query")
    parser.add_argument("--nodes", type=int, nargs="+", default=[1024, 10240])
    parser.add_argument("--also", type=Path, help="another cluster's file, such as Sierra's GRUG")
    options = parser.parse_args()
    program = options.fluxion and options.fluxion.resolve()
    with use_temporary_home() as home:
        file = home / "cluster.json"
        for node_count in options.nodes:
            file.write_text(write_cluster(read_cluster(clusters.build_regular_cluster(node_count))))
            _compare_matchers(f"{node_count:,} nodes", file, program, node_count)
        other_clusters = {
            "The uneven cluster": clusters.build_uneven_cluster(4096, with_links=False)
        }
        for title, source in (
            other_clusters | ({options.also.stem: options.also} if options.also else {})
        ).items():
            file.write_text(write_cluster(read_cluster(source)))
            _compare_matchers(title, file, program, None)


def _compare_matchers(title: str, file: Path, program: Path | None, node_count: int | None) -> None:
    """Print the tables for the cluster in `file`; only the bursts if `node_count` is None."""
    fluxion = _measure_fluxion(program, file, node_count) if program else FluxionResults()
    with graphmatch.connect() as cluster:
        cluster.reset()
        load_seconds = time_call(lambda: cluster.load(file))
    Server().stop()
    start_seconds = time_call(_run_first_job)
    with graphmatch.connect() as cluster:
        matcher = GraphmatchAdapter(cluster)
        header = ["Request", "Cold", "Warm", "YAML", "Fluxion", "× faster", "Release", "Fluxion's"]
        print_table(f"{title}: bursts, ms for each job", header, _measure_bursts(matcher, fluxion))
        rows = [_build_ratio_row("First load of the JGF, s", load_seconds, fluxion.load_seconds)]
        rows.append(
            _build_ratio_row(
                "From a stopped server to the first job, s", start_seconds, fluxion.load_seconds
            )
        )
        if node_count:
            result = run_stream(matcher, node_count, _STREAM_ROUNDS)
            label = f"Mixed stream, ms for each request ({result.refused:.0%} refused"
            label += f"; Fluxion {fluxion.stream.refused:.0%})" if fluxion.stream else ")"
            rows.append(
                _build_ratio_row(
                    label, result.seconds * 1e3, fluxion.stream and fluxion.stream.seconds * 1e3
                )
            )
            for queue in RESERVATION_QUEUES:
                ours = run_reservations(matcher, queue, node_count, rounds=2)
                theirs = fluxion.reservations.get(queue)
                label = f"Reservations of {queue}, ms each"
                label += " (Fluxion: at least)" if theirs and theirs.is_lower_bound else ""
                rows.append(
                    _build_ratio_row(label, ours.seconds * 1e3, theirs and theirs.seconds * 1e3)
                )
        print_table(title, ["Work", "Ours", "Fluxion", "× faster"], rows)
        if node_count:
            header = ["Call", "ms", "Floor", "× the floor"]
            print_table(
                f"{title}: single calls", header, calls.measure_single_calls(cluster, node_count)
            )
            print_table(f"{title}: commands", header, calls.measure_commands(file.parent))
        if violations := cluster.check():
            raise SystemExit(f"The graph check found a violation: {violations[0]}")


def _run_first_job() -> None:
    with graphmatch.connect() as cluster:
        cluster.release(cluster.allocate(requests.request_cores(1).render_jobspec()))


def _measure_fluxion(program: Path, file: Path, node_count: int | None) -> FluxionResults:
    fluxion = FluxionResults()
    for policy in ("first", "firstnodex"):
        with closing(FluxionAdapter(program, file, policy)) as matcher:
            fluxion.load_seconds = min(
                matcher.load_seconds, fluxion.load_seconds or matcher.load_seconds
            )
            for name, (shape, job_count) in BURSTS.items():
                with suppress(BurstRefused):
                    if policy == "first" or shape.whole_nodes:  # firstnodex gives whole nodes
                        result = run_burst(matcher, shape, job_count, rounds=4)
                        best = fluxion.fastest.get(name, result)
                        fluxion.fastest[name] = min(result, best, key=lambda sample: sample.warm)
            if policy == "first" and node_count:
                fluxion.stream = run_stream(matcher, node_count, _STREAM_ROUNDS)
            for queue in RESERVATION_QUEUES if node_count else ():
                if policy == "first" or (policy == "firstnodex" and queue == "whole nodes"):
                    queued = run_reservations(matcher, queue, node_count or 0)
                    fluxion.reservations[queue] = min(
                        queued, fluxion.reservations.get(queue, queued)
                    )
    return fluxion


def _measure_bursts(matcher: GraphmatchAdapter, fluxion: FluxionResults) -> Iterator[list[object]]:
    ratios = []
    for name, (shape, job_count) in BURSTS.items():
        try:
            result = run_burst(matcher, shape, job_count, _ROUNDS)
        except BurstRefused:
            yield [name, "refused", None, None, "granted" if name in fluxion.fastest else "refused"]
            continue
        as_yaml = run_burst(matcher, shape, job_count, rounds=3, as_yaml=True)
        compared: list[object] = [None] * 2
        fastest = fluxion.fastest.get(name)
        if fastest:
            ratios.append(fastest.warm / result.warm)
            compared = [fastest.warm * 1e3, ratios[-1]]
        times = [sample * 1e3 for sample in (result.first, result.warm, as_yaml.warm)]
        yield [name, *times, *compared, result.release * 1e3, fastest and fastest.release * 1e3]
    if ratios:
        yield ["Geometric mean", *[None] * 4, geometric_mean(ratios), None, None]


def _build_ratio_row(label: str, seconds: float, fluxion_seconds: float | None) -> list[object]:
    return [label, seconds, fluxion_seconds, fluxion_seconds and fluxion_seconds / seconds]


if __name__ == "__main__":
    main()
