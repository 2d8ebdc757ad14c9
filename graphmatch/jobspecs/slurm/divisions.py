"""Decide how a job component's tasks and CPUs may be divided among its nodes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from graphmatch.formats.slurm_values import MAX_COUNT
from graphmatch.jobspecs.slurm.demand import ComponentDemand
from graphmatch.jobspecs.slurm.node_contents import NodeContentBuilder, ResourceMapping
from graphmatch.jobspecs.slurm.site import Site
from graphmatch.jobspecs.slurm.size import count_gpus, restrict_counts


class Division(NamedTuple):
    """The allowed node counts, each node's children, and the RFC 14 task count of a node's slot."""

    node_counts: Sequence[int]
    children: list[ResourceMapping]
    task_count: dict[str, Any]
    has_totals: bool  # the children have a total, which may need more than the fewest nodes


def list_divisions(demand: ComponentDemand, site: Site) -> list[Division]:
    """Return the ways to divide `demand`, those for fewer nodes first."""
    size = demand.size
    if len(size.node_counts) == 1 == size.node_counts[0] and not size.gpus_per_socket:
        _move_job_gpus_to_node(demand)
    tasks_per_socket = get_tasks_per_socket(demand) if site.has_type("socket") else 0
    divisions = list(_iter_divisions(NodeContentBuilder(demand, site, tasks_per_socket)))
    if demand.geometry.is_memory_bound and site.has_hardware_properties and not tasks_per_socket:
        # Slurm uses one core in each socket where it can, but takes no further node for that.
        preferred = next(_iter_divisions(NodeContentBuilder(demand, site, 1)))
        node_counts = (
            size.node_counts if size.node_counts[-1] < size.tasks else size.node_counts[:1]
        )
        if size.tasks > 1 or size.tasks_per_node > 1:
            divisions.insert(0, preferred._replace(node_counts=node_counts))
    return divisions


def get_tasks_per_socket(demand: ComponentDemand) -> int:
    """Return the most tasks in one socket, or 0 if no socket has CPUs for more."""
    partition, cpus_per_task = demand.partition, demand.cpus_per_task
    limits = (demand.geometry.tasks_per_socket, partition.max_cpus_per_socket // cpus_per_task)
    limit = min(filter(None, limits), default=0)
    return 0 if 0 < partition.max_socket_cpus <= limit * cpus_per_task else limit


def _move_job_gpus_to_node(demand: ComponentDemand) -> None:
    """Make the GPUs of a one-node job those of its node, so that they need no total."""
    size = demand.size
    demand.require_gpu_cpus(count_gpus(size.gres_per_job))
    size.gres_per_node, size.gres_per_job = size.gres_per_node + size.gres_per_job, []


def _iter_divisions(builder: NodeContentBuilder) -> Iterator[Division]:
    demand = builder.demand
    size, node_counts = demand.size, demand.size.node_counts
    if division := _divide_by_gpus(builder):
        yield division
        # With more nodes than that, some node's tasks need more CPUs than its GPUs have.
        node_counts = restrict_counts(node_counts, division.node_counts[-1] + 1)
        if node_counts:
            task_count = size.tasks_per_node or -(-size.tasks // node_counts[0]) or 1
            yield _divide_evenly(builder, node_counts, task_count)
    elif size.tasks_per_node or not size.tasks:
        yield _divide_evenly(builder, node_counts, size.tasks_per_node or 1)
    elif demand.overcommit or not builder.site.has_type("core"):
        yield _divide_evenly(builder, node_counts, -(-size.tasks // node_counts[0]))
    else:
        yield from _iter_uneven_divisions(builder)


def _iter_uneven_divisions(builder: NodeContentBuilder) -> Iterator[Division]:
    """Yield the divisions of a task total that no option divides among the nodes.

    While there are tasks for the minimum CPUs of each node, the tasks may be divided in any way.
    More nodes than that each have their minimum.
    """
    demand = builder.demand
    size, cpus_per_task = demand.size, demand.cpus_per_task
    min_tasks = max(1, -(-demand.min_cpus_per_node // cpus_per_task))
    max_tasks = demand.partition.max_cpus_per_node // cpus_per_task or MAX_COUNT
    max_filled_nodes = size.tasks // min_tasks if min_tasks <= max_tasks else 0
    node_counts = size.node_counts
    is_fixed = node_counts[-1] == 1 or node_counts[0] * min_tasks >= size.tasks
    if builder.tasks_per_socket and not is_fixed and node_counts[0] <= max_filled_nodes:
        yield _divide_by_sockets(builder, range(min_tasks, max_tasks + 1))
        return
    if not is_fixed:
        if filled_counts := restrict_counts(node_counts, maximum=max_filled_nodes):
            children = builder.build_divided_tasks(range(min_tasks, max_tasks + 1))
            task_count = {"per_resource": {"type": "slot", "count": 1}}
            yield Division(filled_counts, children, task_count, has_totals=True)
        node_counts = restrict_counts(node_counts, max_filled_nodes + 1)
    if node_counts:
        yield _divide_evenly(builder, node_counts, -(-size.tasks // node_counts[0]))


def _divide_by_sockets(builder: NodeContentBuilder, tasks_per_node: range) -> Division:
    """Return the division into the fewest sockets, each with the CPUs of equally many tasks."""
    size = builder.demand.size
    socket_limit = min(builder.tasks_per_socket, tasks_per_node[-1])
    socket_count = max(-(-size.tasks // socket_limit), size.node_counts[0])
    task_count = -(-size.tasks // socket_count)
    min_sockets = min(-(-tasks_per_node[0] // task_count), socket_count // size.node_counts[0])
    max_sockets = max(min_sockets, min(socket_count, tasks_per_node[-1] // task_count))
    children = builder.build_divided_sockets(
        range(min_sockets, max_sockets + 1), socket_count, task_count
    )
    is_exact = socket_count * task_count == size.tasks
    tasks = {"per_resource": {"type": "slot", "count": task_count}}
    node_counts = restrict_counts(size.node_counts, maximum=socket_count)
    return Division(
        node_counts, children, tasks if is_exact else {"total": size.tasks}, has_totals=True
    )


def _divide_evenly(
    builder: NodeContentBuilder, node_counts: Sequence[int], tasks_per_node: int
) -> Division:
    """Return the division in which every node has the resources of `tasks_per_node` tasks."""
    size = builder.demand.size
    is_exact = not size.tasks or list(node_counts[:2]) == [size.tasks / tasks_per_node]
    task_count = {"per_slot": tasks_per_node} if is_exact else {"total": size.tasks}
    children = builder.build_fixed_tasks(tasks_per_node)
    return Division(node_counts, children, task_count, bool(size.gres_per_job))


def _divide_by_gpus(builder: NodeContentBuilder) -> Division | None:
    """Return the division that gives CPUs to each GPU, or None if the tasks need more than that."""
    demand = builder.demand
    size, cpus_per_gpu = demand.size, demand.cpus_per_gpu
    gpu_count = count_gpus(size.gres_per_job)
    if not cpus_per_gpu or not gpu_count or size.gres_per_task:
        return None
    node_cpus = max(demand.min_cpus_per_node, (size.tasks_per_node or 1) * demand.cpus_per_task)
    min_gpus = -(-node_cpus // cpus_per_gpu)
    node_counts = restrict_counts(size.node_counts, maximum=gpu_count // min_gpus)
    if not node_counts or size.tasks * demand.cpus_per_task > gpu_count * cpus_per_gpu:
        return None
    task_count = {"total": size.tasks} if size.tasks else {"per_slot": size.tasks_per_node or 1}
    return Division(node_counts, builder.build_cpus_by_gpu(min_gpus), task_count, has_totals=True)
