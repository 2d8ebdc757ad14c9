"""Builders of a Slurm site's resources, whose paths are equal for slurm.conf and scontrol."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from graphmatch.formats.documents import describe_value
from graphmatch.model.resources import Edge, Inventory, Resource
from graphmatch.readers.slurm.nodes import NodeHardware, SlurmNode
from graphmatch.readers.slurm.partition_properties import summarize_member_nodes
from graphmatch.readers.slurm.settings import SlurmSetting

# scontrol does not print the cluster's name, so no path can depend on it.
ROOT_PATH = "/slurm"
# A partition, a switch and a node may share a name, so each type has its own parent resource.
GROUP_NAMES = {
    resource_type: f"{resource_type}s"
    for resource_type in ("partition", "block", "ring", "license")
}
GROUP_NAMES["switch"] = "switches"


def make_root(cluster_name: str = "") -> Resource:
    return Resource(
        ROOT_PATH,
        "slurm",
        "cluster",
        properties=get_shared_properties(cluster_name=cluster_name or None),
    )


def get_path(resource_type: str, name: str) -> str:
    return (
        f"{ROOT_PATH}/{name}"
        if resource_type == "node"
        else f"{ROOT_PATH}/{GROUP_NAMES[resource_type]}/{name}"
    )


def make_named_resource(resource_type: str, name: str, **fields: Any) -> Resource:
    return Resource(get_path(resource_type, name), name, resource_type, named=True, **fields)


def make_has_a_edges(group: Resource, resource_type: str, names: Iterable[str]) -> list[Edge]:
    return [
        Edge("HAS_A", group.path, get_path(resource_type, name)) for name in dict.fromkeys(names)
    ]


def check_name(name: str, setting: SlurmSetting) -> str:
    """Return `name`, or raise `InputError` at `setting` if it is not a valid resource name."""
    if not re.fullmatch(r"[^\s/=]+", name) or not name.isprintable():
        raise setting.make_error(f"{describe_value(name)} cannot be the name of a resource.")
    return name


def get_shared_properties(**properties: Any) -> Mapping[str, Any]:
    """Return a shared immutable mapping of the `properties` that are not None."""
    return _get_shared_mapping(
        **{key: value for key, value in properties.items() if value is not None}
    )


def build_node_resources(node: SlurmNode, rank: int) -> list[Resource]:
    properties = get_shared_properties(**dict(node.hardware.properties))
    node_resource = make_named_resource(
        "node", node.name, rank=rank, status=node.status, properties=properties
    )
    return [
        node_resource,
        *(
            Resource(node_resource.path + part.path, *part[1:])
            for part in get_node_parts(node.hardware)
        ),
    ]


@lru_cache(maxsize=256)
def get_node_parts(hardware: NodeHardware) -> Sequence[Resource]:
    """Return the descendants of a node with `hardware`, with node-relative paths."""
    return tuple(_iter_node_parts(hardware))


def build_inventory(
    resources: list[Resource], edges: list[Edge], warnings: Iterable[str]
) -> Inventory:
    all_resources = list(_insert_group_resources(resources))
    _annotate_partitions(all_resources, edges)
    return Inventory(all_resources, edges, warnings=tuple(dict.fromkeys(warnings)))


def _insert_group_resources(resources: Iterable[Resource]) -> Iterator[Resource]:
    """Yield `resources`, inserting each missing group resource before its first child."""
    group_names = set()
    for resource in resources:
        if resource.type == "folder":
            group_names.add(resource.name)
        elif (name := GROUP_NAMES.get(resource.type)) and name not in group_names:
            group_names.add(name)
            yield Resource(f"{ROOT_PATH}/{name}", name, "folder")
        yield resource


def _annotate_partitions(resources: list[Resource], edges: Iterable[Edge]) -> None:
    """Add the properties that summarize its nodes to each partition, in place."""
    nodes = {
        resource.path: resource.properties for resource in resources if resource.type == "node"
    }
    members: dict[str, list[Mapping[str, Any]]] = {}
    for edge in edges:
        if edge.target in nodes:
            members.setdefault(edge.source, []).append(nodes[edge.target])
    for index, resource in enumerate(resources):
        if resource.type == "partition":
            node_limits = summarize_member_nodes(members.get(resource.path, []))
            properties = get_shared_properties(**{**resource.properties, **node_limits})
            resources[index] = resource._replace(properties=properties)


@lru_cache(maxsize=1024, typed=True)
def _get_shared_mapping(**properties: Any) -> Mapping[str, Any]:
    return MappingProxyType(properties)


def _make_part(parent_path: str, resource_type: str, index: int, **fields: Any) -> Resource:
    return Resource(
        f"{parent_path}/{resource_type}{index}", f"{resource_type}{index}", resource_type, **fields
    )


def _iter_node_parts(hardware: NodeHardware) -> Iterator[Resource]:
    threads = get_shared_properties(threads=hardware.threads_per_core)
    sockets = {index: _make_part("", "socket", index) for index in range(hardware.socket_count)}
    for index, socket in sockets.items():
        yield socket
        for core in range(
            index * hardware.cores_per_socket, (index + 1) * hardware.cores_per_socket
        ):
            status = "drained" if core in hardware.specialized_cores else "up"
            yield _make_part(socket.path, "core", core, status=status, properties=threads)
    yield _make_part("", "memory", 0, size=hardware.memory_mib, unit="MiB")
    for index, (model, socket_index, shares, vendor, device) in enumerate(hardware.gpus):
        properties = get_shared_properties(model=model)
        gpu_properties = get_shared_properties(model=model, vendor=vendor, device=device)
        parent_path = (
            sockets[socket_index].path
            if socket_index in sockets and socket_index is not None
            else ""
        )
        yield (gpu := _make_part(parent_path, "gpu", index, properties=gpu_properties))
        for resource_type, size in shares:
            yield _make_part(gpu.path, resource_type, index, size=size, properties=properties)
    pool_counts: Counter[str] = Counter()
    for pool in hardware.pools:
        properties = get_shared_properties(model=pool.model)
        yield _make_part(
            "", pool.kind, pool_counts[pool.kind], size=pool.amount, properties=properties
        )
        pool_counts[pool.kind] += 1
