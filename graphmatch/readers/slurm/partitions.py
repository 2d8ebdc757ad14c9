"""The partitions of slurm.conf, with their member nodes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from graphmatch.formats import slurm_values
from graphmatch.formats.documents import describe_value, format_unknown_word
from graphmatch.model.resources import Edge, Resource, Status
from graphmatch.readers.slurm import tree
from graphmatch.readers.slurm.partition_properties import read_partition_properties
from graphmatch.readers.slurm.settings import SlurmRecord

_STATUSES: dict[str, Status] = {"down": "down", "inactive": "down", "drain": "drained"}


def read_partitions(
    lines: Sequence[SlurmRecord],
    node_set_lines: Iterable[SlurmRecord],
    nodes: Mapping[str, SlurmRecord],
    cluster_settings: SlurmRecord,
) -> Iterator[tuple[Resource, list[Edge]]]:
    """Yield each partition of `lines`, with HAS_A edges to its nodes.

    `nodes` maps each node name to its NodeName line.
    """
    node_sets = {line.first_setting.value: _expand_node_set(line, nodes) for line in node_set_lines}
    default_lines = [line for line in lines if line.get_flag("default")]
    defined_names: set[str] = set()
    for line in lines:
        name = tree.check_name(line.first_setting.value, line.first_setting)
        if name in defined_names:
            raise line.first_setting.make_error(
                f"the partition {describe_value(name)} is defined twice."
            )
        defined_names.add(name)
        properties = tree.get_shared_properties(
            **read_partition_properties(line, cluster_settings)
            | {"default": bool(default_lines) and line is default_lines[-1]}
        )
        status = parse_partition_status(line)
        partition = tree.make_named_resource(
            "partition", name, status=status, properties=properties
        )
        yield (
            partition,
            tree.make_has_a_edges(
                partition, "node", iter_member_nodes(line, "nodes", nodes, node_sets)
            ),
        )


def parse_partition_status(record: SlurmRecord) -> Status:
    return _STATUSES.get(record.get_text("state").lower(), "up")


def iter_member_nodes(
    line: SlurmRecord,
    key: str,
    nodes: Mapping[str, SlurmRecord],
    node_sets: Mapping[str, Sequence[str]],
) -> Iterator[str]:
    """Yield the node names in `line[key]`, expanding `node_sets`, ALL and `feature{x}`."""
    for name in line.get_hostlist(key):
        if name in nodes:
            yield name
        elif name in node_sets:
            yield from node_sets[name]
        elif name.upper() == "ALL":
            yield from nodes
        elif feature := slurm_values.parse_feature_function(name):
            members = _list_nodes_with_feature(feature, nodes)
            if not members:
                raise line[key].make_error(f"no node has the feature {describe_value(feature)}.")
            yield from members
        else:
            raise line[key].make_error(format_unknown_word("node", name, [*nodes, *node_sets]))


def _expand_node_set(line: SlurmRecord, nodes: Mapping[str, SlurmRecord]) -> list[str]:
    nodes_with_feature = _list_nodes_with_feature(line.get_text("features"), nodes)
    return [*nodes_with_feature, *iter_member_nodes(line, "nodes", nodes, {})]


def _list_nodes_with_feature(feature: str, nodes: Mapping[str, SlurmRecord]) -> list[str]:
    return [name for name, node in nodes.items() if feature in node.get_list("features")]
