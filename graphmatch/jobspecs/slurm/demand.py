"""The resource demand of one job component, with its partition's defaults applied."""

from dataclasses import dataclass

from graphmatch.formats import slurm_values
from graphmatch.formats.documents import describe_value
from graphmatch.jobspecs.slurm.arguments import SlurmArguments
from graphmatch.jobspecs.slurm.geometry import Geometry, read_geometry
from graphmatch.jobspecs.slurm.options import MEMORY_OPTIONS
from graphmatch.jobspecs.slurm.site import Partition, Site
from graphmatch.jobspecs.slurm.size import ComponentSize, compute_size, count_gpus

_SUPPORTED_VALUES = {
    "exclusive": {"", "user"},
    "gres-flags": {"disable-binding", "allow-task-sharing", "multiple-tasks-per-sharing"},
}


@dataclass(slots=True)
class MemoryDemand:
    """Memory in MiB. At most one field is set."""

    per_node: int = 0
    per_cpu: int = 0
    per_gpu: int = 0
    takes_all: bool = False  # all memory of each node


@dataclass(slots=True)
class ComponentDemand:
    """A component's size, CPUs and memory. A CPU is a hardware thread. 0 means unspecified."""

    partition: Partition
    size: ComponentSize
    geometry: Geometry
    memory: MemoryDemand
    exclusive: bool
    overcommit: bool  # each node has the CPUs of one task, however many it runs
    cpus_per_task: int
    cpus_per_gpu: int
    min_cpus_per_node: int

    def require_gpu_cpus(self, gpu_count: int) -> None:
        """Raise `min_cpus_per_node` to the CPUs of `gpu_count` GPUs."""
        self.min_cpus_per_node = max(self.min_cpus_per_node, self.cpus_per_gpu * gpu_count)


def compute_demand(arguments: SlurmArguments, partition: Partition, site: Site) -> ComponentDemand:
    """Validate `arguments`, and fill in the defaults of `partition`."""
    _validate_arguments(arguments)
    geometry = read_geometry(arguments, partition)
    size = compute_size(arguments, geometry)
    cpus_per_gpu = arguments.parse_count("cpus-per-gpu") or (
        0 if size.cpus_per_task else partition.default_cpus_per_gpu
    )
    if "overcommit" in arguments:
        cpus_per_gpu = 0
    asks_exclusive = "exclusive" in arguments and not arguments["exclusive"].value
    demand = ComponentDemand(
        partition,
        size,
        geometry,
        _read_memory(arguments, partition, size.has_gpus),
        asks_exclusive or partition.exclusive or not site.has_type("core"),
        "overcommit" in arguments,
        size.cpus_per_task or cpus_per_gpu * count_gpus(size.gres_per_task) or 1,
        cpus_per_gpu,
        arguments.parse_count("mincpus"),
    )
    demand.require_gpu_cpus(count_gpus(size.gres_per_node))
    return demand


def _read_memory(arguments: SlurmArguments, partition: Partition, has_gpus: bool) -> MemoryDemand:
    per_node, per_cpu, per_gpu = (
        arguments.parse_value(name, slurm_values.parse_mebibytes) for name in MEMORY_OPTIONS
    )
    if per_gpu is not None and not has_gpus:
        raise arguments["mem-per-gpu"].make_error("the job asks for no GPU.")
    if 0 in (per_node, per_cpu):
        return MemoryDemand(takes_all=True)
    if per_node or per_cpu or per_gpu:
        return MemoryDemand(per_node or 0, per_cpu or 0, per_gpu or 0)
    if has_gpus and partition.default_memory_per_gpu:
        return MemoryDemand(per_gpu=partition.default_memory_per_gpu)
    if partition.default_memory_per_node:
        return MemoryDemand(per_node=partition.default_memory_per_node)
    return MemoryDemand(
        per_cpu=partition.default_memory_per_cpu, takes_all=partition.default_all_memory
    )


def _validate_arguments(arguments: SlurmArguments) -> None:
    arguments.check_mutually_exclusive(*MEMORY_OPTIONS)
    arguments.check_mutually_exclusive("cpus-per-task", "cpus-per-gpu")
    arguments.check_mutually_exclusive("ntasks-per-node", "tasks-per-node", "ntasks-per-gpu")
    arguments.check_mutually_exclusive("gpus-per-task", "ntasks-per-gpu")
    arguments.check_mutually_exclusive("gpus-per-socket", "ntasks-per-gpu")
    arguments.check_mutually_exclusive("exclusive", "oversubscribe")
    for name, supported_values in _SUPPORTED_VALUES.items():
        if name in arguments and not supported_values.issuperset(
            arguments[name].value.lower().split(",")
        ):
            raise arguments[name].make_error(
                f"{describe_value(arguments[name].value)} is not supported."
            )
