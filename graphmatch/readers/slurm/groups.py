"""The partitions, licences, switches, blocks and rings that scontrol shows, and their members."""

from collections.abc import Iterator, Mapping
from typing import Any

from graphmatch.formats.hostlists import compress_hostlist
from graphmatch.model.resources import Edge, Resource, get_base_name
from graphmatch.readers.slurm import tree
from graphmatch.readers.slurm.index import SiteIndex
from graphmatch.readers.slurm.partition_properties import read_partition_properties
from graphmatch.readers.slurm.partitions import parse_partition_status
from graphmatch.readers.slurm.settings import SlurmRecord
from graphmatch.readers.slurm.snapshot import SlurmSnapshot

# scontrol shows these in full. Any other property may come from a setting of the whole cluster,
# which it does not show, so one that the partition does not set stays as it was loaded.
_OWN_PROPERTIES = frozenset(
    {"default_time", "max_time", "min_nodes", "max_nodes", "max_cpus_per_node"}
    | {"max_cpus_per_socket", "exclusive", "exclusive_user"}
)
_FLAG_KEYS = frozendict(default="default", requires_reservation="reqresv")
# Each pair is one setting in Slurm.
_PAIRED_PROPERTIES = (
    {"default_memory_per_cpu", "default_memory_per_node"},
    {"max_memory_per_cpu", "max_memory_per_node"},
)


def merge_groups(
    site: SiteIndex, snapshot: SlurmSnapshot, warnings: list[str]
) -> tuple[dict[str, Resource], set[Edge]]:
    """Return the groups of `snapshot` that are new or differ, by path, and all edges afterwards."""
    loaded = site.other_resources
    groups: dict[str, Resource] = {}
    edges = _merge_node_partitions(site, snapshot, groups)
    node_names = site.nodes.keys() | {node.name for node in snapshot.nodes or ()}
    for resource_type, records in snapshot.groups.items():
        listed, member_edges = {}, set[Edge]()
        for record in records:
            group = _read_group(resource_type, record, loaded)
            listed[group.path] = group
            member_edges.update(_iter_member_edges(group, record))
        if unknown := _drop_unknown_members(
            member_edges, node_names, listed.keys() | loaded.keys()
        ):
            warnings.append(f"the cluster lacks these members of a {resource_type}: {unknown}.")
        edges = member_edges | {
            edge for edge in edges if edge.source not in listed or not _is_membership(edge)
        }
        groups |= {
            path: group
            for path, group in listed.items()
            if group._replace(status="up") != loaded.get(path)
        }
        path_prefix = tree.get_path(resource_type, "")
        if absent := [p for p in loaded if p.startswith(path_prefix) and p not in listed]:
            names = compress_hostlist(loaded[path].name for path in absent)
            warnings.append(
                f"these {tree.GROUP_NAMES[resource_type]} are not in the snapshot, "
                f"and stay as they are: {names}."
            )
    return groups, edges


def _merge_node_partitions(
    site: SiteIndex, snapshot: SlurmSnapshot, groups: dict[str, Resource]
) -> set[Edge]:
    """Return the edges of `site` with each node's `Partitions=`. Add new partitions to `groups`."""
    path_prefix = tree.get_path("partition", "")
    nodes = {tree.get_path("node", node.name): node for node in snapshot.nodes or ()}
    edges = {
        edge
        for edge in site.anchoring.edges
        if not (edge.target in nodes and edge.source.startswith(path_prefix))
    }
    for path, node in nodes.items():
        for name in node.partitions:
            edges.add(Edge("HAS_A", path_prefix + name, path))
            if path_prefix + name not in site.other_resources and path_prefix + name not in groups:
                groups[path_prefix + name] = tree.make_named_resource("partition", name)
    return edges


def _is_membership(edge: Edge) -> bool:
    """Return whether `edge`, from a group, is Slurm's and not an overlay's."""
    return edge.kind == "HAS_A" and edge.target.startswith(tree.ROOT_PATH + "/")


def _read_group(
    resource_type: str, record: SlurmRecord, loaded: Mapping[str, Resource]
) -> Resource:
    name = tree.check_name(record.first_setting.value, record.first_setting)
    group = tree.make_named_resource(resource_type, name)
    if resource_type == "license":
        return group._replace(size=record.require_setting("Total").parse_integer())
    if resource_type != "partition":
        return group
    properties = _merge_partition_properties(loaded.get(group.path, group).properties, record)
    return group._replace(status=parse_partition_status(record), properties=properties)


def _merge_partition_properties(loaded: Mapping[str, Any], record: SlurmRecord) -> dict[str, Any]:
    listed = read_partition_properties(record, SlurmRecord())
    unset = read_partition_properties(SlurmRecord(), SlurmRecord())
    names = {name for name in listed if listed[name] != unset[name]} | _OWN_PROPERTIES
    names.update(*(pair for pair in _PAIRED_PROPERTIES if pair & names))
    names.update(name for name, key in _FLAG_KEYS.items() if key in record)
    merged = {**loaded, **{name: value for name, value in listed.items() if name in names}}
    return {name: value for name, value in merged.items() if value is not None}


def _iter_member_edges(group: Resource, record: SlurmRecord) -> Iterator[Edge]:
    # scontrol lists all nodes below an upper switch too.
    if switches := record.get_hostlist("switches"):
        yield from tree.make_has_a_edges(group, "switch", switches)
    elif group.type != "license":
        yield from tree.make_has_a_edges(group, "node", record.get_hostlist("nodes"))


def _drop_unknown_members(edges: set[Edge], node_names: set[str], group_paths: set[str]) -> str:
    """Remove the `edges` whose targets do not exist, and return the hostlist of those targets."""
    unknown = {
        edge: name
        for edge in edges
        if edge.target not in group_paths
        and (name := edge.target.removeprefix(tree.ROOT_PATH + "/")) not in node_names
    }
    edges.difference_update(unknown)
    return compress_hostlist(sorted({get_base_name(name) for name in unknown.values()}))
