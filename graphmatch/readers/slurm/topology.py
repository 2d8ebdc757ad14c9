"""Switches, blocks and rings, from topology.yaml or else topology.conf."""

from collections.abc import Container, Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from graphmatch.formats import documents, hostlists
from graphmatch.formats.documents import Field, describe_value, format_unknown_word
from graphmatch.model.resources import Edge, Resource
from graphmatch.readers.slurm import tree
from graphmatch.readers.slurm.conf_parser import SlurmConfParser, iter_unknown_key_warnings
from graphmatch.readers.slurm.settings import SlurmRecord, SlurmSetting

_TYPES_BY_KEY = {"switchname": "switch", "blockname": "block", "ringname": "ring"}
_KEYS = ("SwitchName", "BlockName", "RingName", "Nodes", "Switches", "LinkSpeed", "BlockSizes")
_PLUGINS = {"tree": ("switches", "switch"), "block": ("blocks", "block"), "ring": ("rings", "ring")}


def read_topology(
    parser: SlurmConfParser, nodes: Container[str], warnings: list[str]
) -> Iterator[tuple[Resource, list[Edge]]]:
    """Yield each switch, block or ring, with HAS_A edges to its nodes and child switches."""
    groups: dict[tuple[str, str], SlurmRecord] = {}
    for line in _iter_topology_lines(parser, warnings):
        warnings.extend(iter_unknown_key_warnings(line, _KEYS))
        if line.first_key in _TYPES_BY_KEY:
            key = (
                _TYPES_BY_KEY[line.first_key],
                tree.check_name(line.first_setting.value, line.first_setting),
            )
            if groups.setdefault(key, line) is not line:
                raise line.first_setting.make_error(
                    f"the {key[0]} {describe_value(key[1])} is defined twice."
                )
        elif line.first_key != "blocksizes":
            raise line.first_setting.make_error(
                format_unknown_word("key", line.first_setting.key, _KEYS[:3])
            )
    _check_switches(
        {name: line for (resource_type, name), line in groups.items() if resource_type == "switch"}
    )
    for (resource_type, name), line in groups.items():
        node_names = line.get_hostlist("nodes")
        if missing := hostlists.compress_hostlist(node for node in node_names if node not in nodes):
            warnings.append(
                line["nodes"].format_warning(f"{name} has nodes that do not exist: {missing}.")
            )
        group = tree.make_named_resource(resource_type, name)
        edges = tree.make_has_a_edges(group, "node", (node for node in node_names if node in nodes))
        yield group, edges + tree.make_has_a_edges(group, "switch", line.get_hostlist("switches"))


def _check_switches(switches: dict[str, SlurmRecord]) -> None:
    """Raise `InputError` if `switches` has an undefined child or a cycle."""
    children = {name: line.get_hostlist("switches") for name, line in switches.items()}
    for name, child_names in children.items():
        for child in child_names:
            if child not in switches:
                raise switches[name]["switches"].make_error(
                    format_unknown_word("switch", child, switches)
                )
    try:
        TopologicalSorter(children).prepare()
    except CycleError as error:
        name = error.args[1][0]
        raise switches[name].first_setting.make_error(
            f"the switch {describe_value(name)} is below itself."
        ) from None


def _iter_topology_lines(parser: SlurmConfParser, warnings: list[str]) -> Iterator[SlurmRecord]:
    if path := parser.find_file("topology.yaml"):
        yield from _iter_yaml_lines(path, warnings)
    elif path := parser.find_file("topology.conf"):
        yield from parser.parse_file(path)


def _iter_yaml_lines(path: Path, warnings: list[str]) -> Iterator[SlurmRecord]:
    """Yield topology.conf records for the topology.yaml at `path`.

    Only one topology per plugin is loaded, so that `--switches` refers to one tree: the cluster's
    default, or else the first.
    """
    document = documents.parse_document(documents.read_text(path), str(path))
    known_keys = ("topology", "cluster_default", "flat", "torus3d", *_PLUGINS)
    topologies = (
        [item.read_mapping(known_keys) for item in document.read_list()] if document.value else []
    )
    topologies.sort(
        key=lambda keys: not ("cluster_default" in keys and keys["cluster_default"].read_boolean())
    )
    unused_plugins = dict(_PLUGINS)
    for topology in topologies:
        for plugin, body in topology.items():
            if plugin in unused_plugins:
                plural, resource_type = unused_plugins.pop(plugin)
                groups = body.read_mapping((plural, "block_sizes")).get(plural)
                yield from (
                    _to_conf_record(group, resource_type)
                    for group in (groups.read_list() if groups else ())
                )
            elif plugin in (*_PLUGINS, "torus3d"):
                position = body.get_position(at_key=True)
                warnings.append(f"{position}: this {plugin} topology is not loaded.")


def _to_conf_record(group: Field, resource_type: str) -> SlurmRecord:
    """Return the topology.conf record that is equivalent to the YAML mapping `group`."""
    fields = group.read_mapping(
        (resource_type, "nodes", "children")
        if resource_type == "switch"
        else (resource_type, "nodes")
    )
    if resource_type not in fields:
        raise group.make_error(f'this {resource_type} lacks its name, the key "{resource_type}".')
    record = SlurmRecord()
    for name, key in (
        (resource_type, f"{resource_type}name"),
        ("nodes", "nodes"),
        ("children", "switches"),
    ):
        if field := fields.get(name):
            value = ",".join(item.read_string() for item in field.read_list(or_one=True))
            position = field.get_position()
            record[key] = SlurmSetting(
                name, value, position.source, position.line, position.column, position.text
            )
    return record
