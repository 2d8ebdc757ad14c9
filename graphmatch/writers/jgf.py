"""JGF as Fluxion reads it (RFC 40). Extension fields are under the key `graphmatch`."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from math import inf
from typing import Any

from graphmatch.model.jobs import Hold, Job
from graphmatch.model.resources import (
    Inventory,
    Resource,
    get_parent_path,
    list_ancestor_paths,
    parse_name_index,
)
from graphmatch.model.units import round_amount
from graphmatch.writers.grants import (
    get_logical_id,
    get_owned_paths,
    map_paths_to_nodes,
)

_ADDED_ROOT = Resource("", "cluster0", "cluster")  # Fluxion needs a single root
_RELATIONS = {"containment": "contains", "has_a": "has_a", "uses": "uses"}  # by subsystem


def build_cluster_jgf(inventory: Inventory) -> dict[str, Any]:
    return _build_graph(inventory, ())


def build_job_jgf(job: Job, inventory: Inventory) -> dict[str, Any]:
    """Return the JGF of the resources of `job` and their ancestors.

    The size of a debited pool is the job's peak amount.
    """
    owned = get_owned_paths(job, inventory)
    debits = defaultdict(list)
    for hold in job.holds:
        debits[hold.path].append(hold)
    included = owned.union(debits, *map(list_ancestor_paths, debits))
    resources = [
        r._replace(size=_compute_peak_amount(debits[r.path]))
        if r.size is not None and r.path in debits and r.path not in owned
        else r
        for r in inventory.resources
        if r.path in included
    ]
    edges = [
        edge for edge in inventory.edges if edge.source in included and edge.target in included
    ]
    debited_pools = {r.path for r in resources if r.size is not None and r.path in debits}
    return _build_graph(replace(inventory, resources=resources, edges=edges), owned | debited_pools)


def _compute_peak_amount(debits: list[Hold]) -> float:
    """Return the largest total amount of `debits` that is held at one time."""
    spans = [(hold.amount, *(hold.during or (-inf, None))) for hold in debits]
    return max(
        round_amount(
            sum(n for n, start, end in spans if start <= time and (end is None or time < end))
        )
        for time in {start for _, start, _ in spans}
    )


def _build_graph(inventory: Inventory, exclusive: Collection[str]) -> dict[str, Any]:
    """Return the JGF of `inventory`, with the paths in `exclusive` marked as exclusive."""
    resources = list(inventory.resources)
    extension: dict[str, Any] = {}
    prefix = ""
    if sum(not get_parent_path(resource.path) for resource in resources) != 1:
        resources.insert(0, _ADDED_ROOT)
        prefix, extension["added_root"] = f"/{_ADDED_ROOT.name}", "0"
    if inventory.schema:
        extension["schema"] = {
            rule.name: {"type": rule.type, "required": rule.required and list(rule.on)}
            | ({"description": rule.description} if rule.description else {})
            for rule in inventory.schema
        }
    ids = {resource.path: str(index) for index, resource in enumerate(resources)}
    nodes = map_paths_to_nodes(inventory)
    vertices = [
        {
            "id": ids[r.path],
            "metadata": _build_vertex_metadata(r, prefix, nodes.get(r.path), r.path in exclusive),
        }
        for r in resources
    ]
    subsystems: dict[tuple[str, str], tuple[str, ...]]
    subsystems = {(get_parent_path(r.path), r.path): ("containment",) for r in resources[1:]}
    for edge_type, source, target in inventory.edges:
        subsystems[source, target] = (*subsystems.get((source, target), ()), edge_type.lower())
    edges = [
        {"source": ids[source], "target": ids[target], "metadata": _build_edge_metadata(names)}
        for (source, target), names in subsystems.items()
    ]
    graph = {"directed": True, "nodes": vertices, "edges": edges}
    return {"graph": graph | ({"metadata": {"graphmatch": extension}} if extension else {})}


@cache
def _build_edge_metadata(subsystems: tuple[str, ...]) -> Mapping[str, Any]:
    """Return the metadata of an edge that belongs to all `subsystems`.

    Fluxion allows one edge per vertex pair, so several subsystems use its legacy `name` mapping.
    """
    first = subsystems[0]
    if subsystems[1:]:
        return {"subsystem": first, "name": {name: _RELATIONS[name] for name in subsystems}}
    return {"subsystem": first, "relationship": _RELATIONS[first]}


def _build_vertex_metadata(
    resource: Resource, prefix: str, node: Resource | None, exclusive: bool
) -> dict[str, Any]:
    """Return the metadata of `resource`, omitting keys that have Fluxion's default value."""
    metadata: dict[str, Any] = {
        "type": resource.type,
        "name": resource.name,
        "paths": {"containment": prefix + resource.path},
    }
    extension: dict[str, Any] = {}
    is_numbered = resource.type in ("core", "gpu")
    if is_numbered:
        metadata["id"] = get_logical_id(resource)
    if node is not None:
        metadata["rank"] = node.rank
    if exclusive:
        metadata["exclusive"] = True
    if resource.size is not None:
        metadata |= {"size": int(resource.size), "unit": resource.unit or ""}
        if resource.size % 1 or (resource.size == 1 and not resource.unit):
            extension["size"] = resource.size
    if resource.status != "up":
        metadata["status"] = 1
    if resource.status == "drained":
        extension["drained"] = True
    if resource.named or parse_name_index(resource.name, resource.type) is None:
        extension["named"] = resource.named
    if resource.properties:
        metadata["properties"] = _format_properties(
            resource.properties, "id" if is_numbered else None
        )
        if typed := {
            k: v
            for k, v in resource.properties.items()
            if v is not True and v != metadata["properties"].get(k)
        }:
            extension["properties"] = typed
    return metadata | {"graphmatch": extension} if extension else metadata


def _format_properties(properties: Mapping[str, Any], excluded_key: str | None) -> dict[str, str]:
    """Return `properties` as strings, without `excluded_key`.

    False values are omitted, because Fluxion treats every present property as true.
    """
    return {
        key: "" if value is True else value if isinstance(value, str) else json.dumps(value)
        for key, value in properties.items()
        if value is not False and key != excluded_key
    }
