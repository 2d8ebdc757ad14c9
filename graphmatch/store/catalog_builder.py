"""Computes a cluster's catalog from its anchors and blueprints."""

from collections import Counter
from typing import Any

from graphmatch.model.blueprints import EdgeFlags
from graphmatch.model.catalog import Catalog, TypeInfo
from graphmatch.model.node_tiers import WEIGHT, read_weight
from graphmatch.model.resources import (
    EXPIRATION_PROPERTY,
    NODE_TYPES,
    PropertyRule,
    get_parent_path,
)
from graphmatch.model.units import get_unit_ratio
from graphmatch.store.anchoring import Anchoring


def build_catalog(anchoring: Anchoring, schema: tuple[PropertyRule, ...]) -> Catalog:
    """Return the catalog of `anchoring`, with the property rules in `schema`."""
    catalog = Catalog(schema=schema)
    anchor_counts = Counter(entry.blueprint for entry in anchoring.entries.values())
    for key, anchor_count in anchor_counts.items():
        blueprint = anchoring.blueprints[key]
        for index, part in enumerate(blueprint.parts):
            type_info = catalog.types.setdefault(part.type, TypeInfo())
            type_info.count += anchor_count
            type_info.is_pool = part.size is not None
            type_info.is_used_by_non_pool |= bool(part.edge_flags & EdgeFlags.USED_BY_NON_POOL)
            type_info.has_unused_resources |= not part.edge_flags & EdgeFlags.USED
            type_info.contains_anchors |= blueprint.contains_anchors
            type_info.maximum_span = max(type_info.maximum_span, blueprint.span)
            _append_unique(type_info.anchor_types, blueprint.type)
            _append_unique(type_info.child_pool_types, *part.child_pool_types)
            if type_info.is_pool:
                _append_unique(type_info.units, part.unit)
            if blueprint.contains_anchors or blueprint.containers >> index & 1:
                _append_unique(
                    type_info.descendant_type_sets, sorted(blueprint.get_types_below(index))
                )
            if part.type == "license" and index:
                _append_unique(type_info.license_names, part.name)
            if part.type == "core" and "threads" in part.properties:
                _append_unique(catalog.threads, part.properties["threads"])
    positions_by_type: dict[str, list[int]] = {}
    license_names = set()
    for anchor, _, position, _ in anchoring.entries.values():
        positions_by_type.setdefault(anchor.type, []).append(position)
        if anchor.type == "license":
            license_names.add(anchor.name)
        if type(expiration := anchor.properties.get(EXPIRATION_PROPERTY)) in (int, float):
            catalog.expiration = expiration
    for resource_type, type_info in catalog.types.items():
        type_info.positions = (
            (min(positions_by_type[resource_type]), max(positions_by_type[resource_type]))
            if resource_type in positions_by_type
            else (0, 0)
        )
        type_info.license_names = (
            sorted({*type_info.license_names, *license_names}) if resource_type == "license" else []
        )
        base_unit = type_info.units[0] if type_info.units else None
        type_info.units = sorted(
            type_info.units, key=lambda unit: get_unit_ratio(unit, base_unit) or 1
        )
    for edge_type, source, target in sorted(anchoring.edges):
        type_info = catalog.types[_get_resource_type(anchoring, source)]
        _append_unique(
            type_info.has_a_types if edge_type == "HAS_A" else type_info.used_types,
            _get_resource_type(anchoring, target),
        )
    catalog.node_weights = collect_node_weights(anchoring)
    return catalog


def collect_node_weights(anchoring: Anchoring) -> list[tuple[list[str], list[float]]]:
    """Return the value of `Catalog.node_weights`."""
    node_classes = {
        (key, read_weight(anchor.properties.get(WEIGHT)))
        for anchor, key, _, _ in anchoring.entries.values()
        if anchor.type in NODE_TYPES
    }
    if len({weight for _, weight in node_classes}) < 2:
        return []
    weights: dict[tuple[str, ...], set[float]] = {}
    for key, weight in node_classes:
        types = tuple(sorted(anchoring.blueprints[key].get_types_below(0)))
        weights.setdefault(types, set()).add(weight)
    return [(list(types), sorted(weights[types])) for types in sorted(weights)]


def _get_resource_type(anchoring: Anchoring, path: str) -> str:
    anchor = path
    while anchor not in anchoring.entries:
        anchor = get_parent_path(anchor)
    blueprint = anchoring.blueprints[anchoring.entries[anchor].blueprint]
    return blueprint.parts[blueprint.index[path[len(anchor) :]]].type


def _append_unique(items: list[Any], *values: object) -> None:
    items += [value for value in values if value not in items]
