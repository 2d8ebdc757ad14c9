"""The options that concern a node's sockets, cores and threads."""

from dataclasses import dataclass

from graphmatch.formats import slurm_values
from graphmatch.formats.documents import describe_value, format_unknown_word
from graphmatch.jobspecs.slurm.arguments import SlurmArguments
from graphmatch.jobspecs.slurm.site import Partition
from graphmatch.model.errors import InputError

_HINTS = ("compute_bound", "memory_bound", "multithread", "nomultithread")
_HINT_OVERRIDES = ("ntasks-per-core", "threads-per-core", "extra-node-info")


@dataclass(frozen=True, slots=True)
class Geometry:
    """The minimum hardware of each node, and how tasks use it. 0 means unspecified."""

    sockets: int
    cores_per_socket: int
    threads_per_core: int  # also the most threads that the job uses in a core
    tasks_per_socket: int
    tasks_per_core: int
    is_memory_bound: bool

    @property
    def cpu_count(self) -> int:
        return (self.sockets or 1) * (self.cores_per_socket or 1) * (self.threads_per_core or 1)


def read_geometry(arguments: SlurmArguments, partition: Partition) -> Geometry:
    hints = arguments.parse_value("hint", _parse_hints) or []
    if arguments.keys() & _HINT_OVERRIDES:
        hints = []
    sockets, cores, threads = arguments.parse_value("extra-node-info", _parse_triple) or (0, 0, 0)
    hinted_threads = 1 if hints and hints[-1] != "multithread" else 0
    shares_cores = "multithread" in hints or "cpus-per-gpu" in arguments
    default_tasks_per_core = int(partition.one_task_per_core and not shares_cores)
    return Geometry(
        arguments.parse_count("sockets-per-node") or sockets,
        arguments.parse_count("cores-per-socket") or cores,
        arguments.parse_count("threads-per-core") or threads or hinted_threads,
        arguments.parse_count("ntasks-per-socket"),
        arguments.parse_count("ntasks-per-core") or default_tasks_per_core,
        "memory_bound" in hints,
    )


def _parse_hints(text: str) -> list[str]:
    hints = text.lower().split(",")
    for hint in hints:
        if hint not in _HINTS:
            raise InputError(format_unknown_word("hint", hint, _HINTS))
    return hints


def _parse_triple(text: str) -> list[int]:
    """Parse `sockets[:cores[:threads]]`, in which `*` is any number, into three counts."""
    fields = text.split(":")
    if len(fields) > 3:
        raise InputError(f"{describe_value(text)} is not sockets:cores:threads.")
    counts = [0 if field in ("*", "") else slurm_values.parse_count(field) for field in fields]
    return counts + [0] * (3 - len(counts))
