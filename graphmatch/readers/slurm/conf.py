"""Reader of slurm.conf, and of the GRES and topology files in its directory."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from graphmatch.formats import slurm_values
from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError, Position, format_suggestion
from graphmatch.model.resources import Edge, Inventory, Resource, Status
from graphmatch.readers.limits import check_edge_count, check_resource_count
from graphmatch.readers.slurm import gres, tree
from graphmatch.readers.slurm.conf_parser import SlurmConfParser, iter_unknown_key_warnings
from graphmatch.readers.slurm.nodes import NodeHardware, SlurmNode, parse_node_status, read_hardware
from graphmatch.readers.slurm.partitions import iter_member_nodes, read_partitions
from graphmatch.readers.slurm.settings import SlurmRecord
from graphmatch.readers.slurm.topology import read_topology

_NODE_KEYS = (
    *("NodeName", "Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore"),
    *("CPUs", "CoreSpecCount", "CpuSpecList", "RealMemory", "MemSpecLimit", "TmpDisk", "Gres"),
    *("Features", "State", "Reason", "Weight", "NodeAddr", "NodeHostname", "BcastAddr", "Port"),
    *("CpuBind", "Parameters", "RestrictedCoresPerGPU", "SuspendTime", "TRESWeights"),
)
_LIST_KEYS = ("nodename", "partitionname", "nodeset", "downnodes")
# A line that begins with one of these keys lacks a preceding backslash or its first key.
_NON_LEADING_KEYS = {key.lower() for key in _NODE_KEYS[:15]} | {"nodes", "maxtime", "default"}
_OTHER_FILE_KEYS = {"name", "autodetect", "switchname", "blockname", "ringname"}


def read_conf(text: str, path: Path | None) -> Inventory:
    """Return the inventory of the slurm.conf `text`. Other files are found relative to `path`."""
    source = str(path or "slurm.conf")
    parser = SlurmConfParser(path.parent if path else None)
    warnings: list[str] = []
    cluster_settings, lines = _group_records(parser.parse_text(text, source), warnings)
    nodes = _index_node_lines(lines["nodename"])
    if not nodes:
        raise InputError("it defines no nodes: it has no line NodeName=.", Position(source))

    for record in (cluster_settings, *lines["partitionname"]):
        if "cr_socket" in record.get_text("selecttypeparameters").lower():
            message = "CR_Socket is read as CR_Core: a request holds cores, not whole sockets."
            warnings.append(record["selecttypeparameters"].format_warning(message))
    resources = [tree.make_root(cluster_settings.get_text("clustername"))]
    statuses = _read_down_nodes(lines["downnodes"], nodes)
    for rank, (name, hardware) in enumerate(
        _read_hardware_by_node(parser, nodes, cluster_settings, warnings).items()
    ):
        status = statuses.get(name) or parse_node_status(nodes[name].get_text("state"))
        resources += tree.build_node_resources(SlurmNode(name, hardware, status), rank)
    edges: list[Edge] = []
    for group, links in chain(
        read_partitions(lines["partitionname"], lines["nodeset"], nodes, cluster_settings),
        read_topology(parser, nodes, warnings),
    ):
        resources.append(group)
        edges += links
        check_edge_count(len(edges), Position(source))
    return tree.build_inventory(resources + _read_licenses(cluster_settings), edges, warnings)


def _group_records(
    records: Iterable[SlurmRecord], warnings: list[str]
) -> tuple[SlurmRecord, Mapping[str, Sequence[SlurmRecord]]]:
    """Return the cluster-wide settings, and the other `records` grouped by their first key.

    Each node and partition record includes the DEFAULT settings that precede it.
    """
    cluster_settings = SlurmRecord()
    lines: defaultdict[str, list[SlurmRecord]] = defaultdict(list)
    defaults: defaultdict[str, SlurmRecord] = defaultdict(SlurmRecord)
    for record in records:
        first_key, first_setting = record.first_key, record.first_setting
        if first_key in _OTHER_FILE_KEYS or (
            first_key == "nodename" and record.keys() & _OTHER_FILE_KEYS
        ):
            raise first_setting.make_error(
                "this is a line of gres.conf or topology.conf. Load the slurm.conf beside it."
            )
        if first_key == "nodename":
            warnings.extend(iter_unknown_key_warnings(record, _NODE_KEYS))
        if first_key in ("nodename", "partitionname") and first_setting.value.upper() == "DEFAULT":
            defaults[first_key] = SlurmRecord(defaults[first_key] | record)
        elif first_key in _LIST_KEYS:
            lines[first_key].append(
                SlurmRecord({first_key: first_setting} | defaults[first_key] | record)
            )
        elif record.keys() & _NON_LEADING_KEYS and first_key not in ("frontendname", "poweraction"):
            hint = format_suggestion(
                first_key, ("NodeName", "PartitionName", "NodeSet", "DownNodes")
            )
            hint = (
                hint
                if first_key not in _NON_LEADING_KEYS and hint
                else " Does the line above lack a backslash?"
            )
            raise first_setting.make_error(
                f"this line cannot begin with {first_setting.key}.{hint}"
            )
        else:
            cluster_settings |= record
    return cluster_settings, lines


def _index_node_lines(lines: Iterable[SlurmRecord]) -> dict[str, SlurmRecord]:
    """Map each node name in `lines` to the line that defines it, in Slurm's node order."""
    nodes: dict[str, SlurmRecord] = {}
    for line in lines:
        first_setting = line.require_setting("NodeName")
        for name in line.get_hostlist("nodename"):
            if name in tree.GROUP_NAMES.values():
                raise first_setting.make_error(
                    f"a node cannot be called {describe_value(name)}: that path is reserved."
                )
            if tree.check_name(name, first_setting) in nodes:
                first_position = nodes[name].first_setting.position
                raise first_setting.make_error(
                    f"the node {describe_value(name)} is already defined at {first_position}."
                )
            nodes[name] = line
        check_resource_count(len(nodes), first_setting.position)
    return {name: nodes[name] for name in sorted(nodes, key=slurm_values.get_node_sort_key)}


def _read_hardware_by_node(
    parser: SlurmConfParser,
    nodes: Mapping[str, SlurmRecord],
    cluster_settings: SlurmRecord,
    warnings: list[str],
) -> dict[str, NodeHardware]:
    """Map each name in `nodes` to its hardware, parsing each distinct set of lines once."""
    path = parser.find_file("gres.conf")
    gres_lines = gres.group_lines_by_node(parser.parse_file(path) if path else (), nodes)
    reserve_first_cores = (
        "spec_cores_first" in cluster_settings.get_text("schedulerparameters").lower()
    )
    hardware_cache: dict[tuple[int, ...], NodeHardware] = {}
    hardware_by_node: dict[str, NodeHardware] = {}
    resource_count = 0
    for name, line in nodes.items():
        key = tuple(map(id, (line, *gres_lines[name])))
        if key not in hardware_cache:
            hardware_cache[key] = read_hardware(
                line, warnings, gres_lines[name], reserve_first_cores=reserve_first_cores
            )
        hardware_by_node[name] = hardware_cache[key]
        resource_count += 1 + len(tree.get_node_parts(hardware_cache[key]))
        check_resource_count(resource_count, line.first_setting.position)
    return hardware_by_node


def _read_down_nodes(
    lines: Iterable[SlurmRecord], nodes: Mapping[str, SlurmRecord]
) -> dict[str, Status]:
    """Return the status of each node in the DownNodes `lines`."""
    return {
        name: "drained" if parse_node_status(line.get_text("state")) == "drained" else "down"
        for line in lines
        for name in iter_member_nodes(line, "downnodes", nodes, {})
    }


def _read_licenses(cluster_settings: SlurmRecord) -> list[Resource]:
    setting = cluster_settings.get_setting("licenses")
    if setting is None:
        return []
    return [
        tree.make_named_resource("license", tree.check_name(name, setting), size=size)
        for name, size in setting.parse_value(slurm_values.parse_seat_counts).items()
        if size
    ]
