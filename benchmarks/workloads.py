"""The workloads that both matchers run. Times are in seconds per job."""

import random
from collections.abc import Iterator
from itertools import islice
from statistics import median
from typing import NamedTuple

from benchmarks.clusters import CORES_PER_NODE
from benchmarks.matchers import BenchmarkedMatcher
from benchmarks.requests import (
    RequestShape,
    generate_mixed_requests,
    generate_reservations,
    generate_running_jobs,
)

STREAM_BATCH = 64
_TARGET_UTILIZATION = 0.9
_QUEUE_BATCH, _QUEUE_TIMEOUT_SECONDS = 20, 30


class BurstRefused(Exception):
    """The cluster cannot satisfy a burst. For example, Sierra's sockets have no GPUs."""


class BurstResult(NamedTuple):
    first: float
    warm: float
    release: float


def run_burst(
    matcher: BenchmarkedMatcher,
    shape: RequestShape,
    job_count: int,
    rounds: int,
    as_yaml: bool = False,
) -> BurstResult:
    """Allocate and release `job_count` jobs of `shape` on the idle cluster, `rounds` times.

    The result's `warm` is the median of the second half of the rounds.
    """
    times, releases = [], []
    for _ in range(rounds):
        batch = matcher.allocate([shape.render_jobspec(as_yaml=as_yaml) for _ in range(job_count)])
        granted = [job for job in batch.ids if job]
        if len(granted) < job_count:
            matcher.release(granted)
            raise BurstRefused
        times.append(batch.seconds / job_count)
        releases.append(matcher.release(granted) / job_count)
    warm = rounds // 2
    return BurstResult(times[0], median(times[warm:]), median(releases[warm:]))


class StreamResult(NamedTuple):
    seconds: float  # per request, including the preceding releases
    refused: float  # fraction of the requests


def fill_cluster(
    matcher: BenchmarkedMatcher, node_count: int, live: dict[str, int]
) -> Iterator[tuple[RequestShape, str]]:
    """Allocate small mixed jobs up to 90% core use, and return the stream's remaining requests."""
    requests = generate_mixed_requests(node_count, seed=node_count)
    small = (r for r in requests if r[0].core_count < node_count * CORES_PER_NODE // 8)
    while sum(live.values()) < _TARGET_UTILIZATION * node_count * CORES_PER_NODE:
        _allocate_batch(matcher, small, live)
    return requests


def _allocate_batch(
    matcher: BenchmarkedMatcher, requests: Iterator[tuple[RequestShape, str]], live: dict[str, int]
) -> tuple[float, int]:
    """Return the seconds and the refusals of one batch, and add its core counts to `live`."""
    shapes, texts = zip(*islice(requests, STREAM_BATCH), strict=True)
    batch = matcher.allocate(texts)
    live.update({job: s.core_count for job, s in zip(batch.ids, shapes, strict=True) if job})
    return batch.seconds, batch.ids.count(None)


def run_stream(matcher: BenchmarkedMatcher, node_count: int, rounds: int) -> StreamResult:
    """Allocate `rounds` mixed batches. Before each, release random jobs down to 90% core use."""
    live: dict[str, int] = {}
    requests, rng = fill_cluster(matcher, node_count, live), random.Random(0)
    limit = _TARGET_UTILIZATION * node_count * CORES_PER_NODE
    seconds, refused = [], 0
    for _ in range(rounds):
        excess, ended = sum(live.values()) - limit, []
        while excess > 0:
            ended.append(rng.choice(list(live)))
            excess -= live.pop(ended[-1])
        release_seconds = matcher.release(ended)
        allocate_seconds, refusals = _allocate_batch(matcher, requests, live)
        seconds.append(release_seconds + allocate_seconds)
        refused += refusals
    matcher.release(list(live))
    warm = seconds[rounds // 2 :]
    return StreamResult(sum(warm) / len(warm) / STREAM_BATCH, refused / rounds / STREAM_BATCH)


class QueueResult(NamedTuple):
    seconds: float  # per job of the whole queue
    is_lower_bound: bool  # the matcher ran out of time, and the remaining jobs count as free


def run_reservations(
    matcher: BenchmarkedMatcher, queue: str, node_count: int, rounds: int = 1
) -> QueueResult:
    """Fill the cluster, and reserve `queue` at its earliest starts. Time the last round."""
    for _ in range(rounds):
        ids = matcher.allocate(generate_running_jobs(node_count), reserve=True).ids
        texts, seconds, job_count = generate_reservations(queue), 0.0, 0
        while job_count < len(texts) and seconds < _QUEUE_TIMEOUT_SECONDS:
            batch = matcher.allocate(texts[job_count : job_count + _QUEUE_BATCH], reserve=True)
            seconds, job_count = seconds + batch.seconds, job_count + _QUEUE_BATCH
            ids += batch.ids
        if None in ids:
            raise RuntimeError(f"{ids.count(None)} reservations of {queue} were refused.")
        matcher.release([job for job in ids if job])
    return QueueResult(seconds / len(texts), job_count < len(texts))
