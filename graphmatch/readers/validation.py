"""Validation and normalization of the draft that any reader returns."""

import re
from collections import Counter
from math import isfinite

from graphmatch.formats.documents import describe_value, format_unknown_word
from graphmatch.model.errors import InputError, Position
from graphmatch.model.resources import (
    NODE_TYPES,
    RESERVED_TYPES,
    STATUSES,
    Inventory,
    normalize_type_name,
)
from graphmatch.model.units import get_unit_ratio
from graphmatch.readers import limits
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.edges import check_edges
from graphmatch.readers.numbering import assign_logical_ids, assign_node_ranks
from graphmatch.readers.properties import is_plain_text, normalize_properties
from graphmatch.readers.schema import check_schema

_TYPE_NAME_PATTERN = re.compile(r"[a-z][a-z0-9_-]{0,63}")
_MAX_SIZE = 2**63 - 1


def validate_draft(draft: ClusterDraft) -> Inventory:
    """Validate and normalize `draft` in place, and return it as an inventory.

    Raise `InputError` at the origin of the first invalid resource or edge.
    """
    if not draft.resources:
        raise InputError("it describes no resources.", Position(draft.source))
    limits.check_resource_count(len(draft.resources), Position(draft.source))
    _normalize_types(draft)
    node_path_by_path = _check_paths(draft)
    _normalize_pools(draft)
    assign_node_ranks(draft)
    assign_logical_ids(draft, node_path_by_path)
    normalize_properties(draft)
    check_schema(draft)
    check_edges(draft, node_path_by_path)
    _warn_of_duplicate_node_names(draft)
    warnings = tuple(dict.fromkeys(draft.warnings))
    return Inventory(draft.resources, sorted(draft.edges), draft.schema, warnings)


def _normalize_types(draft: ClusterDraft) -> None:
    """Normalize each resource's type name, and validate its type and status."""
    normalized_types: dict[str, str] = {}
    for index, resource in enumerate(draft.resources):
        resource_type = normalized_types.get(resource.type)
        if resource_type is None:
            resource_type = normalized_types[resource.type] = normalize_type_name(resource.type)
            if not _TYPE_NAME_PATTERN.fullmatch(resource_type):
                rule = 'begin with a letter, and use up to 64 letters, digits, "_" and "-"'
                raise draft.make_error(
                    index, f"{describe_value(resource.type)} cannot be a type: {rule}."
                )
            if resource_type in RESERVED_TYPES:
                raise draft.make_error(
                    index, f'graphmatch needs the type "{resource_type}". Choose another.'
                )
        if resource_type != resource.type:
            draft.update_resource(index, type=resource_type)
        if resource.status not in STATUSES:
            raise draft.make_error(index, format_unknown_word("status", resource.status, STATUSES))


def _check_paths(draft: ClusterDraft) -> dict[str, str]:
    """Validate names and paths, and map each path to the path of its compute node.

    A node maps to itself, and a resource outside all nodes maps to "".
    """
    node_path_by_path = {"": ""}
    for index, resource in enumerate(draft.resources):
        path, name = resource.path, resource.name
        if "/" in name or not is_plain_text(name):
            rule = 'it must not be blank, or have "/" or control characters'
            raise draft.make_error(index, f"{describe_value(name)} cannot be a name: {rule}.")
        parent_path, separator, basename = path.rpartition("/")
        if basename != name or not separator:
            raise draft.make_error(index, f'the path {describe_value(path)} must end in "/{name}".')
        if len(path) > 2 * limits.MAX_DEPTH:
            limits.check_depth(path.count("/"), draft.origins[index])
            limits.check_path_length(len(path), draft.origins[index])
        if path in node_path_by_path:
            raise draft.make_error(index, f"two resources have the path {path}. Rename one.")
        node_path = node_path_by_path.get(parent_path)
        if node_path is None:
            raise draft.make_error(
                index, f"the container of {describe_value(path)} must come before it."
            )
        if resource.type in NODE_TYPES:
            if node_path:
                raise draft.make_error(index, f"the node {name} lies inside the node {node_path}.")
            node_path = path
        node_path_by_path[path] = node_path
    del node_path_by_path[""]
    return node_path_by_path


def _normalize_pools(draft: ClusterDraft) -> None:
    """Give size 1 to the unsized resources of each pool type, and validate sizes and units."""
    first_pools = {
        resource.type: resource
        for resource in reversed(draft.resources)
        if resource.size is not None
    }
    checked_signatures = set()
    for index, resource in enumerate(draft.resources):
        first_pool = first_pools.get(resource.type)
        if first_pool is None:
            if resource.unit is not None:
                raise draft.make_error(index, f"{resource.name} has a unit, so it needs a size.")
            continue
        if resource.size is None:
            draft.update_resource(index, size=1)
        signature = (resource.type, resource.size, resource.unit)
        if signature not in checked_signatures:
            checked_signatures.add(signature)
            _check_pool(draft, index)
            if get_unit_ratio(resource.unit, first_pool.unit) is None:
                unit_description, first_unit_description = (
                    f"is in {pool.unit}" if pool.unit else "has no unit"
                    for pool in (resource, first_pool)
                )
                raise draft.make_error(
                    index,
                    f"{resource.path} {unit_description}, "
                    f"but {first_pool.path} {first_unit_description}. "
                    "Pools of one type need units that convert.",
                )


def _check_pool(draft: ClusterDraft, index: int) -> None:
    pool = draft.resources[index]
    if pool.type in NODE_TYPES:
        raise draft.make_error(
            index, 'a node cannot have a size. For several nodes, give a "count".'
        )
    if pool.size is None or not (0 <= pool.size <= _MAX_SIZE and isfinite(pool.size)):
        raise draft.make_error(index, f"the size of {pool.name} must be from 0 to {_MAX_SIZE:,}.")
    if pool.unit is not None and not is_plain_text(pool.unit):
        raise draft.make_error(index, f"{describe_value(pool.unit)} cannot be a unit.")


def _warn_of_duplicate_node_names(draft: ClusterDraft) -> None:
    name_counts = Counter(
        resource.name
        for resource in draft.resources
        # Flux's ranks on one host have one name by design.
        if resource.type in NODE_TYPES
        and not resource.path.endswith(f"/broker{resource.rank}/{resource.name}")
    )
    if duplicate_names := [name for name, count in name_counts.items() if count > 1]:
        suffix = (
            f", and so for {len(duplicate_names) - 1} more names" if duplicate_names[1:] else ""
        )
        draft.warnings.append(
            f"Several nodes are called {duplicate_names[0]}{suffix}; use their paths."
        )
