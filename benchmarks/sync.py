"""The time of a first and of later syncs of a large Slurm site, on a server of its own.

python -m benchmarks.sync [NODES]

The site runs two jobs on each node, and has one pending job for every two nodes. "Longest write" is
the longest that one transaction held the ledger's lock.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import psutil

import graphmatch
from benchmarks.timing import print_table, time_call, use_temporary_home
from graphmatch.embedded import Server
from graphmatch.operations.transactions import TransactionManager

NOW = 1748856600  # 2025-06-02T09:30 in UTC
TURNOVER = 50  # one job in this many ends between two syncs

_NODE = """NodeName=n{node} Arch=x86_64 CoresPerSocket=16
   CPUAlloc=16 CPUEfctv=64 CPUTot=64 CPULoad=8.01
   AvailableFeatures=ib
   ActiveFeatures=ib
   Gres=(null)
   NodeAddr=n{node} NodeHostName=n{node} Version=22.05.8
   OS=Linux 6.1.0 #1 SMP
   RealMemory=256000 AllocMem=16000 FreeMem=200000 Sockets=2 Boards=1
   State={state} ThreadsPerCore=2 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A
   Partitions=all
   BootTime=2025-05-01T00:00:00 SlurmdStartTime=2025-05-01T00:01:00
   CfgTRES=cpu=64,mem=250G,billing=64
   AllocTRES=cpu=16,mem=16000M

"""
_JOB = """JobId={id} JobName=run{id}
   UserId=user{user}(1000) GroupId=lab(100) MCS_label=N/A
   Priority=1000 Nice=0 Account=account{user} QOS=normal
   JobState={state} Reason={reason} Dependency=(null)
   Requeue=1 Restarts=0 BatchFlag=1 Reboot=0 ExitCode=0:0
   RunTime=01:30:00 TimeLimit=04:00:00 TimeMin=N/A
   SubmitTime=2025-06-02T07:00:00 EligibleTime=2025-06-02T07:00:00
   StartTime={start} EndTime={end} Deadline=N/A
   SuspendTime=None SecsPreSuspend=0 LastSchedEval=2025-06-02T08:00:00 Scheduler=Main
   Partition=all AllocNode:Sid=head:4000
   ReqNodeList=(null) ExcNodeList=(null)
   NodeList={nodes}
   NumNodes=1 NumCPUs=8 NumTasks=8 CPUs/Task=1 ReqB:S:C:T=0:0:*:*
   TRES=cpu=8,mem=8000M,node=1,billing=8
   Socks/Node=* NtasksPerN:B:S:C=0:0:*:* CoreSpec=*{details}
   MinCPUsNode=1 MinMemoryCPU=1000M MinTmpDiskNode=0
   Features=(null) DelayBoot=00:00:00
   OverSubscribe=OK Contiguous=0 Licenses={licenses} Network=(null)
   Command=/home/user{user}/run.sh
   WorkDir=/home/user{user}
   StdErr=/home/user{user}/slurm-{id}.out
   StdIn=/dev/null
   StdOut=/home/user{user}/slurm-{id}.out

"""


def build_slurm_conf(node_count: int) -> str:
    return (
        "Licenses=scratch:1000000\n"
        f"NodeName=n[1-{node_count}] Sockets=2 CoresPerSocket=16 ThreadsPerCore=2 "
        "RealMemory=256000 Features=ib\n"
        "PartitionName=all Nodes=ALL Default=YES\n"
    )


def format_job(job_id: int, state: str, slot: int, start: str, end: str) -> str:
    node, first_cpu = f"n{slot // 2 + 1}", slot % 2 * 8
    details = f"\n     Nodes={node} CPU_IDs={first_cpu}-{first_cpu + 7} Mem=8000 GRES="
    is_pending = state == "PENDING"
    return _JOB.format(
        id=job_id,
        user=job_id % 100,
        state=state,
        reason="Priority" if is_pending else "None",
        start="Unknown" if is_pending else f"2025-06-02T{start}:00",
        end="Unknown" if is_pending else f"2025-06-02T{end}:00",
        nodes="" if is_pending else node,
        details="" if is_pending else details,
        licenses="scratch" if slot % 2 else "(null)",
    )


def build_snapshot(node_count: int, is_later: bool) -> list[tuple[str, str]]:
    """Return scontrol's output. In the later one, pending jobs have replaced some running ones."""
    slot_count = 2 * node_count
    pending_ids = iter(range(slot_count + 1, slot_count + 1 + node_count // 2))
    jobs = []
    for slot in range(slot_count):
        if is_later and not slot % TURNOVER:
            jobs.append(format_job(slot + 1, "COMPLETED", slot, "08:00", "09:29"))
            jobs.append(format_job(next(pending_ids), "RUNNING", slot, "09:29", "13:29"))
        else:
            jobs.append(format_job(slot + 1, "RUNNING", slot, "08:00", "12:00"))
    jobs += (format_job(job_id, "PENDING", 0, "", "") for job_id in pending_ids)
    nodes = (
        _NODE.format(node=node, state="MIXED+DRAIN" if is_later and node == 1 else "MIXED")
        for node in range(1, node_count + 1)
    )
    return [("".join(nodes), "nodes.txt"), ("".join(jobs), "jobs.txt")]


def build_accounting(node_count: int) -> list[tuple[str, str]]:
    lines = (
        f"{10**7 + index}|user{index % 100}|account{index % 100}|COMPLETED|2025-06-01T08:00:00|"
        f"2025-06-01T09:00:00|n{index // 2 + 1}|cpu=8,mem=8000M,node=1\n"
        for index in range(2 * node_count)
    )
    return [("JobID|User|Account|State|Start|End|NodeList|AllocTRES\n" + "".join(lines), "sacct")]


def measure_syncs(cluster: graphmatch.Cluster, node_count: int) -> Iterator[tuple[object, ...]]:
    server = psutil.Process(Server().get_pid())
    write_times: list[float] = []
    run_write: Callable[..., Any] = TransactionManager.run_write_transaction

    def time_write(
        manager: Any, work: Callable[[Any], Any], *arguments: Any, **options: Any
    ) -> Any:
        start_times = []

        def run_locked(uow: Any) -> Any:
            start_times.append(time.perf_counter())
            return work(uow)

        result = run_write(manager, run_locked, *arguments, **options)
        write_times.append(time.perf_counter() - start_times[0])
        return result

    cluster.load("slurm.conf", text=build_slurm_conf(node_count))
    first, later = build_snapshot(node_count, False), build_snapshot(node_count, True)
    for name, files in (
        ("first", first),
        ("nothing changed", first),
        (f"1 job in {TURNOVER} replaced", later),
        (f"{2 * node_count:,} past jobs from sacct", build_accounting(node_count)),
    ):
        write_times.clear()
        python_time, server_time = time.process_time(), sum(server.cpu_times()[:2])
        with patch.object(TransactionManager, "run_write_transaction", time_write):
            elapsed = time_call(partial(cluster.sync, files, timezone="UTC", now=NOW))
        cpu_times = time.process_time() - python_time, sum(server.cpu_times()[:2]) - server_time
        yield name, elapsed, *cpu_times, len(write_times), max(write_times, default=0.0)


def main() -> None:
    node_count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with use_temporary_home(), graphmatch.connect() as cluster:
        print_table(
            f"Seconds for a sync of {node_count:,} nodes with {2 * node_count:,} running jobs",
            ("sync", "elapsed", "Python CPU", "Neo4j CPU", "writes", "longest write"),
            measure_syncs(cluster, node_count),
        )


if __name__ == "__main__":
    main()
