"""Apply a partition's limits on nodes, CPUs and memory to the demand of a job component."""

from collections.abc import Iterable

from graphmatch.formats.documents import describe_value
from graphmatch.formats.slurm_values import MAX_COUNT
from graphmatch.jobspecs.slurm.arguments import SlurmArguments
from graphmatch.jobspecs.slurm.demand import ComponentDemand
from graphmatch.jobspecs.slurm.options import MEMORY_OPTIONS
from graphmatch.jobspecs.slurm.site import Partition
from graphmatch.jobspecs.slurm.size import restrict_counts
from graphmatch.model.errors import InputError

_NODE_COUNT_OPTIONS = ("nodes", "nodelist", "ntasks", "gpus", "partition")
_CPU_OPTIONS = ("cpus-per-task", "mincpus", "ntasks-per-node", "ntasks", "partition")


class PartitionLimitError(InputError):
    """A component exceeds a limit of one partition, and may fit another that it lists."""


def make_limit_error(
    arguments: SlurmArguments, names: Iterable[str], partition: Partition, predicate: str
) -> PartitionLimitError:
    """Return the error "the partition P `predicate`" at the first present option of `names`."""
    message = f"the partition {describe_value(partition.name)} {predicate}."
    error = arguments.make_error(names, message)
    return PartitionLimitError(error.message, error.position)


def apply_partition_limits(demand: ComponentDemand, arguments: SlurmArguments) -> None:
    """Narrow the node counts of `demand` and raise its CPUs, or raise PartitionLimitError."""
    partition = demand.partition
    if partition.requires_reservation and "reservation" not in arguments:
        raise make_limit_error(arguments, ["partition"], partition, "needs --reservation")
    _limit_node_counts(demand, arguments)
    _limit_memory(demand, arguments)
    cpu_count = _get_peak_cpus_per_node(demand)
    if 0 < partition.max_cpus_per_node < cpu_count:
        predicate = f"allows {partition.max_cpus_per_node} CPUs a node, not {cpu_count}"
        raise make_limit_error(arguments, _CPU_OPTIONS, partition, predicate)


def _limit_node_counts(demand: ComponentDemand, arguments: SlurmArguments) -> None:
    partition, size = demand.partition, demand.size
    requested = size.node_counts
    if (
        size.tasks
        and "nodes" not in arguments
        and requested[-1] == size.tasks < partition.min_nodes
    ):
        size.tasks = partition.min_nodes  # Slurm allocates a CPU on each of the nodes
        requested = [partition.min_nodes]
    max_nodes = partition.max_nodes or MAX_COUNT
    size.node_counts = restrict_counts(requested, partition.min_nodes, max_nodes)
    is_strict = partition.enforces_limits and "nodes" in arguments
    if not size.node_counts or (is_strict and len(size.node_counts) < len(requested)):
        predicate = (
            f"needs at least {partition.min_nodes} nodes, not {requested[0]}"
            if requested[0] < partition.min_nodes
            else f"allows {max_nodes} nodes, not {restrict_counts(requested, max_nodes + 1)[0]}"
        )
        raise make_limit_error(arguments, _NODE_COUNT_OPTIONS, partition, predicate)


def _limit_memory(demand: ComponentDemand, arguments: SlurmArguments) -> None:
    """Add CPUs until none has over MaxMemPerCPU, and test MaxMemPerNode."""
    partition, memory = demand.partition, demand.memory
    node_memory = partition.first_node_memory if memory.takes_all else memory.per_node
    if limit := partition.max_memory_per_cpu:
        demand.min_cpus_per_node = max(demand.min_cpus_per_node, -(-node_memory // limit))
        if (factor := -(-memory.per_cpu // limit)) > 1:
            demand.cpus_per_task *= factor
            memory.per_cpu = -(-memory.per_cpu // factor)
    node_memory = node_memory or memory.per_cpu * _get_peak_cpus_per_node(demand)
    if 0 < partition.max_memory_per_node < node_memory:
        predicate = f"allows {partition.max_memory_per_node} MiB a node, not {node_memory}"
        raise make_limit_error(arguments, (*MEMORY_OPTIONS, "partition"), partition, predicate)


def _get_peak_cpus_per_node(demand: ComponentDemand) -> int:
    """Return the CPUs that at least one node needs, however the tasks are divided."""
    size = demand.size
    task_count = size.tasks_per_node or -(-size.tasks // size.node_counts[-1]) or 1
    cpu_count = demand.cpus_per_task * (1 if demand.overcommit else task_count)
    return max(cpu_count, demand.min_cpus_per_node)
