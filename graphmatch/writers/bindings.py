"""Each task's CPUs and GPUs on the node where it starts, as variables of its environment."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphmatch.formats.documents import describe_value
from graphmatch.formats.hostlists import compress_hostlist, compress_ids
from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Job, Task
from graphmatch.model.resources import Inventory, Resource, get_parent_path, is_within_path
from graphmatch.writers.cpu_lists import (
    count_threads,
    divide_cpus,
    has_assumed_cpus,
    list_core_cpus,
)
from graphmatch.writers.gpu_variables import build_gpu_variables
from graphmatch.writers.grants import (
    get_logical_id,
    get_owned_paths,
    list_logical_ids,
    map_paths_to_nodes,
)


class Binding(NamedTuple):
    """A task's cores and GPUs on the node where it starts."""

    rank: int
    node: Resource
    cores: list[Resource]
    gpus: list[Resource]
    slot: int


def list_bindings(inventory: Inventory, tasks: Sequence[Task]) -> list[Binding]:
    """Return the bindings of `tasks` by rank. Raise InputError if a task has no node."""
    by_path = {resource.path: resource for resource in inventory.resources}

    def select_on_node(paths: Iterable[str], node: str) -> list[Resource]:
        return sorted(
            (by_path[path] for path in paths if is_within_path(path, node)), key=get_logical_id
        )

    task_bindings = []
    for task in sorted(tasks):
        if not task.nodes:
            raise InputError(f"task {task.rank} has no node, so it cannot be launched.")
        node = task.nodes[0]
        cores, gpus = select_on_node(task.cores, node), select_on_node(task.gpus, node)
        task_bindings.append(Binding(task.rank, by_path[node], cores, gpus, task.slot))
    slots: dict[tuple[int, str], list[Binding]] = {}
    for binding in task_bindings:
        slots.setdefault((binding.slot, binding.node.path), []).append(binding)
    for slot_bindings in slots.values():
        _balance_cores(slot_bindings)
    return task_bindings


def _balance_cores(bindings: Sequence[Binding]) -> None:
    """Give the tasks of one slot on one node the cores of equally many threads, in place.

    Two tasks of three threads hold three cores of two threads, and both need the middle one.
    """
    cores = list({core.path: core for binding in bindings for core in binding.cores}.values())
    if not len(cores) % len(bindings):
        return
    threads = [core for core in cores for _ in range(count_threads(core, bindings[0].node))]
    if len(threads) > len(cores) and (share := len(threads) // len(bindings)):
        for index, binding in enumerate(bindings):
            task_threads = threads[index * share : (index + 1) * share]
            binding.cores[:] = {core.path: core for core in task_threads}.values()


def group_parts_by_node(inventory: Inventory) -> dict[str, list[Resource]]:
    """Map the path of each node to the node and its descendants."""
    nodes = map_paths_to_nodes(inventory)
    parts: dict[str, list[Resource]] = {}
    for resource in inventory.resources:
        if node := nodes.get(resource.path):
            parts.setdefault(node.path, []).append(resource)
    return parts


def format_bindings(job: Job, inventory: Inventory, tasks: Sequence[Task]) -> str:
    """Return one line of shell variable assignments for each task."""
    bindings_by_node: dict[str, list[Binding]] = {}
    for binding in list_bindings(inventory, tasks):
        bindings_by_node.setdefault(binding.node.path, []).append(binding)
    parts_by_node, job_gpus = group_parts_by_node(inventory), _JobGpus(job, inventory, tasks)
    lines: dict[int, str] = {}
    for node_path, bindings in bindings_by_node.items():
        node, parts = bindings[0].node, parts_by_node[node_path]
        node_gpus = sorted((part for part in parts if part.type == "gpu"), key=get_logical_id)
        for binding, cpus in zip(bindings, _list_task_cpus(bindings, parts), strict=True):
            gpus, percentage = job_gpus.select(binding, parts) if node_gpus else ([], None)
            variables = {"RANK": str(binding.rank), "HOST": node.name, "CPUS": compress_ids(cpus)}
            variables |= build_gpu_variables(gpus, node_gpus)
            if percentage:
                variables["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] = str(percentage)
            if any(has_assumed_cpus(core, node) for core in binding.cores):
                variables["CORES"] = compress_ids(list_logical_ids(binding.cores))
            assignments = (f"{name}={_quote_for_shell(text)}" for name, text in variables.items())
            lines[binding.rank] = " ".join(assignments)
    return "".join(f"{lines[rank]}\n" for rank in sorted(lines))


def list_binding_warnings(inventory: Inventory, tasks: Sequence[Task]) -> list[str]:
    """Return a warning if `format_bindings` has to assume the numbers of hardware threads."""
    names = dict.fromkeys(
        binding.node.name
        for binding in list_bindings(inventory, tasks)
        if any(has_assumed_cpus(core, binding.node) for core in binding.cores)
    )
    message = (
        f"the cluster does not give the CPU numbers of {compress_hostlist(names):.200}. CPUS "
        "assumes that every core's first thread comes first; check that with lscpu -e, or bind "
        "to the logical cores in CORES with hwloc-bind."
    )
    return [message] if names else []


def _list_task_cpus(bindings: Sequence[Binding], parts: Sequence[Resource]) -> list[list[int]]:
    """Return the CPU numbers of each of the `bindings` of the one node with `parts`."""
    core_count = sum(part.type == "core" for part in parts)
    cpus_by_core = {
        core.path: list_core_cpus(core, binding.node, core_count)
        for binding in bindings
        for core in binding.cores
    }
    return divide_cpus([[core.path for core in b.cores] for b in bindings], cpus_by_core)


class _JobGpus:
    """Finds the GPUs that a task may use besides its own: those that a job has for a whole node."""

    def __init__(self, job: Job, inventory: Inventory, tasks: Sequence[Task]) -> None:
        self._job = job
        self._debits = {hold.path: hold.amount for hold in job.holds if not hold.exclusive}
        self._held_paths = get_owned_paths(job, inventory).union(self._debits) - set(job.spares)
        self._bound_paths = {path for task in tasks for path in task.gpus}
        self._bound_paths.update(path for s in job.slots if s.tasks for path in s.resources)
        self._node_cache: dict[str, tuple[list[Resource], list[Resource]]] = {}

    def select(
        self, binding: Binding, parts: Sequence[Resource]
    ) -> tuple[list[Resource], int | None]:
        """Return the GPUs of `binding` among the `parts` of its node, and its MPS percentage.

        A task without GPUs of its own has the shares of GPUs, such as shards, in its slot or in no
        slot. If no task of the node has either, it has the GPUs that the job holds there.
        """
        if binding.gpus:
            return binding.gpus, None
        if binding.node.path not in self._node_cache:
            gpus = {part.path: part for part in parts if part.type == "gpu"}
            self._node_cache[binding.node.path] = (
                sorted(gpus.values(), key=get_logical_id),
                [p for p in parts if p.path in self._debits and get_parent_path(p.path) in gpus],
            )
        node_gpus, pools = self._node_cache[binding.node.path]
        slots = self._job.slots
        slot_paths = slots[binding.slot].resources if binding.slot < len(slots) else ()
        shares = [p for p in pools if p.path in slot_paths or p.path not in self._bound_paths]
        paths = {get_parent_path(pool.path) for pool in shares}
        if not pools and self._bound_paths.isdisjoint(gpu.path for gpu in node_gpus):
            paths = self._held_paths
        percentages = [
            max(1, int(100 * self._debits[pool.path] / pool.size))
            for pool in shares
            if pool.type == "mps" and pool.size
        ]
        return [gpu for gpu in node_gpus if gpu.path in paths], min(percentages, default=None)


def _quote_for_shell(text: str) -> str:
    if "".join(text.splitlines()) != text or "\0" in text:
        raise InputError(f"{describe_value(text)} does not fit on one line.")
    return shlex.quote(text)
