"""The CPU time of sync, check, export, prune, a reload and import, on a server of its own.

python -m benchmarks.upkeep [NODES]
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

import graphmatch
from benchmarks.timing import use_temporary_home
from graphmatch.embedded import Server

NOW = 1748856600  # 2025-06-02T09:30 in UTC


def build_slurm_conf(node_count: int) -> str:
    return (
        "Licenses=scratch:1000000\n"
        f"NodeName=n[1-{node_count}] Sockets=2 CoresPerSocket=24 RealMemory=64000\n"
        "PartitionName=all Nodes=ALL Default=YES\n"
    )


def build_snapshot(node_count: int, later: bool) -> list[tuple[str, str]]:
    """Return a Slurm snapshot with ten jobs per node, two of them with a licence.

    If `later` is true, one job in ten has a new id.
    """
    lines = []
    for node in range(1, node_count + 1):
        lines.append(
            f"NodeName=n{node} CoresPerSocket=24 CPUTot=48 Sockets=2 RealMemory=64000 "
            "State=MIXED ThreadsPerCore=1 Partitions=all"
        )
        lines += (
            f"JobId={10 * node + job + (10**7 if later and not job else 0)} JobName=a UserId=u(1) "
            "GroupId=g(1) JobState=RUNNING StartTime=2025-06-02T08:00:00 "
            f"EndTime=2025-06-02T12:00:00 Nodes=n{node} CPU_IDs={2 * job}-{2 * job + 1} Mem=1000 "
            f"Licenses={'scratch' if job < 2 else '(null)'}"
            for job in range(10)
        )
    return [("\n".join(lines), "snapshot")]


def measure_steps(
    cluster: graphmatch.Cluster, server: psutil.Process, node_count: int, backup: Path
) -> None:
    def read_clocks() -> tuple[float, ...]:
        return time.perf_counter(), time.process_time(), sum(server.cpu_times()[:2])

    steps: dict[str, Callable[[], object]] = {
        "load": lambda: cluster.load("slurm.conf", text=build_slurm_conf(node_count)),
        "check, idle": cluster.check,
        "first sync": lambda: cluster.sync(
            build_snapshot(node_count, False), timezone="UTC", now=NOW
        ),
        "next sync": lambda: cluster.sync(
            build_snapshot(node_count, True), timezone="UTC", now=NOW
        ),
        "check": cluster.check,
        "export": lambda: cluster.export_backup(backup),
        "prune": lambda: cluster.prune(0),
        "load one more node": lambda: cluster.load(
            "slurm.conf", text=build_slurm_conf(node_count + 1)
        ),
        "import with replace": lambda: cluster.import_backup(backup, replace=True),
    }
    print(f"{'seconds':20}{'elapsed':>9}{'Python':>9}{'Neo4j':>9}")
    for name, step in steps.items():
        before = read_clocks()
        step()
        durations = (end - start for start, end in zip(before, read_clocks(), strict=True))
        print(f"{name:20}" + "".join(f"{seconds:9.1f}" for seconds in durations), flush=True)
    print(f"{len(cluster.jobs('allocated'))} jobs, {len(cluster.check())} violations")


def main() -> None:
    node_count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with use_temporary_home() as home, graphmatch.connect() as cluster:
        measure_steps(
            cluster, psutil.Process(Server().get_pid()), node_count, home / "backup.jsonl"
        )


if __name__ == "__main__":
    main()
