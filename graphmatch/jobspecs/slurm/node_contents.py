"""Build the RFC 14 resources inside one node: CPUs, memory and GRES, and the slots of tasks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphmatch.formats.slurm_values import MAX_COUNT, Gres
from graphmatch.jobspecs.slurm.demand import ComponentDemand, MemoryDemand
from graphmatch.jobspecs.slurm.features import quote_string
from graphmatch.jobspecs.slurm.site import Site
from graphmatch.jobspecs.slurm.size import count_gpus

type ResourceMapping = dict[str, Any]


def format_count(allowed: Sequence[int]) -> int | str:
    """Return the ascending counts `allowed` as a count of RFC 45."""
    if len(allowed) == 1:
        return allowed[0]
    if not isinstance(allowed, range):
        return ",".join(map(str, allowed))
    if allowed.step > 1:
        return f"{allowed[0]}-{allowed[-1]}:{allowed.step}"
    return f"{allowed[0]}+" if allowed[-1] == MAX_COUNT else f"{allowed[0]}-{allowed[-1]}"


def _make_slot(count: int | str, members: list[ResourceMapping], **keys: int) -> ResourceMapping:
    return {"type": "slot", "count": count, **keys, "with": members}


def _make_sockets(count: int | str, children: list[ResourceMapping]) -> ResourceMapping:
    return {
        "type": "socket",
        "count": count,
        "exclusive": False,
        "distinct": True,
        "with": children,
    }


@dataclass(frozen=True, slots=True)
class NodeContentBuilder:
    """Builds the children of the node request for `demand`.

    `tasks_per_socket` is the most tasks in a socket, or 0 for any number.
    """

    demand: ComponentDemand
    site: Site
    tasks_per_socket: int = 0

    def build_task(self) -> list[ResourceMapping]:
        """Return the resources of one task."""
        gres = self.demand.size.gres_per_task
        return [*self._iter_cpus(self.demand.cpus_per_task), *self._iter_gres(gres)]

    def build_divided_tasks(self, counts_per_node: range) -> list[ResourceMapping]:
        """Return the children for tasks whose count in a node is any of `counts_per_node`."""
        total = self.demand.size.tasks
        tasks = _make_slot(format_count(counts_per_node), self.build_task(), total=total)
        return [tasks, *self._iter_job_gpus(), *self._iter_per_node_resources()]

    def build_divided_sockets(
        self, counts_per_node: range, total: int, task_count: int
    ) -> list[ResourceMapping]:
        """Return the children for `total` sockets of `task_count` tasks, divided among nodes."""
        gres = self._iter_gres(self.demand.size.gres_per_task, task_count)
        members = [*self._iter_sockets(1, task_count), *gres]
        sockets = _make_slot(format_count(counts_per_node), members, total=total)
        return [sockets, *self._iter_job_gpus(), *self._iter_per_node_resources()]

    def build_fixed_tasks(self, task_count: int) -> list[ResourceMapping]:
        """Return the children for `task_count` tasks in each node."""
        demand = self.demand
        cpu_task_count = 1 if demand.overcommit else task_count
        extra_cpus = max(0, demand.min_cpus_per_node - cpu_task_count * demand.cpus_per_task)
        if 0 < self.tasks_per_socket < cpu_task_count:
            socket_count, remainder = divmod(cpu_task_count, self.tasks_per_socket)
            cpus = list(self._iter_sockets(socket_count, self.tasks_per_socket))
            cpus += self._iter_sockets(1, remainder) if remainder else ()
            cpus += self._iter_cpus(extra_cpus) if extra_cpus else ()
        else:
            cpus = self._build_task_cpus(cpu_task_count, extra_cpus)
        return [
            *cpus,
            *self._iter_gres(demand.size.gres_per_task, task_count),
            *self._iter_job_gpus(),
            *self._iter_per_node_resources(),
        ]

    def build_cpus_by_gpu(self, min_gpus_per_node: int) -> list[ResourceMapping]:
        """Return the children for a node whose CPUs are those of its share of the job's GPUs."""
        gpus = self._iter_job_gpus(min_gpus_per_node, self.demand.cpus_per_gpu)
        return [*gpus, *self._iter_per_node_resources()]

    def _iter_sockets(self, socket_count: int, task_count: int) -> Iterator[ResourceMapping]:
        """Yield sockets with the CPUs of `task_count` tasks each, and beside them their memory."""
        demand = self.demand
        without_memory = replace(self, demand=replace(demand, memory=MemoryDemand()))
        yield _make_sockets(socket_count, without_memory._build_task_cpus(task_count))
        cpu_count = socket_count * task_count * demand.cpus_per_task
        yield from self._iter_memory(demand.memory.per_cpu * cpu_count)

    def _build_task_cpus(self, task_count: int, extra_cpus: int = 0) -> list[ResourceMapping]:
        cpus_per_task = self.demand.cpus_per_task
        if not self._has_distinct_cores:
            return list(self._iter_cpus(task_count * cpus_per_task + extra_cpus))
        slot_count = task_count + -(-extra_cpus // cpus_per_task)
        members = list(self._iter_cpus(cpus_per_task))
        return members if slot_count == 1 else [_make_slot(slot_count, members)]

    @property
    def _has_distinct_cores(self) -> bool:
        """Whether tasks would share cores unless they are kept apart."""
        return self.demand.geometry.tasks_per_core == 1 and self.site.max_threads > 1

    def _iter_cpus(self, cpu_count: int, *, for_task: bool = True) -> Iterator[ResourceMapping]:
        """Yield the requests for `cpu_count` threads and for their memory."""
        demand, site = self.demand, self.site
        core: ResourceMapping = {"type": "core", "count": cpu_count}
        if site.max_threads > 1:
            core["unit"] = "thread"
            geometry = demand.geometry
            thread_limit = geometry.threads_per_core or site.max_threads
            if self._has_distinct_cores and for_task:
                core["distinct"] = True
            elif geometry.tasks_per_core > 1:
                thread_limit = min(thread_limit, geometry.tasks_per_core * demand.cpus_per_task)
            if thread_limit < site.max_threads:
                core["threads-per-core"] = thread_limit
        if site.has_type("core") or demand.size.cpus_per_task:
            yield core
        per_cpu = demand.memory.per_cpu
        if "unit" in core and site.memory_unit and not demand.partition.memory_by_used_cpus:
            yield from (memory | {"per": "thread"} for memory in self._iter_memory(per_cpu))
        else:
            yield from self._iter_memory(per_cpu * cpu_count)

    def _iter_job_gpus(self, minimum: int = 1, cpus_per_gpu: int = 0) -> Iterator[ResourceMapping]:
        """Yield the requests for a node's share, at least `minimum`, of each GPU total."""
        for gres in self.demand.size.gres_per_job:
            gpu, *others = self._iter_gres([gres._replace(amount=1)])
            others += self._iter_cpus(cpus_per_gpu, for_task=False) if cpus_per_gpu else ()
            count = f"{minimum}+"
            if others:
                yield _make_slot(count, [gpu, *others], total=gres.amount)
            else:
                yield gpu | {"count": count, "total": gres.amount}

    def _iter_per_node_resources(self) -> Iterator[ResourceMapping]:
        demand, site = self.demand, self.site
        gres = demand.size.gres_per_node
        if demand.size.gpus_per_socket and site.has_gpus_in_sockets:
            gpus = list(self._iter_gres(demand.size.gpus_per_socket, with_memory=False))
            yield _make_sockets(demand.geometry.sockets, gpus) | {"distinct": False}
            yield from self._iter_memory(demand.memory.per_gpu * count_gpus(gres))
            gres = [item for item in gres if item.kind != "gpu"]
        yield from self._iter_gres(gres)
        yield from self._iter_memory(demand.memory.per_node)
        is_tracked = site.has_type("memory") and not demand.partition.untracked_memory
        if demand.memory.takes_all and is_tracked and not demand.exclusive:
            yield {"type": "memory", "count": "all"}

    def _iter_gres(
        self, entries: Iterable[Gres], factor: int = 1, *, with_memory: bool = True
    ) -> Iterator[ResourceMapping]:
        """Yield the requests for `factor` times each consumable GRES, and for the GPUs' memory."""
        for gres in entries:
            if self.site.is_consumable(gres.kind):
                resource: ResourceMapping = {"type": gres.kind, "count": gres.amount * factor}
                resource |= {"where": f"model = {quote_string(gres.model)}"} if gres.model else {}
                yield resource | ({"split": False} if gres.kind in ("shard", "mps") else {})
            if gres.kind == "gpu" and with_memory:
                yield from self._iter_memory(self.demand.memory.per_gpu * gres.amount * factor)

    def _iter_memory(self, mebibytes: int) -> Iterator[ResourceMapping]:
        if not mebibytes or self.demand.partition.untracked_memory:
            return
        if self.site.memory_unit:
            yield {"type": "memory", "count": mebibytes, "unit": "MiB"}
        else:  # Flux omits the unit, which is approximately 1 GiB
            yield {"type": "memory", "count": -(-mebibytes // 1024)}
