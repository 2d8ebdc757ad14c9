"""Two replicas and 64 clients make mixed calls, while a replica and the database are killed."""

import argparse
import os
import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import graphmatch
from benchmarks import clusters, requests
from benchmarks.replicas import TOKEN, ReplicaProcess
from benchmarks.timing import print_table, use_temporary_home
from graphmatch import Event, GraphmatchError, Job, NoMatch
from graphmatch.client import Client
from graphmatch.embedded import Server
from graphmatch.model.resources import list_ancestor_paths

_NODES, _CLIENTS = 128, 64
_TIMEOUT_SECONDS = 600
_SHAPES = [
    requests.request_cores(1),
    requests.request_cores(8),
    requests.request_nodes(1),
    requests.request_gpu_nodes(2),
]
_OPERATION_WEIGHTS = {
    "allocate": 36,
    "allocate_many": 3,
    "release": 40,
    "job": 10,
    "repeat": 6,
    "jobs": 5,
}


@dataclass
class SoakLog:
    """The responses, events and errors that the clients received."""

    calls: list[str] = field(default_factory=list)
    allocated: dict[str, Job] = field(default_factory=dict)
    released: set[str] = field(default_factory=set)
    refused: list[str] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    acknowledged: int = 0
    seconds: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("calls", type=int, nargs="?", default=50_000)
    total, log = parser.parse_args().calls, SoakLog()
    with use_temporary_home() as home, graphmatch.connect() as cluster:
        cluster.load(clusters.build_regular_cluster(_NODES))
        with (
            ReplicaProcess(home) as first,
            ReplicaProcess(home) as second,
            ThreadPoolExecutor(_CLIENTS) as pool,
        ):
            urls, call_indexes, start_time = (
                [first.url, second.url],
                iter(range(total)),
                time.monotonic(),
            )
            follower = threading.Thread(target=_follow_events, args=[urls, log], daemon=True)
            follower.start()
            clients = [
                pool.submit(_run_client, n, urls, call_indexes, log) for n in range(_CLIENTS)
            ]
            for third in (1, 2):
                while len(log.calls) < total * third // 3 and not clients[0].done():
                    time.sleep(0.01)
                _kill_and_restart_replica(first) if third == 1 else _kill_and_restart_database(home)
            for client in clients:
                client.result()
            seconds = time.monotonic() - start_time
            for url in urls:  # each replica must have reconnected
                with Client(url, TOKEN, patience=0) as replica_client:
                    replica_client.set_status("node0", "up")
            follower.join(_TIMEOUT_SECONDS)
        log.errors += _verify_log(cluster, log)
    rows: list[list[object]] = [[f"Calls: {k}", n] for k, n in Counter(log.calls).items()]
    rows += [
        ["Calls in all", len(log.calls)],
        ["Jobs booked; refused", f"{len(log.allocated)}; {len(log.refused)}"],
        ["Events followed", len(log.events)],
        ["Seconds in all", seconds],
        ["Longest call, s", max(log.seconds)],
        ["Faults", len(log.errors)],
    ]
    print_table("One replica and the database were each killed once", ["", "Result"], rows)
    if log.errors:
        raise SystemExit("\n".join(log.errors[:20]))


def _kill_and_restart_replica(replica: ReplicaProcess) -> None:
    replica.kill()
    replica.start()


def _kill_and_restart_database(home: Path) -> None:
    if (pid := Server(home).get_pid()) is None:
        raise SystemExit("The database is not running.")
    os.kill(pid, signal.SIGKILL)
    time.sleep(2)
    graphmatch.connect().close()


def _run_client(number: int, urls: list[str], call_indexes: Iterator[int], log: SoakLog) -> None:
    rng, owner = random.Random(number), f"client{number}"
    own_jobs: list[Job] = []
    with Client(urls[::-1] if number % 2 else urls, TOKEN, patience=_TIMEOUT_SECONDS) as client:
        for _ in call_indexes:
            operation = (
                rng.choices([*_OPERATION_WEIGHTS], [*_OPERATION_WEIGHTS.values()])[0]
                if own_jobs
                else "allocate"
            )
            start_time = time.monotonic()
            try:
                _make_call(client, operation, owner, own_jobs, rng, log)
            except NoMatch as refusal:
                log.refused.append(refusal.reason)
            except GraphmatchError as error:
                log.errors.append(f"{operation} failed: {error}")
            log.calls.append(operation)
            log.seconds.append(time.monotonic() - start_time)


def _make_call(
    client: Client,
    operation: str,
    owner: str,
    own_jobs: list[Job],
    rng: random.Random,
    log: SoakLog,
) -> None:
    if operation in ("allocate", "allocate_many"):
        texts = [rng.choice(_SHAPES).render_jobspec() for _ in range(4)]
        results = (
            [client.allocate(texts[0], owner=owner)]
            if operation == "allocate"
            else client.allocate_many(texts, owner=owner)
        )
        jobs = [result for result in results if isinstance(result, Job)]
        log.refused += [result.reason for result in results if isinstance(result, NoMatch)]
        log.allocated.update({job.id: job for job in jobs})
        own_jobs += jobs
    elif operation == "release":
        log.released.add(client.release(own_jobs.pop(rng.randrange(len(own_jobs)))).id)
    elif operation == "jobs":
        if client.jobs("allocated", owner=owner) != own_jobs:
            log.errors.append(f"The jobs of {owner} differ from its allocation responses.")
    else:
        job = rng.choice(own_jobs)
        repeated = (
            client.job(job)
            if operation == "job"
            else client.allocate(job.request or "", job_id=job.id, owner=owner)
        )
        if repeated != job:
            log.errors.append(f"Job {job.id} has changed.")


def _follow_events(urls: list[str], log: SoakLog) -> None:
    """Record events until the two status events that end the run.

    Resubscribe every 500 events, to test that a subscriber resumes where it acknowledged.
    """
    with Client(urls, TOKEN, patience=_TIMEOUT_SECONDS) as client:
        while [event.kind for event in log.events[-2:]] != ["status", "status"]:
            with closing(client.follow(subscriber="soak")) as events:
                for event in events:
                    log.events.append(event)
                    if event.id % 500 == 0 or event.kind == "status":
                        log.acknowledged = client.acknowledge("soak", event.id)
                        break


def _verify_log(cluster: graphmatch.Cluster, log: SoakLog) -> Iterator[str]:
    yield from map(str, cluster.check())
    stored = {job.id: job for job in cluster.jobs()}
    for job_id in stored.keys() - log.allocated.keys():
        yield f"Job {job_id} is stored, but no client received it."
    for job_id, reported in log.allocated.items():
        job, state = stored.get(job_id), "released" if job_id in log.released else "allocated"
        if job is None or (job.state, job.holds) != (state, reported.holds):
            yield f"Job {job_id} was lost or changed."
    if log.events != cluster.events() or cluster.acknowledged("soak") != log.acknowledged:
        yield "The subscriber lost or repeated events."
    for kind, ids in (("allocated", log.allocated), ("released", log.released)):
        if sorted(event.job or "" for event in log.events if event.kind == kind) != sorted(ids):
            yield f'There is not exactly one "{kind}" event for each such job.'
    yield from _find_double_allocations(log)


def _find_double_allocations(log: SoakLog) -> Iterator[str]:
    """Replay the events and yield an error per conflicting hold, independently of `check`."""
    owned: Counter[str] = Counter()
    used: Counter[str] = Counter()  # holds on a resource, or inside it
    debits: Counter[str] = Counter()
    for event in log.events:
        job, sign = log.allocated.get(event.job or ""), 1 if event.kind == "allocated" else -1
        for hold in job.holds if job else ():
            enclosing_paths = [hold.path, *list_ancestor_paths(hold.path)]
            has_conflict = any(owned[path] for path in enclosing_paths) or (
                hold.exclusive and used[hold.path]
            )
            owned[hold.path] += sign * hold.exclusive
            debits[hold.path] += sign * int(hold.amount) * (hold.type == "memory")
            used.update(dict.fromkeys(enclosing_paths, sign))
            if sign > 0 and (has_conflict or debits[hold.path] > 32):
                yield f"{hold.path} was allocated twice, at event {event.id}."


if __name__ == "__main__":
    main()
