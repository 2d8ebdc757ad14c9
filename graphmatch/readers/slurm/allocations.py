"""Mapping of what Slurm has allocated on a node to the parts of that node."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphmatch.formats.hostlists import expand_ids
from graphmatch.formats.slurm_values import Gres
from graphmatch.model.errors import InputError
from graphmatch.model.resources import Resource, get_parent_path
from graphmatch.model.units import get_unit_ratio, round_amount
from graphmatch.readers.slurm.gres import GPU_SHARE_TYPES
from graphmatch.readers.slurm.index import IndexedNode
from graphmatch.readers.slurm.job_entries import SlurmNodeAllocation
from graphmatch.readers.slurm.nodes import NodeHardware


class PoolDemand(NamedTuple):
    pools: Sequence[Resource]  # in the order in which they are filled; empty if the node has none
    amount: float
    kind: str


class NodeParts(NamedTuple):
    """An allocation on any node with one layout. Paths are relative to the node."""

    devices: Sequence[Resource]  # cores, GPUs and other parts that are not pools
    demands: Sequence[PoolDemand]


def count_core_threads(node: IndexedNode, hardware: NodeHardware | None) -> int:
    """Return how many of Slurm's CPU ids one core of `node` has.

    `hardware` is what Slurm says of the node, if it is known.
    """
    cores = node.layout.get_parts("core")
    if hardware and cores:
        threads = dict(hardware.properties)["threads_per_core"]
        id_count = hardware.socket_count * hardware.cores_per_socket * threads
        if id_count >= len(cores) and not id_count % len(cores):
            return id_count // len(cores)
    properties = cores[0].properties if cores else {}
    cpus = properties.get("cpus")  # of a core from hwloc
    threads = properties.get("threads", len(cpus) if isinstance(cpus, list) else 1)
    threads = node.resource.properties.get("threads_per_core", threads)
    if type(threads) is not int or threads < 1:
        raise InputError(f"the threads per core of {node.resource.name} are not a whole number")
    return threads


def map_allocation(
    allocation: SlurmNodeAllocation, node: IndexedNode, hardware: NodeHardware | None
) -> NodeParts:
    """Return the parts of `node` in `allocation`. Raise `InputError` if the node lacks one."""
    layout = node.layout
    devices = _select_parts(node, "core", _list_core_indexes(allocation, node, hardware))
    memory = layout.get_parts("memory")
    # Flux omits the memory unit; its amounts are approximately GiB.
    scale = get_unit_ratio("MiB", memory[0].unit or "GiB") if memory else 1
    demands = [PoolDemand(memory, round_amount(allocation.memory * (scale or 0)), "memory")]
    for gres in allocation.gres:
        parts = layout.get_parts(gres.kind)
        if parts and parts[0].size is None:
            devices += _select_parts(node, gres.kind, _parse_gres_indexes(gres, node))
        else:
            demands += _iter_gres_demands(gres, node)
    return NodeParts(devices, [demand for demand in demands if demand.amount])


def _list_core_indexes(
    allocation: SlurmNodeAllocation, node: IndexedNode, hardware: NodeHardware | None
) -> list[int]:
    cores = node.layout.get_parts("core")
    if not cores:
        return []
    if not allocation.socket_cores:
        threads = count_core_threads(node, hardware)
        return sorted({cpu // threads for cpu in allocation.cpus})
    socket_count = len(node.layout.get_parts("socket")) or 1
    socket_size = hardware.cores_per_socket if hardware else len(cores) // socket_count
    return sorted({socket * socket_size + core for socket, core in allocation.socket_cores})


def _iter_gres_demands(gres: Gres, node: IndexedNode) -> Iterator[PoolDemand]:
    for gpu, amount in _parse_gres_amounts(gres, node):
        pools = [
            pool
            for pool in node.layout.get_parts(gres.kind)
            if (gpu is None or get_parent_path(pool.path) == gpu.path)
            and (gres.model is None or pool.properties.get("model") in (None, gres.model))
        ]
        yield PoolDemand(pools, amount, gres.kind)


def _select_parts(node: IndexedNode, resource_type: str, indexes: Sequence[int]) -> list[Resource]:
    """Return the parts of `resource_type` at `indexes`."""
    parts = node.layout.get_parts(resource_type)
    if indexes and max(indexes) >= len(parts):
        raise InputError(
            f"it has {resource_type} {max(indexes)} of {node.resource.name}, which has {len(parts)}"
        )
    return [parts[index] for index in indexes]


def _parse_gres_indexes(gres: Gres, node: IndexedNode) -> Sequence[int]:
    """Return the device indexes of `gres`, from its `IDX:` note or if it uses all devices."""
    if gres.note.upper().startswith("IDX:"):
        return expand_ids(gres.note[4:]) if gres.note[4:].upper() != "N/A" else ()
    if _parse_gres_count(gres) not in (0, len(node.layout.get_parts(gres.kind))):
        raise InputError(f"scontrol does not say which {gres.kind} of {node.resource.name} it has")
    return range(_parse_gres_count(gres))


def _parse_gres_count(gres: Gres) -> int:
    """Return the count of `gres`. Older Slurm releases print only indexes: `gpu(IDX:0-1)`."""
    if count_match := re.fullmatch("CNT:([0-9]{1,20})", gres.note, re.IGNORECASE):
        return int(count_match[1])
    if gres.note.upper().startswith("IDX:") and gres.kind not in GPU_SHARE_TYPES and gres.amount:
        return len(expand_ids(gres.note[4:]))
    return gres.amount


def _parse_gres_amounts(gres: Gres, node: IndexedNode) -> list[tuple[Resource | None, int]]:
    """Return the (GPU, amount) pairs of `gres`, with None for an amount on no specific GPU.

    For example, `shard:3(0/4,3/4)` is three shards of the second GPU.
    """
    if gres.kind in GPU_SHARE_TYPES:
        if amounts := re.findall("([0-9]{1,18})/[0-9]+", gres.note):
            gpus = _select_parts(node, "gpu", range(len(amounts)))
            return list(zip(gpus, map(int, amounts), strict=True))
        if index_match := re.fullmatch("IDX:([0-9]{1,5})", gres.note, re.IGNORECASE):
            return [(_select_parts(node, "gpu", [int(index_match[1])])[0], gres.amount)]
    return [(None, _parse_gres_count(gres))]
