"""hwloc's XML, versions 1 to 3: one machine's sockets, cores, memory, GPUs and disks."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from graphmatch.formats import hostlists
from graphmatch.model.errors import InputError, Position
from graphmatch.model.resources import Resource
from graphmatch.readers import limits
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.flux import DEFAULT_ROOT_NAME, is_explicit_name
from graphmatch.readers.hwloc_objects import HwlocObject, HwlocPart, iter_parts, read_objects
from graphmatch.readers.xml_tree import XmlElement


def read_hwloc(root: XmlElement, hosts: str | None) -> ClusterDraft:
    """Return a cluster with one copy of the machine in `root` for each host in `hosts`.

    If `hosts` is None, the cluster has one node with the machine's own hostname.
    """
    objects = list(read_objects(root))
    machines = [hwloc_object for hwloc_object in objects if hwloc_object.type == "machine"]
    if len(machines) != 1:
        message = f"expected one object of type Machine, not {len(machines)}."
        raise InputError(message, root.position)
    machine = machines[0]
    hostnames = (
        hostlists.expand_hostlist(hosts)
        if hosts is not None
        else [machine.get_info("hostname") or "node0"]
    )
    if not hostnames:
        raise InputError("the list of hosts is empty.", Position(root.position.source))
    node_resources = list(_iter_node_resources(list(iter_parts(machine, objects))))
    limits.check_resource_count(1 + len(hostnames) * (1 + len(node_resources)), machine.position)
    properties = _get_node_properties(machine, objects)
    draft = ClusterDraft(root.position.source, lenient=True)
    draft.add_resource(
        Resource(f"/{DEFAULT_ROOT_NAME}", DEFAULT_ROOT_NAME, "cluster"), root.position
    )
    for name in hostnames:
        path, named = f"/{DEFAULT_ROOT_NAME}/{name}", is_explicit_name(name, "node")
        limits.check_path_length(len(path), machine.position)
        draft.add_resource(
            Resource(path, name, "node", properties=properties, named=named), machine.position
        )
        for part, position in node_resources:
            draft.add_resource(Resource(path + part.path, *part[1:]), position)
    return draft


def _get_node_properties(machine: HwlocObject, objects: list[HwlocObject]) -> dict[str, Any]:
    model = next(filter(None, (hwloc_object.get_info("cpumodel") for hwloc_object in objects)), "")
    properties = {"arch": machine.get_info("architecture"), "cpu_model": model}
    return {key: value for key, value in properties.items() if value}


def _iter_node_resources(parts: list[HwlocPart]) -> Iterator[tuple[Resource, Position]]:
    """Yield each of `parts` as a resource with a node-relative path, and its source position.

    A part's parent is the socket whose cpuset includes the part's. The XML nesting is not used,
    because version 1 puts memory and devices above their socket.
    """
    type_counts: Counter[str] = Counter()
    sockets: list[tuple[int, str]] = []
    for part in sorted(parts, key=lambda part: part.type != "socket"):
        name = f"{part.type}{type_counts[part.type]}"
        type_counts[part.type] += 1
        cpuset = part.source.cpuset
        parent_path = next(
            (
                path
                for socket_cpuset, path in sockets
                if cpuset and cpuset & socket_cpuset == cpuset
            ),
            "",
        )
        if part.type == "socket":
            parent_path = ""
            sockets.append((cpuset, f"/{name}"))
        resource = Resource(f"{parent_path}/{name}", name, part.type, part.size, part.unit)
        yield resource._replace(properties=part.properties), part.source.position
