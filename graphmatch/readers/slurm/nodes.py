"""A node's hardware and status. slurm.conf and scontrol use nearly the same keys for them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphmatch.formats.documents import describe_value
from graphmatch.formats.slurm_values import Gres
from graphmatch.model.resources import Status, is_reserved_property
from graphmatch.readers.slurm.gres import GPU_SHARE_TYPES, SlurmGpu, build_gpus, parse_gres_list
from graphmatch.readers.slurm.settings import SlurmRecord

MAX_CPUS = 65_535  # Slurm's limit per node
_DEFAULT_WEIGHT, _MAX_WEIGHT = 1, 2**32 - 1

_DOWN_FLAGS = {"DOWN", "NOT_RESPONDING", "NO_RESPOND", "INVALID_REG", "INVAL", "FUTURE", "*"}
_DRAINED_FLAGS = {
    "DRAIN",
    "DRAINED",
    "DRAINING",
    "FAIL",
    "FAILING",
    "MAINT",
    "MAINTENANCE",
    "RESERVED",
}
_BUILT_IN_PROPERTIES = {
    *("socket_count", "cores_per_socket", "threads_per_core", "cpu_count", "tmp_disk", "weight"),
    *("usable_memory", "memory_per_cpu", "memory_per_core"),
}


class NodeHardware(NamedTuple):
    socket_count: int
    cores_per_socket: int
    threads_per_core: int | None  # None if a Slurm CPU is a whole core
    specialized_cores: frozenset[int]
    memory_mib: int
    gpus: tuple[SlurmGpu, ...]
    pools: tuple[Gres, ...]
    properties: tuple[tuple[str, int], ...]


class SlurmNode(NamedTuple):
    name: str
    hardware: NodeHardware
    status: Status
    partitions: Sequence[str] = ()


def parse_node_status(state: str) -> Status:
    flags = set(re.findall(r"[A-Z_]+|\*", state.upper()))
    if flags & _DOWN_FLAGS:
        return "down"
    return "drained" if flags & _DRAINED_FLAGS or "$" in state else "up"


def read_hardware(
    node: SlurmRecord,
    warnings: list[str],
    gres_lines: Sequence[SlurmRecord] = (),
    *,
    reserve_first_cores: bool = False,
) -> NodeHardware:
    """Return the hardware that `node` and its gres.conf `gres_lines` describe.

    If `reserve_first_cores`, CoreSpecCount specializes the first cores instead of the last.
    """
    socket_count, cores_per_socket, threads_per_core = _read_geometry(node)
    cpu_count = node.get_integer("cpus")
    core_count = socket_count * cores_per_socket
    cpu_is_core = threads_per_core > 1 and cpu_count in (socket_count, core_count)
    if cpu_count not in (0, core_count, core_count * threads_per_core):
        geometry = (
            f"{socket_count} sockets of {cores_per_socket} cores of {threads_per_core} threads"
        )
        warnings.append(
            node["cpus"].format_warning(
                f"{cpu_count} CPUs do not fit {geometry}, which are loaded."
            )
        )
    listed_cores = {
        cpu // (1 if cpu_is_core else threads_per_core) for cpu in node.get_idset("cpuspeclist")
    }
    counted_cores = _select_specialized_cores(
        node.get_integer("corespeccount", core_count),
        socket_count,
        cores_per_socket,
        reserve_first_cores,
    )
    specialized_cores = frozenset(listed_cores or counted_cores)
    memory_mib, reserved_mib = node.get_integer("realmemory") or 1, node.get_integer("memspeclimit")
    memory_mib -= reserved_mib if reserved_mib < memory_mib else 0
    usable_cores = max(1, core_count - len(specialized_cores))
    usable_cpus = usable_cores * (1 if cpu_is_core else threads_per_core)
    weight = _read_weight(node)

    entries = node["gres"].parse_value(parse_gres_list) if node.get_setting("gres") else []
    consumed = [entry for entry in entries if entry.consumed and entry.amount]
    gpus = build_gpus(node, consumed, gres_lines, cores_per_socket)
    gpu_types = ("gpu", *GPU_SHARE_TYPES) if gpus else ()
    built_in_properties = {
        "socket_count": socket_count,
        "cores_per_socket": cores_per_socket,
        "threads_per_core": threads_per_core,
        "cpu_count": usable_cpus,
        "usable_memory": memory_mib,
        "memory_per_cpu": memory_mib // usable_cpus,
        "memory_per_core": memory_mib // usable_cores,
        "tmp_disk": node.get_integer("tmpdisk") or None,
        "weight": None if weight == _DEFAULT_WEIGHT else weight,
    }
    return NodeHardware(
        socket_count,
        cores_per_socket,
        None if cpu_is_core else threads_per_core,
        specialized_cores,
        memory_mib,
        tuple(gpus),
        tuple(entry._replace(note="") for entry in consumed if entry.kind not in gpu_types),
        (
            *_iter_site_properties(node, entries, warnings),
            *((name, value) for name, value in built_in_properties.items() if value is not None),
        ),
    )


def _read_weight(node: SlurmRecord) -> int:
    if node.get_text("weight").lower() in ("unlimited", "infinite"):
        return _MAX_WEIGHT
    return node.get_integer("weight") if node.get_setting("weight") else _DEFAULT_WEIGHT


def _read_geometry(node: SlurmRecord) -> tuple[int, int, int]:
    """Return the socket count, cores per socket and threads per core of `node`."""
    cores_per_socket, threads_per_core, boards = (
        node.get_integer(key, MAX_CPUS) or 1
        for key in ("corespersocket", "threadspercore", "boards")
    )
    implied_sockets, remainder = divmod(
        node.get_integer("cpus", MAX_CPUS), cores_per_socket * threads_per_core
    )
    socket_count = (
        boards * node.get_integer("socketsperboard", MAX_CPUS)
        or node.get_integer("sockets", MAX_CPUS)
        or (0 if remainder else implied_sockets)
        or boards
    )
    if socket_count * cores_per_socket * threads_per_core > MAX_CPUS:
        raise node.first_setting.make_error(f"a node can have at most {MAX_CPUS:,} threads.")
    return socket_count, cores_per_socket, threads_per_core


def _select_specialized_cores(
    count: int, socket_count: int, cores_per_socket: int, reserve_first_cores: bool
) -> set[int]:
    """Return the indexes of `count` cores, taken round-robin from the sockets as in Slurm."""
    lowest = {
        index % socket_count * cores_per_socket + index // socket_count for index in range(count)
    }
    return (
        lowest
        if reserve_first_cores
        else {socket_count * cores_per_socket - 1 - core for core in lowest}
    )


def _iter_site_properties(
    node: SlurmRecord, entries: Sequence[Gres], warnings: list[str]
) -> Iterator[tuple[str, int]]:
    """Yield (name, value) for the features of `node` and the `no_consume` GRES in `entries`."""
    properties: dict[str, int] = dict.fromkeys(node.get_list("features"), True)
    for gres_name, model, amount, consumed, _ in entries:
        if not consumed:
            for name in (gres_name, f"{gres_name}_{model}") if model else (gres_name,):
                properties[name] = max(amount, properties.get(name, 0))
    for name, value in properties.items():
        if name in _BUILT_IN_PROPERTIES or is_reserved_property(name):
            warnings.append(
                f"the feature {describe_value(name)} is left out: that name is reserved."
            )
        else:
            yield name, value
