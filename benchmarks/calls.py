"""Single calls compared with a minimal transaction, and commands with `import neo4j`."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import neo4j

import graphmatch
from benchmarks import requests
from benchmarks.requests import RequestShape
from benchmarks.timing import time_call
from graphmatch.embedded import Server

_WARM_UP_CALLS, _MEASURED_CALLS = 600, 300
_SHAPES = {name: shape for name, (shape, _) in requests.BURSTS.items() if "256" not in name}


def measure_single_calls(cluster: graphmatch.Cluster, node_count: int) -> Iterator[list[object]]:
    address = Server().get_address()
    assert address
    credentials = (address.username, address.password)
    with neo4j.GraphDatabase.driver(address.uri, auth=credentials) as driver:
        baseline = partial(_run_baseline_transaction, driver)
        for name, shape in _SHAPES.items():
            yield [name, *_compare_with_baseline(baseline, cluster, shape)]
        filler_jobs = cluster.allocate_many(
            [requests.request_nodes(16).render_jobspec() for _ in range(node_count // 16)]
        )
        yield [
            "a `busy` refusal of 16 nodes",
            *_compare_with_baseline(baseline, cluster, requests.request_nodes(16)),
        ]
        cluster.release_many([job for job in filler_jobs if isinstance(job, graphmatch.Job)])


def measure_commands(directory: Path) -> Iterator[list[object]]:
    file = directory / "job.json"
    file.write_text(requests.request_cores(1).render_jobspec())
    program = str(Path(sys.executable).with_name("graphmatch"))
    for arguments in (
        ["allocate", str(file)],
        ["allocate", str(file), "--json"],
        ["allocate", "core=2"],
        ["show", "j1"],
    ):
        pairs = [
            (
                _time_command([sys.executable, "-c", "import neo4j"]),
                _time_command([program, *arguments]),
            )
            for _ in range(11)
        ]
        baseline, measured = map(median, zip(*pairs, strict=True))
        name = " ".join(arguments).replace(str(file), file.name)
        yield [f"`graphmatch {name}`", measured * 1e3, baseline * 1e3, measured / baseline]


def _compare_with_baseline(
    baseline: Callable[[], None], cluster: graphmatch.Cluster, shape: RequestShape
) -> list[float]:
    """Return the median ms of an allocation and of `baseline`, and their ratio.

    The calls alternate, so that both run under the same machine load.
    """
    jobs: list[graphmatch.Job] = []

    def allocate(text: str) -> None:
        try:
            jobs.append(cluster.allocate(text))
            jobs[-1].to_dict()
        except graphmatch.NoMatch:
            pass

    pairs = []
    for number in range(1, _WARM_UP_CALLS + _MEASURED_CALLS + 1):
        pairs.append((time_call(baseline), time_call(partial(allocate, shape.render_jobspec()))))
        if number % 50 == 0:
            cluster.release_many(jobs)
            jobs.clear()
    baseline_seconds, measured = map(median, zip(*pairs[_WARM_UP_CALLS:], strict=True))
    return [measured * 1e3, baseline_seconds * 1e3, measured / baseline_seconds]


def _run_baseline_transaction(driver: neo4j.Driver) -> None:
    """Take the lock, read one node, write one, and commit."""
    with driver.session(database="neo4j") as session, session.begin_transaction() as transaction:
        for text in (
            "MATCH (l:Ledger {id: 'graphmatch'}) SET l.locked = true REMOVE l.locked",
            "MATCH (r:Resource {path: '/cluster0'}) RETURN r.name",
            "CREATE (:Floor)",
        ):
            list(transaction.run(text))
        transaction.commit()


def _time_command(command: list[str]) -> float:
    environment = {name: v for name, v in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return time_call(
        lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)
    )
