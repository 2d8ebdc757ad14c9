"""Conversion of Slurm's jobs to holds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from graphmatch.formats.hostlists import compress_hostlist
from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Hold
from graphmatch.model.units import round_amount
from graphmatch.readers.slurm.allocations import (
    NodeParts,
    PoolDemand,
    count_core_threads,
    map_allocation,
)
from graphmatch.readers.slurm.index import IndexedNode, SiteIndex
from graphmatch.readers.slurm.job_entries import SlurmJob
from graphmatch.readers.slurm.scontrol_records import parse_hostlist
from graphmatch.readers.slurm.snapshot import SkippedJob, SlurmSnapshot

type _Placement = list[tuple[IndexedNode, NodeParts]]


class PlacedJob(NamedTuple):
    """A job with its holds, and the cores and GPUs that it had besides, as `Job` counts them."""

    job: SlurmJob
    holds: list[Hold]
    unplaced_cores: int = 0
    unplaced_gpus: int = 0


class RunningJobs(NamedTuple):
    jobs: list[PlacedJob]  # oldest first
    completed: list[SlurmJob]  # the completing jobs that hold nothing any more
    skipped: list[SkippedJob]


class HoldBuilder:
    """Maps the jobs of `snapshot` to `site`. `list_warnings` then says what did not fit."""

    def __init__(self, site: SiteIndex, snapshot: SlurmSnapshot) -> None:
        self._site = site
        self._hardware = {node.name: node.hardware for node in snapshot.nodes or ()}
        self._parts_cache: dict[object, NodeParts] = {}
        self._missing_resources: set[str] = set()
        self._missing_nodes: set[str] = set()
        self._overdrawn_paths: set[str] = set()

    def place_running_jobs(self, jobs: Iterable[SlurmJob]) -> RunningJobs:
        """Return holds for `jobs` that never conflict with each other.

        A core that Slurm has oversubscribed is shared by its jobs, and a debit is reduced to what
        its pool has left.
        """
        result = RunningJobs([], [], [])
        placements: list[tuple[SlurmJob, _Placement]] = []
        job_counts: Counter[str] = Counter()
        for job in sorted(jobs, key=lambda job: (job.state == "COMPLETING", job.start)):
            try:
                placement = self._map_running_job(job)
            except InputError as error:
                result.skipped.append(SkippedJob(job.id, error.message))
                continue
            paths = {n.resource.path + d.path for n, parts in placement for d in parts.devices}
            # Slurm may give the cores of a completing job to the next one.
            if job.state == "COMPLETING" and (not placement or any(map(job_counts.get, paths))):
                result.completed.append(job)
            else:
                job_counts.update(paths)
                placements.append((job, placement))
        shared_paths = {path for path, job_count in job_counts.items() if job_count > 1}
        debits: dict[str, float] = {}
        for job, placement in placements:
            holds = self._build_holds(job, placement, shared_paths, debits)
            unplaced = self._count_unplaced(job, placement) if job.state == "COMPLETING" else (0, 0)
            result.jobs.append(PlacedJob(job, holds, *unplaced))
        result.jobs.sort(key=lambda placed: placed.job.start)
        return result

    def place_finished_job(self, job: SlurmJob) -> PlacedJob:
        """Return what `job` held. Where only its nodes are known, it shares or owns those."""
        try:
            placement = self._map_allocations(job, None)
        except InputError:
            placement = []
        if placement:
            holds = self._build_holds(job, placement, set(), {})
            return PlacedJob(job, holds, *self._count_unplaced(job, placement))
        try:
            names = dict.fromkeys(parse_hostlist(job.node_list))
        except InputError:  # sacct cuts a list that is longer than the width of its column
            names = {}
        nodes = [self._site.nodes[name] for name in names if name in self._site.nodes]
        self._missing_nodes.update(name for name in names if name not in self._site.nodes)
        core_count = self._count_cores(job, nodes)
        is_whole = (
            len(nodes) == len(names)
            and core_count == sum(len(node.layout.get_parts("core")) for node in nodes)
            and job.gpu_count == sum(len(node.layout.get_parts("gpu")) for node in nodes)
        )
        holds = [Hold(node.resource.path, "node", exclusive=is_whole) for node in nodes]
        holds += self._iter_license_holds(job, {})
        return PlacedJob(job, holds, *((0, 0) if is_whole else (core_count, job.gpu_count)))

    def list_warnings(self) -> list[str]:
        warnings = [
            f"the cluster lacks {description}, so jobs are adopted without it."
            for description in sorted(self._missing_resources)
        ]
        if hosts := compress_hostlist(sorted(self._missing_nodes)):
            warnings.append(f"past jobs ran on nodes that the cluster lacks: {hosts}.")
        if paths := sorted(self._overdrawn_paths):
            others = f" and {len(paths) - 1:,} other pools" * (len(paths) > 1)
            warnings.append(
                f"Slurm has allocated more of {paths[0]}{others} than there is, "
                "so the newest jobs hold less than they asked for."
            )
        return warnings

    def _map_running_job(self, job: SlurmJob) -> _Placement:
        """Return the placement of `job`. Raise `InputError` with the reason to skip it."""
        if job.state == "COMPLETING":  # the details still list the nodes that it has left
            return self._map_allocations(job, set(parse_hostlist(job.node_list)))
        if placement := self._map_allocations(job, None):
            return placement
        raise InputError("scontrol shows nothing that it holds")

    def _map_allocations(self, job: SlurmJob, node_names: set[str] | None) -> _Placement:
        """Return the parts of `job` on each of its nodes, or of those among `node_names`."""
        placement = []
        for allocation in job.allocations:
            node_parts: dict[object, NodeParts] = {}
            for name in allocation.nodes:
                if node_names is not None and name not in node_names:
                    continue
                if (node := self._site.nodes.get(name)) is None:
                    raise InputError(f"its node {name} is not in the cluster")
                hardware = self._hardware.get(name)
                key = (
                    node.layout,
                    id(hardware),
                    repr(node.resource.properties.get("threads_per_core")),
                )
                if key not in node_parts:
                    cache_key = key, allocation[1:]
                    if cache_key not in self._parts_cache:
                        self._parts_cache[cache_key] = map_allocation(allocation, node, hardware)
                    node_parts[key] = self._parts_cache[cache_key]
                placement.append((node, node_parts[key]))
        return placement

    def _build_holds(
        self, job: SlurmJob, placement: _Placement, shared_paths: set[str], debits: dict[str, float]
    ) -> list[Hold]:
        holds: list[Hold] = []
        for node, (devices, demands) in placement:
            node_path = node.resource.path
            if self._is_whole_node(node, [device.path for device in devices], shared_paths):
                holds.append(Hold(node_path, "node"))
                continue
            for device in devices:
                path = node_path + device.path
                holds.append(Hold(path, device.type, 1, path not in shared_paths))
            for demand in demands:
                if demand.kind not in node.resource.properties:  # as a no_consume GRES is
                    holds += self._debit_pools(node_path, demand, debits)
        return _merge_holds([*holds, *self._iter_license_holds(job, debits)])

    def _is_whole_node(
        self, node: IndexedNode, suffixes: Sequence[str], shared_paths: set[str]
    ) -> bool:
        """Return whether a job alone has every core and GPU of `node` that is up.

        No other job can then start on the node, so one hold on the node is equivalent.
        """
        cores, gpus = node.layout.get_parts("core"), node.layout.get_parts("gpu")
        if len(suffixes) * 2 < len(cores) + len(gpus):  # fast path for small jobs
            return False
        path, held = node.resource.path, set(suffixes)
        if shared_paths and any(path + suffix in shared_paths for suffix in suffixes):
            return False
        return all(
            part.path in held or self._site.get_status(path + part.path) != "up"
            for part in (*cores, *gpus)
        )

    def _iter_license_holds(self, job: SlurmJob, debits: dict[str, float]) -> Iterator[Hold]:
        for name, seat_count in job.licenses.items():
            if pool := self._site.licenses.get(name):
                yield from self._debit_pools("", PoolDemand([pool], seat_count, "license"), debits)
            elif seat_count:
                self._missing_resources.add(f"the licence {name}")

    def _debit_pools(
        self, parent_path: str, demand: PoolDemand, debits: dict[str, float]
    ) -> Iterator[Hold]:
        """Yield the holds of `demand`, up to what its pools have left, and add to `debits`."""
        amount, path = demand.amount, ""
        for pool in demand.pools:
            path = parent_path + pool.path
            size = 1 if pool.size is None else pool.size
            pool_amount = round_amount(min(amount, size - debits.get(path, 0)))
            if pool_amount > 0:
                debits[path] = debits.get(path, 0) + pool_amount
                amount = round_amount(amount - pool_amount)
                yield Hold(path, pool.type, pool_amount, exclusive=False)
        if not demand.pools:
            is_memory = demand.kind == "memory"
            self._missing_resources.add(
                "memory" if is_memory else f"the GRES {demand.kind} on some nodes"
            )
        elif amount > 0:
            self._overdrawn_paths.add(path)

    def _count_unplaced(self, job: SlurmJob, placement: _Placement) -> tuple[int, int]:
        """Return the cores and GPUs of `job` that are not in `placement`.

        scontrol stops showing which GPUs a job has when it ends.
        """
        types = Counter(device.type for _, parts in placement for device in parts.devices)
        is_complete = len(placement) == sum(len(a.nodes) for a in job.allocations)
        core_count = 0 if is_complete else self._count_cores(job, [node for node, _ in placement])
        return max(0, core_count - types["core"]), max(0, job.gpu_count - types["gpu"])

    def _count_cores(self, job: SlurmJob, nodes: Sequence[IndexedNode]) -> int:
        """Return the CPUs of `job` in cores, at the average threads per core of `nodes`."""
        core_count = cpu_count = 0
        for node in nodes:
            if cores := node.layout.get_parts("core"):
                # On a site from Slurm, a core lacks `threads` exactly if a CPU is a whole core.
                is_cpu_core = (
                    "threads_per_core" in node.resource.properties
                    and "threads" not in cores[0].properties
                )
                try:
                    threads = 1 if is_cpu_core else count_core_threads(node, None)
                except InputError:
                    threads = 1
                core_count += len(cores)
                cpu_count += len(cores) * threads
        return -(-job.cpu_count * core_count // cpu_count) if cpu_count else job.cpu_count


def _merge_holds(holds: list[Hold]) -> list[Hold]:
    """Return one of `holds` per path, summing the debits of a pool."""
    holds_by_path = {hold.path: hold for hold in holds}
    if len(holds_by_path) == len(holds):
        return holds
    amounts: dict[str, float] = defaultdict(int)
    for hold in holds:
        amounts[hold.path] += hold.amount
    return [
        hold if hold.type in ("node", "core", "gpu") else hold._replace(amount=amounts[path])
        for path, hold in holds_by_path.items()
    ]
