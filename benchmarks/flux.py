"""Drains the same queues with graphmatch and with Fluxion's modules, in one Flux instance.

The nodes are simulated, and each timed job ends 1 ms after it starts, whatever its time limit. So a
queue drains as fast as the scheduler and Flux's own modules together allow. Flux's ceiling is the
rate with a scheduler that does no work. A rate far below it is limited by the scheduler.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.timing import print_table, use_temporary_home
from graphmatch.flux.loader import MODULE_NAME, load_module
from graphmatch.flux.settings import Settings

CORES_PER_NODE = 32
FLUXION_QUEUE_DEPTH = 32  # its default
_DURATIONS = (600, 3600, 14400, 86400)

# It runs in Flux's Python. Its input has the jobspecs that run throughout, those that wait
# throughout, and those to drain. It prints the seconds from the start of the queue until the last
# have ended or the time limit has passed, and how many have ended by then.
_DRAIN_PROGRAM = """
import json, subprocess, sys, time
import flux, flux.job
handle = flux.Flux()
def submit_jobs(jobspecs, **options):
    futures = [flux.job.submit_async(handle, json.dumps(each), **options) for each in jobspecs]
    return [future.get_id() for future in futures]
def count_active_jobs():
    return handle.rpc("job-manager.stats-get").get()["active_jobs"]
running, blocked, timed = json.load(sys.stdin)
for job_id in submit_jobs(running):
    flux.job.event_wait(handle, job_id, "start")
subprocess.run(["flux", "queue", "stop", "--quiet"], check=True)
submit_jobs(blocked)
job_ids = submit_jobs(timed, waitable=True)
start = time.perf_counter()
handle.rpc("job-manager.queue-start", {"start": True, "all": True, "nocheckpoint": True}).get()
while True:
    remaining_count = count_active_jobs() - len(running) - len(blocked)
    seconds = time.perf_counter() - start
    if remaining_count <= 0 or seconds > float(sys.argv[1]):
        break
    time.sleep(0.02)
assert remaining_count >= 0, "A job that should run or wait throughout has ended."
if count_active_jobs():
    subprocess.run(["flux", "queue", "stop", "--quiet"], check=True)
    subprocess.run(["flux", "cancel", "--all", "--quiet"], check=True, capture_output=True)
    subprocess.run(["flux", "queue", "start", "--quiet"], check=True)
for result in [flux.job.wait_async(handle, job_id) for job_id in job_ids]:
    assert result.get_status().success or remaining_count, result.get_status()
handle.rpc("job-manager.drain").get()
print(seconds, len(job_ids) - remaining_count)
"""

type Jobspec = dict[str, Any]


class Workload(NamedTuple):
    title: str
    backfill: str
    queue_depth: int  # how many pending jobs each scheduler considers
    jobspecs: Sequence[Jobspec]  # these are timed
    running: Sequence[Jobspec] = ()  # these hold their nodes meanwhile
    blocked: Sequence[Jobspec] = ()  # these are first in the queue, and cannot start


type Loader = Callable[[Workload], list[str]]  # returns the modules to remove afterwards


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.flux", description=__doc__)
    parser.add_argument("--fluxion", type=Path, help="a directory with its modules, at any depth")
    parser.add_argument("--fluxion-policy", default="first", help="its match policy")
    parser.add_argument("--nodes", type=int, default=1024)
    parser.add_argument("--jobs", type=int, default=1000, help="the length of each queue")
    parser.add_argument("--seconds", type=float, default=15, help="the time limit of each drain")
    parser.add_argument("--rows", type=int, nargs="+", help="which queues to run, from 1")
    parser.add_argument(
        "--warm-up", type=float, default=40, help="the seconds for Neo4j's JIT compiler, untimed"
    )
    options = parser.parse_args()
    loaders: dict[str, Loader] = {"graphmatch": _load_graphmatch}
    if options.fluxion:
        loaders["Fluxion"] = partial(
            _load_fluxion, options.fluxion.resolve(), options.fluxion_policy
        )
    workloads = _build_workloads(options.nodes, options.jobs)
    warm_up_workload = workloads[2]
    workloads = [workloads[row - 1] for row in options.rows] if options.rows else workloads
    header = ["Queue", "Backfill", "Depth"]
    header += [f"{name}: {unit}" for name in loaders for unit in ("s", "jobs/s")]
    with use_temporary_home():
        with _run_instance(options.nodes):  # a separate one, since Flux slows as its KVS grows
            ceiling = _measure_ceiling(warm_up_workload, options.seconds)
            print(f"Flux's ceiling: {ceiling:.0f} jobs/s", flush=True)
            _warm_up_database(warm_up_workload, options.warm_up)
        with _run_instance(options.nodes):
            print_table(
                f"{options.jobs:,} jobs on {options.nodes:,} nodes of {CORES_PER_NODE} cores",
                header + ["Ratio"] * (len(loaders) - 1),
                _measure_workloads(workloads, list(loaders.values()), options.seconds),
            )


def _measure_ceiling(workload: Workload, time_limit: float) -> float:
    """Return the jobs per second of the null scheduler."""
    path = Path(__file__).with_name("flux_null_scheduler.py")
    _run_flux("module", "load", "--name=sched-null", str(path), "queue-depth=unlimited")
    seconds, ended_count = _drain_queue(workload, time_limit)
    _run_flux("module", "remove", "sched-null")
    return ended_count / seconds


def _warm_up_database(workload: Workload, seconds: float) -> None:
    """Drain `workload` repeatedly. A new JVM spends more CPU time compiling than on the queries."""
    _load_graphmatch(workload)
    deadline = time.monotonic() + seconds
    while (remaining_seconds := deadline - time.monotonic()) > 0:
        _drain_queue(workload, remaining_seconds)


def _build_workloads(node_count: int, job_count: int) -> list[Workload]:
    generator = random.Random(1)

    def draw_jobspec() -> Jobspec:
        duration = generator.choice(_DURATIONS)
        if generator.random() < 0.5:
            return _build_jobspec(0, generator.choice([1, 4, 16]), duration)
        share = generator.choices([1024, 256, 64, 16, 4], weights=[8, 6, 4, 2, 1])[0]
        return _build_jobspec(max(1, node_count // share), 1, duration)

    mixed = [draw_jobspec() for _ in range(job_count)]
    # 32 jobs hold 7/8 of the nodes. The others wait for them, and only short ones can backfill.
    width = node_count * 7 // 256
    running = [_build_jobspec(width, 1, 7200 + 600 * index, "1d") for index in range(32)]
    blocked = [
        _build_jobspec(generator.randint(node_count // 4, node_count // 2), 1, duration)
        for duration in generator.choices(_DURATIONS, k=job_count // 5)
    ]
    short = [_build_jobspec(generator.choice([1, 2, 4]), 1, 600) for _ in range(job_count)]
    title, depth = f"short jobs behind {len(blocked)} wide ones", job_count + len(blocked)
    return [
        Workload("one core each", "easy", job_count, [_build_jobspec(0, 1, 3600)] * job_count),
        Workload("mixed", "easy", FLUXION_QUEUE_DEPTH, mixed),
        Workload("mixed", "easy", job_count, mixed),
        Workload("mixed", "conservative", FLUXION_QUEUE_DEPTH, mixed),
        Workload("mixed", "conservative", job_count, mixed),
        Workload(title, "easy", depth, short, running, blocked),
        Workload(title, "conservative", depth, short, running, blocked),
    ]


def _build_jobspec(
    node_count: int, slot_count: int, duration: int, run_time: str = "0.001s"
) -> Jobspec:
    """Return what `flux submit -N node_count` writes, or without nodes `-n slot_count`."""
    core = {"type": "core", "count": 1}
    resource = {"type": "slot", "count": slot_count, "label": "task", "with": [core]}
    if node_count:
        resource = {"type": "node", "count": node_count, "exclusive": True, "with": [resource]}
    return {
        "version": 1,
        "resources": [resource],
        "tasks": [{"command": ["true"], "slot": "task", "count": {"per_slot": 1}}],
        "attributes": {
            "system": {"duration": duration, "exec": {"test": {"run_duration": run_time}}}
        },
    }


def _measure_workloads(
    workloads: Sequence[Workload], loaders: Sequence[Loader], time_limit: float
) -> Iterator[list[object]]:
    """Yield a row for each workload. Each scheduler first drains a tenth of it, untimed."""
    for workload in workloads:
        cells: list[object] = []
        rates, jobspecs = [], workload.jobspecs
        for load in loaders:
            module_names = load(workload)
            _drain_queue(Workload(*workload[:3], jobspecs[: len(jobspecs) // 10 + 1]), time_limit)
            seconds, ended_count = _drain_queue(workload, time_limit)
            rates.append(ended_count / seconds)
            cells += [
                seconds if ended_count == len(jobspecs) else f"over {time_limit:g}",
                rates[-1],
            ]
            for name in module_names:
                _run_flux("module", "remove", name)
        yield [*workload[:3], *cells, *(rates[0] / rate if rate else None for rate in rates[1:])]


def _drain_queue(workload: Workload, time_limit: float) -> tuple[float, int]:
    text = json.dumps([workload.running, workload.blocked, workload.jobspecs])
    output = _run_flux("python", "-c", _DRAIN_PROGRAM, str(time_limit), text=text)
    return float(output.split()[0]), int(output.split()[1])


def _load_graphmatch(workload: Workload) -> list[str]:
    load_module(Settings(workload.backfill), workload.queue_depth)
    while json.loads(_run_flux("module", "stats", MODULE_NAME))["status"] == "starting":
        time.sleep(0.1)
    return [MODULE_NAME]


def _load_fluxion(directory: Path, policy: str, workload: Workload) -> list[str]:
    arguments = {
        "resource": [f"match-policy={policy}", "match-format=rv1_nosched"],
        "feasibility": [],
        "qmanager": [
            f"queue-policy={workload.backfill}",
            f"queue-params=queue-depth={workload.queue_depth}",
        ],
    }
    for name, module_arguments in arguments.items():
        path = next(directory.rglob(f"sched-fluxion-{name}.so"))
        _run_flux("module", "load", str(path), *module_arguments)
    return [f"sched-fluxion-{name}" for name in reversed(arguments)]


@contextmanager
def _run_instance(node_count: int) -> Iterator[None]:
    """Run one broker that simulates `node_count` nodes, without a scheduler; set FLUX_URI."""
    settings = [
        f"fake-resources.nnodes={node_count}",
        f"fake-resources.cores-per-node={CORES_PER_NODE}",
        "ingest.validator.disable=true",
    ]
    command = ["flux", "start", "--test-size=1", *(f"--conf={setting}" for setting in settings)]
    command += ["-Slog-stderr-level=2", "sh", "-c", "echo $FLUX_URI; cat >/dev/null"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as broker:
        assert broker.stdout
        os.environ["FLUX_URI"] = broker.stdout.readline().strip() or sys.exit("Flux did not start.")
        _run_flux("module", "remove", "sched-simple")
        yield


def _run_flux(*arguments: str, text: str = "") -> str:
    command = ["flux", *arguments]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


if __name__ == "__main__":
    main()
