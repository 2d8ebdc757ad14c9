"""Expansion of a job's holds into the resources and nodes that they grant."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Job
from graphmatch.model.resources import (
    NODE_TYPES,
    Inventory,
    Resource,
    get_parent_path,
    parse_name_index,
)

_HOST_NAME = re.compile(r"\w[\w.+@-]*")


@dataclass(slots=True)
class NodeShare:
    """The cores and GPUs that a job is granted on `node`."""

    node: Resource
    cores: list[Resource] = field(default_factory=list)
    gpus: list[Resource] = field(default_factory=list)


def get_owned_paths(job: Job, inventory: Inventory) -> set[str]:
    """Return the paths that `job` holds exclusively, and their descendants that are up.

    A path that is held directly is included whatever its status.
    """
    owned = {hold.path for hold in job.holds if hold.exclusive}
    for resource in inventory.resources:
        if resource.status == "up" and get_parent_path(resource.path) in owned:
            owned.add(resource.path)
    return owned


def map_paths_to_nodes(inventory: Inventory) -> dict[str, Resource]:
    """Map the path of each node, and of each of its descendants, to that node."""
    nodes: dict[str, Resource] = {}
    for resource in inventory.resources:
        node = (
            resource if resource.type in NODE_TYPES else nodes.get(get_parent_path(resource.path))
        )
        if node is not None:
            nodes[resource.path] = node
    return nodes


def list_node_shares(job: Job, inventory: Inventory) -> list[NodeShare]:
    """Return a share for each node on which `job` is granted a resource, sorted by rank."""
    granted = get_owned_paths(job, inventory) | {hold.path for hold in job.holds}
    nodes = map_paths_to_nodes(inventory)
    shares: dict[str, NodeShare] = {}
    for resource in inventory.resources:
        if resource.path in granted and (node := nodes.get(resource.path)):
            share = shares.get(node.path) or shares.setdefault(node.path, NodeShare(node))
            if resource.type in ("core", "gpu"):
                (share.cores if resource.type == "core" else share.gpus).append(resource)
    return sorted(shares.values(), key=lambda share: share.node.rank or 0)


def get_logical_id(part: Resource) -> int:
    """Return the index of the core or GPU `part` within its node, or -1 if it has none.

    The `id` property takes precedence. The loader sets it where the name does not give the index.
    """
    logical_id = part.properties.get("id")
    if type(logical_id) is not int:
        logical_id = parse_name_index(part.name, part.type)
    return -1 if logical_id is None else logical_id


def list_logical_ids(parts: Iterable[Resource]) -> list[int]:
    return sorted(map(get_logical_id, parts))


def get_host_name(node: Resource) -> str:
    """Return the name of `node`, or raise InputError if it is not a valid host name.

    Hostlists and MPI files have no quoting, so special characters would be parsed as syntax.
    """
    if not _HOST_NAME.fullmatch(node.name):
        raise InputError(
            f"the node {describe_value(node.name)} has no host name that this format can hold."
        )
    return node.name
