"""Conversion of an R document to holds, for adopting a job that Flux allocated."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from graphmatch.formats.documents import describe_value, wrap_value
from graphmatch.model.errors import format_suggestion
from graphmatch.model.jobs import Hold
from graphmatch.model.resources import NODE_TYPES, Inventory, Resource, list_ancestor_paths
from graphmatch.readers.numbering import get_logical_id
from graphmatch.readers.r_document import (
    SOURCE_NAME,
    ExecutionTarget,
    read_execution,
    read_targets,
    read_times,
)


def read_r_holds(
    document: Mapping[str, Any], inventory: Inventory
) -> tuple[list[Hold], float | None, float | None]:
    """Return the holds, start time and end time of the R `document`.

    If it lists all cores of a node, the hold is on the node. `inventory` must include the
    nodes that `document` lists, and their descendants.
    """
    execution = read_execution(wrap_value(document, SOURCE_NAME))
    nodes = {
        resource.path: resource for resource in inventory.resources if resource.type in NODE_TYPES
    }
    nodes_by_name = defaultdict(list)
    for node in nodes.values():
        nodes_by_name[node.name.lower()].append(node)
    parts = _index_parts_by_node(inventory, nodes)
    held_by_node: dict[str, dict[str, Resource]] = defaultdict(dict)
    for target in read_targets(execution):
        path = _find_node(target, nodes_by_name).path
        held_by_node[path] |= {part.path: part for part in _find_parts(target, parts[path])}
    holds = []
    for path, held in held_by_node.items():
        cores = [part.path for part in parts[path].values() if part.type == "core"]
        is_whole_node = all(core in held for core in cores) if cores else not held
        holds += [_make_hold(part) for part in ([nodes[path]] if is_whole_node else held.values())]
    if not holds:
        raise execution["r_lite"].make_error("it lists no cores or GPUs.")
    return holds, *read_times(execution)


def _make_hold(resource: Resource) -> Hold:
    if resource.size is None:
        return Hold(resource.path, resource.type)
    return Hold(resource.path, resource.type, resource.size, exclusive=False)


def _index_parts_by_node(
    inventory: Inventory, nodes: Mapping[str, Resource]
) -> dict[str, dict[tuple[str, int | None], Resource]]:
    """Map each path of `nodes` to that node's descendants by (type, logical id)."""
    parts: dict[str, dict[tuple[str, int | None], Resource]] = {path: {} for path in nodes}
    for resource in inventory.resources:
        if get_logical_id(resource) is not None:
            for path in list_ancestor_paths(resource.path):
                if path in nodes:
                    parts[path][resource.type, get_logical_id(resource)] = resource
    return parts


def _find_node(target: ExecutionTarget, nodes_by_name: Mapping[str, list[Resource]]) -> Resource:
    """Return the node for `target.host`. Ties are broken by exact spelling, then by rank."""
    matches = nodes_by_name.get(target.host.lower())
    if not matches:
        suggestion = format_suggestion(target.host, nodes_by_name)
        raise target.origin.make_error(
            f"no node is called {describe_value(target.host)}.{suggestion}"
        )
    exact_matches = [node for node in matches if node.name == target.host] or matches
    candidates = [node for node in exact_matches if node.rank == target.rank] or exact_matches
    if candidates[1:]:
        paths = ", ".join(node.path for node in candidates[:5])
        raise target.origin.make_error(
            f"{describe_value(target.host)} fits several nodes: {paths}."
        )
    return candidates[0]


def _find_parts(
    target: ExecutionTarget, parts: Mapping[tuple[str, int | None], Resource]
) -> list[Resource]:
    target_parts = []
    for resource_type, logical_ids in target.parts.items():
        for logical_id in logical_ids:
            if (resource_type, logical_id) not in parts:
                raise target.origin.make_error(
                    f"{target.host} has no {resource_type} number {logical_id}."
                )
            target_parts.append(parts[resource_type, logical_id])
    return target_parts
