"""The HTTP service against the same calls made in Python, and with many clients against one."""

import argparse
import asyncio
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import msgspec
import uvloop

import graphmatch
from benchmarks import clusters, requests
from benchmarks.replicas import TOKEN, ReplicaProcess
from benchmarks.timing import print_table, time_call, use_temporary_home
from graphmatch.formats.json_codec import encode_json

CLIENTS = 64
_SHAPES = {"1 core": requests.request_cores(1), "1 whole node": requests.request_nodes(1)}
_CONTENT_LENGTH = re.compile(rb"content-length: (\d+)")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.service", description=__doc__)
    parser.add_argument("--nodes", type=int, default=1024)
    parser.add_argument("--jobs", type=int, default=1000, help="in each round; at most --nodes")
    parser.add_argument("--rounds", type=int, default=9, help="the first third only warms up")
    options = parser.parse_args()
    with use_temporary_home() as home, graphmatch.connect() as cluster:
        cluster.load(clusters.build_regular_cluster(options.nodes))
        with ReplicaProcess(home) as replica:
            for name, shape in _SHAPES.items():
                rows = _compare_call_methods(
                    cluster, replica.port, shape, options.jobs, options.rounds
                )
                title = f"{name}, on {options.nodes:,} nodes"
                print_table(title, ["Measure", "Figure", "Against", "Ratio", "Target"], rows)
        if violations := cluster.check():
            raise SystemExit(f"The graph check found a violation: {violations[0]}")


def _compare_call_methods(
    cluster: graphmatch.Cluster,
    port: int,
    shape: requests.RequestShape,
    job_count: int,
    rounds: int,
) -> list[list[object]]:
    methods: list[Callable[[list[str]], float]] = [
        lambda texts: time_call(lambda: [cluster.allocate(text) for text in texts]),
        partial(_time_single_requests, port, 1),
        partial(_time_single_requests, port, CLIENTS),
        lambda texts: time_call(lambda: cluster.allocate_many(texts)),
        partial(_time_batch_request, port),
    ]

    def measure_ms_per_job(method: Callable[[list[str]], float]) -> float:
        seconds = method([shape.render_jobspec() for _ in range(job_count)])
        if len(cluster.release_many(cluster.jobs("allocated"))) != job_count:
            raise SystemExit(f"Fewer than {job_count} jobs were allocated.")
        return seconds / job_count * 1e3

    measured = [[measure_ms_per_job(method) for method in methods] for _ in range(rounds)][
        rounds // 3 :
    ]
    direct, single_client, concurrent, many, batch = map(median, zip(*measured, strict=True))
    return [
        [
            f"Jobs a second: {CLIENTS} clients, one",
            1e3 / concurrent,
            1e3 / single_client,
            single_client / concurrent,
            "≥ 4",
        ],
        ["ms a job: the batch route, `allocate_many`", batch, many, batch / many, "≤ 1.5"],
        [
            "ms a job: a lone call, `allocate`",
            single_client,
            direct,
            single_client / direct,
            "≤ 1.5",
        ],
    ]


def _time_single_requests(port: int, client_count: int, texts: list[str]) -> float:
    calls = [_encode_post("/v1/jobs", {"request": text}) for text in texts]
    return uvloop.run(_send_requests(port, client_count, iter(calls)))


def _time_batch_request(port: int, texts: list[str]) -> float:
    call = _encode_post("/v1/jobs/batch", {"jobs": [{"request": text} for text in texts]})
    return uvloop.run(_send_requests(port, 1, iter([call])))


def _encode_post(path: str, document: object) -> bytes:
    body = encode_json(document)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def _send_requests(port: int, client_count: int, calls: Iterator[bytes]) -> float:
    """Send `calls` over `client_count` connections and return the elapsed seconds.

    Each connection has one request in flight. Raw HTTP leaves the CPU to the server.
    """

    async def run_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        for call in calls:
            writer.write(call)
            head = await reader.readuntil(b"\r\n\r\n")
            body = msgspec.json.decode(
                await reader.readexactly(int(_CONTENT_LENGTH.findall(head)[0]))
            )
            if not head.startswith(b"HTTP/1.1 20"):
                raise SystemExit(f"The service returned an error: {body}")
        writer.close()

    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(client_count)]
    start_time = time.perf_counter()
    await asyncio.gather(*(run_client(*connection) for connection in connections))
    return time.perf_counter() - start_time


if __name__ == "__main__":
    main()
