"""The cluster configuration that the meaning of Slurm options depends on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from graphmatch.formats.documents import describe_value, format_unknown_word
from graphmatch.model.catalog import Catalog
from graphmatch.model.errors import InputError
from graphmatch.model.resources import Resource


@dataclass(frozen=True, slots=True)
class Partition:
    """A partition's properties, in MiB and seconds. 0 means unset.

    A `name` of None means the whole cluster.
    """

    name: str | None = None
    default: bool = False
    exclusive: bool = False
    exclusive_user: bool = False
    least_loaded: bool = False
    one_task_per_core: bool = False
    requires_reservation: bool = False
    untracked_memory: bool = False
    memory_by_used_cpus: bool = False  # not by all threads of the held cores
    default_all_memory: bool = False
    default_time: int = 0
    default_cpus_per_gpu: int = 0
    default_memory_per_cpu: int = 0
    default_memory_per_gpu: int = 0
    default_memory_per_node: int = 0
    enforces_limits: bool = False  # a range that exceeds a limit is rejected, not narrowed
    enforces_limits_in_lists: bool = False  # also if another listed partition allows the job
    min_nodes: int = 0
    max_nodes: int = 0
    max_time: int = 0
    max_cpus_per_node: int = 0
    max_cpus_per_socket: int = 0
    max_memory_per_cpu: int = 0
    max_memory_per_node: int = 0
    max_socket_cpus: int = 0  # the CPUs of its largest socket
    first_node_memory: int = 0

    @staticmethod
    def from_resource(resource: Resource) -> Partition:
        """Read the properties of `resource`, ignoring values of the wrong type or below 1."""
        values: dict[str, Any] = {"name": resource.name}
        for field in fields(Partition)[1:]:
            value = resource.properties.get(field.name)
            if isinstance(value, int) and value > 0 and type(value) is type(field.default):
                values[field.name] = value
        return Partition(**values)


@dataclass(frozen=True, slots=True)
class Site:
    partitions: tuple[Partition, ...] = ()
    max_threads: int = 1  # in one core
    types: frozenset[str] | None = None  # None means that every type exists
    memory_unit: str | None = "MiB"
    features: frozenset[str] = frozenset()  # declared properties; empty allows any feature
    has_gpus_in_sockets: bool = False
    # Returns those of the given names that no node has.
    list_unknown_nodes: Callable[[Sequence[str]], Sequence[str]] = lambda names: ()
    # Returns the nodes of the named reservation (none if any will do), or raises InputError.
    list_reserved_nodes: Callable[[str], Sequence[str]] = lambda name: ()

    @staticmethod
    def from_catalog(catalog: Catalog, partitions: Iterable[Resource]) -> Site:
        return Site(
            tuple(map(Partition.from_resource, partitions)),
            max([1, *(value for value in catalog.threads if type(value) is int)]),
            frozenset(catalog.types),
            next(iter(catalog.get_type_info("memory").units), None),
            frozenset(rule.name for rule in catalog.schema),
            "gpu" in catalog.get_type_info("socket").descendant_types,
        )

    def has_type(self, resource_type: str) -> bool:
        return self.types is None or resource_type in self.types

    def is_consumable(self, gres_type: str) -> bool:
        """Return whether `gres_type` is a resource type. Any other GRES is a node property."""
        return gres_type in ("gpu", "shard", "mps") or self.has_type(gres_type)

    @property
    def has_hardware_properties(self) -> bool:
        """Whether nodes have `socket_count` and the other properties that Slurm's files give."""
        return any(partition.max_socket_cpus for partition in self.partitions)

    @property
    def default_partition(self) -> Partition:
        return next((partition for partition in self.partitions if partition.default), Partition())

    def find_partitions(self, text: str) -> list[Partition]:
        """Return the partitions named in the comma-separated `text`."""
        return [self._find_partition(name.strip()) for name in dict.fromkeys(text.split(","))]

    def _find_partition(self, name: str) -> Partition:
        """Return the partition `name`, matched exactly or else uniquely ignoring case."""
        if not self.partitions:
            raise InputError(f"this cluster has no partitions, so none is {describe_value(name)}.")
        partitions_by_name = {partition.name or "": partition for partition in self.partitions}
        case_insensitive_matches = [
            other for other in partitions_by_name if other.lower() == name.lower()
        ]
        if name not in partitions_by_name and len(case_insensitive_matches) != 1:
            raise InputError(format_unknown_word("partition", name, partitions_by_name))
        return partitions_by_name.get(name) or partitions_by_name[case_insensitive_matches[0]]
