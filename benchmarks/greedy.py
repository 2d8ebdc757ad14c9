"""Measures the client's CPU time for ordinary requests, which the greedy pass grants.

python -m benchmarks.greedy
"""

import time

import graphmatch
from benchmarks.timing import use_temporary_home

_SLURM_CONF = """SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
GresTypes=gpu
NodeName=n[001-512] Sockets=2 CoresPerSocket=16 ThreadsPerCore={} RealMemory=256000 Gres=gpu:4
PartitionName=p Nodes=ALL Default=YES
"""
_REQUESTS = (
    "-n1",
    "-n400",
    "-n100 -c4",
    "-N16 -n256",
    "-N16 --exclusive",
    "slot/core",
    "slot=400/core",
    "slot=60/[core=8;gpu]",
    "slot=60/[core=32;memory=1000]",
    "node=4{-x}/slot=2/[core=4;gpu;memory=32]",
)
_REPEAT_COUNT = 15


def measure_request(cluster: graphmatch.Cluster, request: str) -> float:
    """Return the shortest CPU time of a dry run of `request`, in milliseconds."""
    times = []
    for _ in range(_REPEAT_COUNT):
        start = time.process_time()
        cluster.allocate(request, dry_run=True)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main() -> None:
    with use_temporary_home() as home, graphmatch.connect() as cluster:
        for threads in (1, 2):
            path = home / "slurm.conf"
            path.write_text(_SLURM_CONF.format(threads))
            cluster.reset()
            cluster.load(path)
            for request in _REQUESTS:
                print(f"{threads} threads  {measure_request(cluster, request):7.2f} ms  {request}")


if __name__ == "__main__":
    main()
