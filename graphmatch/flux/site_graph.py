"""Builds the cluster for a Flux instance, from its R and the site's graph if there is one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphmatch.formats.documents import wrap_value
from graphmatch.model.errors import InputError
from graphmatch.model.resources import (
    Inventory,
    PropertyRule,
    Resource,
    get_parent_path,
    to_stored_property,
)
from graphmatch.readers import read_cluster
from graphmatch.readers.numbering import NUMBERED_TYPES, get_logical_id
from graphmatch.readers.r_cluster import match_targets, read_properties_by_rank
from graphmatch.readers.r_document import (
    SOURCE_NAME,
    ExecutionTarget,
    read_execution,
    read_targets,
)
from graphmatch.writers.grants import map_paths_to_nodes

SOURCE_PROPERTY = "flux_source"  # marks the root of a cluster that is built from R alone
ADDED_PROPERTY = "flux_properties"  # lists the properties that a node has from R


def build_inventory(
    document: Mapping[str, Any], stored: Inventory | None, site: Inventory | None
) -> Inventory:
    """Return the cluster to load for the R `document`, or raise InputError.

    It is based on `site`, or else on `stored` unless that was itself built from an R. Nothing is
    ever removed from `stored`, which may be the only copy.
    """
    if site:
        return _fit_to_instance(site, document, may_remove=True)
    if stored and SOURCE_PROPERTY not in stored.resources[0].properties:
        try:
            return _fit_to_instance(stored, document, may_remove=False)
        except InputError as error:
            raise InputError(
                f"the loaded cluster is not this Flux instance's: {error.message} Give the site's "
                "graph with --cluster, or use another database."
            ) from None
    # The instance's expiration can change, so it bounds each job's R and is not stored.
    execution = {**document["execution"], "starttime": 0, "expiration": 0}
    inventory = read_cluster({**document, "execution": execution})
    root, *others = inventory.resources
    root = root._replace(properties={**root.properties, SOURCE_PROPERTY: SOURCE_NAME})
    return _fit_to_instance(replace(inventory, resources=[root, *others]), document, True)


def _fit_to_instance(site: Inventory, document: Mapping[str, Any], may_remove: bool) -> Inventory:
    """Return `site` with Flux's ranks and properties, and only the cores and GPUs that Flux has."""
    execution = read_execution(wrap_value(document, SOURCE_NAME))
    targets, properties = read_targets(execution), read_properties_by_rank(execution)
    indexes = match_targets(site.resources, targets)
    targets_by_path = {}
    for target in targets:
        if target.rank not in indexes:
            raise InputError(f'it has no node "{target.host}" for rank {target.rank}.')
        targets_by_path[site.resources[indexes[target.rank]].path] = target
    removed_paths = _find_surplus_parts(site, targets_by_path)
    if removed_paths and not may_remove:
        raise InputError(f"Flux does not have {min(removed_paths)}.")
    resources, added_names = [], set[str]()
    for resource in site.resources:
        if resource.path in removed_paths or get_parent_path(resource.path) in removed_paths:
            removed_paths.add(resource.path)
            continue
        if resource.rank is not None:
            rank = targets_by_path[resource.path].rank if resource.path in targets_by_path else None
            resource = _update_node(
                resource, rank, properties.get(-1 if rank is None else rank, ())
            )
            added_names.update(resource.properties.get(ADDED_PROPERTY, ()))
        resources.append(resource)
    edges = [edge for edge in site.edges if removed_paths.isdisjoint(edge[1:])]
    schema = _extend_schema(site.schema, added_names)
    return read_cluster(Inventory(resources, edges, schema, site.warnings))


def _find_surplus_parts(site: Inventory, targets: Mapping[str, ExecutionTarget]) -> set[str]:
    """Return the paths of the cores and GPUs that the target of their node does not have.

    Raise InputError if a target has one that its node lacks.
    """
    missing = {
        path: {(name, index) for name in NUMBERED_TYPES for index in target.parts.get(name, ())}
        for path, target in targets.items()
    }
    nodes, surplus_paths = map_paths_to_nodes(site), set()
    for resource in site.resources:
        node = nodes.get(resource.path)
        if resource.type in NUMBERED_TYPES and node and node.path in missing:
            try:
                missing[node.path].remove((resource.type, get_logical_id(resource)))  # type: ignore[arg-type]
            except KeyError:
                surplus_paths.add(resource.path)
    for path, parts in missing.items():
        if parts:
            resource_type, index = min(parts)
            raise InputError(f"{path} has no {resource_type} number {index}, which Flux has.")
    return surplus_paths


def _update_node(node: Resource, rank: int | None, flux_names: Sequence[str]) -> Resource:
    """Return `node` with `rank`, and with `flux_names` in place of those from an earlier R."""
    stale_names = {ADDED_PROPERTY, *node.properties.get(ADDED_PROPERTY, ())}
    properties = {key: value for key, value in node.properties.items() if key not in stale_names}
    if added_names := sorted(set(map(to_stored_property, flux_names)).difference(properties)):
        properties |= dict.fromkeys(added_names, True) | {ADDED_PROPERTY: added_names}
    return node._replace(rank=rank, properties=properties)


def _extend_schema(schema: tuple[PropertyRule, ...], names: set[str]) -> tuple[PropertyRule, ...]:
    """Return `schema` with a rule for each of the properties `names`, unless it is empty."""
    if not schema:
        return schema
    rules = [PropertyRule(name, "string") for name in (SOURCE_PROPERTY, ADDED_PROPERTY)]
    rules += [PropertyRule(name, "boolean") for name in sorted(names)]
    declared_names = {rule.name for rule in schema}
    return (*schema, *(rule for rule in rules if rule.name not in declared_names))
