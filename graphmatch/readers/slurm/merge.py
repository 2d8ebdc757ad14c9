"""Merging of a site from scontrol, which has less detail than slurm.conf, into a cluster."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from graphmatch.formats.hostlists import compress_hostlist
from graphmatch.model.resources import Edge, Inventory, Resource, Status, get_parent_path
from graphmatch.readers.slurm import tree
from graphmatch.readers.slurm.gres import GPU_SHARE_TYPES, SlurmGpu
from graphmatch.readers.slurm.groups import merge_groups
from graphmatch.readers.slurm.index import NodeLayout, SiteIndex
from graphmatch.readers.slurm.nodes import NodeHardware, SlurmNode
from graphmatch.readers.slurm.partitions import parse_partition_status
from graphmatch.readers.slurm.snapshot import SlurmSnapshot


def merge_snapshot(
    site: SiteIndex, snapshot: SlurmSnapshot, warnings: list[str]
) -> Inventory | None:
    """Return `site` with the nodes and groups of `snapshot` added or updated.

    Return None if that changes nothing, as for a site that was read from another format.
    """
    listed_nodes = {node.name: node for node in snapshot.nodes or ()}
    if snapshot.nodes is not None:
        absent_names = (name for name in site.nodes if name not in listed_nodes)
        if hosts := compress_hostlist(absent_names):
            warnings.append(f"these nodes are not in the snapshot, and stay as they are: {hosts}.")
    if not _has_slurm_layout(site):
        if hosts := compress_hostlist(name for name in listed_nodes if name not in site.nodes):
            warnings.append(f"these nodes are not in the cluster, and are left out: {hosts}.")
        if snapshot.groups:
            warnings.append(
                "the cluster was not loaded from Slurm's files, so it takes no partitions, "
                "licences or topology."
            )
        return None
    nodes = dict(_iter_changed_nodes(site, listed_nodes.values()))
    groups, edges = merge_groups(site, snapshot, warnings)
    if not nodes and not groups and edges == site.anchoring.edges:
        return None
    resources = list(_iter_merged_resources(site, nodes, groups))
    return tree.build_inventory(resources, _drop_dangling_edges(edges, resources, warnings), ())


def get_listed_statuses(site: SiteIndex, snapshot: SlurmSnapshot) -> dict[str, Status]:
    """Return the status of each node and partition of `snapshot` that `site` has, by its path."""
    statuses = {
        site.nodes[node.name].resource.path: node.status
        for node in snapshot.nodes or ()
        if node.name in site.nodes
    }
    for record in snapshot.groups.get("partition", ()):
        path = tree.get_path("partition", record.first_setting.value)
        if path in site.other_resources:
            statuses[path] = parse_partition_status(record)
    return statuses


def _has_slurm_layout(site: SiteIndex) -> bool:
    return tree.ROOT_PATH in site.other_resources and all(
        node.resource.path == tree.get_path("node", name) for name, node in site.nodes.items()
    )


def _iter_changed_nodes(
    site: SiteIndex, nodes: Iterable[SlurmNode]
) -> Iterator[tuple[str, SlurmNode]]:
    """Yield the path of each of `nodes` that `site` lacks or has otherwise, and the merged node."""
    comparisons: dict[tuple[int, NodeLayout], tuple[NodeHardware, bool]] = {}
    for node in nodes:
        loaded = site.nodes.get(node.name)
        if loaded is None:
            yield tree.get_path("node", node.name), node
            continue
        key = id(node.hardware), loaded.layout  # nodes with equal values share their hardware
        if key not in comparisons:
            gpus = _merge_gpus(node.hardware.gpus, _list_loaded_gpus(loaded.layout))
            hardware = node.hardware._replace(gpus=gpus)
            parts = (_index_parts(p) for p in (tree.get_node_parts(hardware), loaded.layout.parts))
            comparisons[key] = hardware, next(parts) == next(parts)
        hardware, has_same_parts = comparisons[key]
        if not has_same_parts or loaded.resource.properties != dict(hardware.properties):
            yield loaded.resource.path, node._replace(hardware=hardware)


def _index_parts(parts: Iterable[Resource]) -> Mapping[str, object]:
    return {part.path: (part.type, part.size, part.unit, dict(part.properties)) for part in parts}


def _iter_merged_resources(
    site: SiteIndex, nodes: Mapping[str, SlurmNode], groups: Mapping[str, Resource]
) -> Iterator[Resource]:
    """Yield the resources of `site`, with `nodes` and `groups` replaced or appended by path."""
    entries = site.anchoring.entries
    for path, entry in entries.items():
        if path in nodes:
            yield from tree.build_node_resources(nodes[path], entry.resource.rank or 0)
        elif entry.resource.type == "node":
            yield from site.anchoring.iter_resources(entry)
        else:
            yield from (groups.get(r.path, r) for r in site.anchoring.iter_resources(entry))
    ranks = (entry.resource.rank for entry in entries.values())
    new_ranks = count(1 + max((rank for rank in ranks if rank is not None), default=-1))
    for path, node in nodes.items():
        if path not in entries:
            yield from tree.build_node_resources(node, next(new_ranks))
    yield from (group for path, group in groups.items() if path not in site.other_resources)


def _drop_dangling_edges(
    edges: set[Edge], resources: Iterable[Resource], warnings: list[str]
) -> list[Edge]:
    """Return `edges` without those of parts that are gone, which only an overlay can have."""
    paths = {resource.path for resource in resources}
    if missing := sorted({end for edge in edges for end in edge[1:]} - paths):
        warnings.append(f"{missing[0]} is gone, so its links are removed.")
    return sorted(edge for edge in edges if edge.source in paths and edge.target in paths)


def _list_loaded_gpus(layout: NodeLayout) -> tuple[SlurmGpu, ...]:
    shares: dict[str, list[tuple[str, int]]] = {}
    for share_type in sorted(GPU_SHARE_TYPES):
        for pool in layout.get_parts(share_type):
            shares.setdefault(get_parent_path(pool.path), []).append(
                (share_type, int(pool.size or 0))
            )
    gpus = []
    for gpu in layout.get_parts("gpu"):
        socket_match = re.fullmatch(r"/socket([0-9]+)", get_parent_path(gpu.path))
        gpus.append(
            SlurmGpu(
                gpu.properties.get("model"),
                int(socket_match[1]) if socket_match else None,
                tuple(shares.get(gpu.path, ())),
                gpu.properties.get("vendor"),
                gpu.properties.get("device"),
            )
        )
    return tuple(gpus)


def _merge_gpus(
    snapshot_gpus: Sequence[SlurmGpu], loaded: tuple[SlurmGpu, ...]
) -> tuple[SlurmGpu, ...]:
    """Return `loaded` if its models and share totals match `snapshot_gpus`, else the latter.

    Each loaded GPU keeps its socket, and so its path, because a job may hold it.
    """
    models, loaded_models = (Counter(gpu.model for gpu in gpus) for gpus in (snapshot_gpus, loaded))
    same_models = models in (loaded_models, Counter({None: len(loaded)}))
    if same_models and _sum_shares(snapshot_gpus) == _sum_shares(loaded):
        return loaded
    merged = [
        gpu._replace(socket=old.socket) for gpu, old in zip(snapshot_gpus, loaded, strict=False)
    ]
    return (*merged, *snapshot_gpus[len(merged) :])


def _sum_shares(gpus: Iterable[SlurmGpu]) -> Counter[str]:
    return sum((Counter(dict(gpu.shares)) for gpu in gpus), Counter())
