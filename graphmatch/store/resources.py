"""Reads and writes the cluster's resources, anchor by anchor."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from graphmatch.model.anchors import Anchor
from graphmatch.model.blueprints import Blueprint, EdgeFlags, iter_bits
from graphmatch.model.catalog import get_type_label
from graphmatch.model.resources import (
    RESERVED_PREFIXES,
    RESERVED_PROPERTIES,
    Edge,
    Inventory,
    PropertyRule,
    Resource,
    get_parent_path,
)
from graphmatch.store.anchoring import AnchorEntry, Anchoring
from graphmatch.store.database import Transaction
from graphmatch.store.job_records import to_rows
from graphmatch.store.paging import iter_batches
from graphmatch.store.repositories.anchors import read_blueprints

RESOURCE_BATCH_SIZE = 10_000  # resources per transaction; more need a larger heap, also in recovery


class AnchorRow(NamedTuple):
    label: str
    properties: dict[str, Any]


class PartRow(NamedTuple):
    label: str
    properties: dict[str, Any]
    suffix: str
    parent_index: int


def read_anchoring(
    transaction: Transaction, anchors: Iterable[Mapping[str, Any]], edges: bool = True
) -> Anchoring:
    """Return the cluster formed by the stored anchor properties `anchors`.

    Outgoing HAS_A and USES edges are read only if `edges` is true.
    """
    stored = sorted(anchors, key=lambda anchor: anchor["_line"])
    anchoring = Anchoring(
        {}, read_blueprints(transaction, {a["_blueprint"] for a in stored}), set(), {}
    )
    down_paths, edge_source_paths = [], []
    for anchor in stored:
        path, blueprint = anchor["path"], anchoring.blueprints[anchor["_blueprint"]]
        custom_properties = {
            key: value
            for key, value in anchor.items()
            if key not in RESERVED_PROPERTIES and not key.startswith(RESERVED_PREFIXES)
        }
        fields: dict[str, Any] = {
            key: anchor.get(key) for key in ("name", "type", "size", "unit", "rank")
        }
        resource = Resource(path, properties=custom_properties, named="_named" in anchor, **fields)
        anchoring.entries[path] = AnchorEntry(
            resource, anchor["_blueprint"], anchor["_position"], anchor["_line"]
        )
        down_paths += [path + suffix for suffix in anchor.get("_down", ())]
        sources = (
            blueprint.parts_by_edge_flag[EdgeFlags.HAS]
            | blueprint.parts_by_edge_flag[EdgeFlags.USES]
        )
        edge_source_paths += [path + blueprint.suffixes[part] for part in iter_bits(sources)]
    if down_paths:
        anchoring.statuses = dict(transaction.fetch_value("statuses", paths=down_paths))
    if edge_source_paths and edges:
        anchoring.edges = {
            Edge(*edge) for edge in transaction.fetch_value("stored_edges", paths=edge_source_paths)
        }
    return anchoring


def build_inventory(anchoring: Anchoring, schema: tuple[PropertyRule, ...]) -> Inventory:
    """Return the inventory of `anchoring`, without edges to resources outside it."""
    resources = [
        resource
        for entry in anchoring.entries.values()
        for resource in anchoring.iter_resources(entry)
    ]
    lines = (
        {resource.path: line for line, resource in enumerate(resources)} if anchoring.edges else {}
    )
    edges = [edge for edge in anchoring.edges if edge.target in lines]
    edges.sort(key=lambda edge: (edge.kind, lines[edge.source], lines[edge.target]))
    return Inventory(resources, edges, schema)


def build_resource_properties(resource: Resource) -> dict[str, Any]:
    """Return the properties of the `(:Resource)` node for `resource`."""
    path, name, resource_type, size, unit, rank, status, custom_properties, _ = resource
    fields = {"size": size, "unit": unit, "rank": rank}
    present = {key: value for key, value in fields.items() if value is not None}
    return {
        **custom_properties,
        "path": path,
        "name": name,
        "type": resource_type,
        "status": status,
        **present,
    }


def build_anchor_properties(anchoring: Anchoring, entry: AnchorEntry) -> dict[str, Any]:
    """Return the properties of the `(:Anchor)` node for `entry` when nothing is held."""
    resource, key, position, line = entry
    blueprint = anchoring.blueprints[key]
    properties = build_resource_properties(next(anchoring.iter_resources(entry)))
    properties |= {"_blueprint": key, "_position": position, "_line": line}
    if resource.named:
        properties["_named"] = True
    if anchoring.statuses:
        down_suffixes = [
            suffix for suffix in blueprint.suffixes if resource.path + suffix in anchoring.statuses
        ]
        properties["_down"] = down_suffixes or None
    if blueprint.is_node:
        counters, _, properties["_order"] = Anchor(
            resource.path, blueprint, position, 0
        ).compute_free_counts()
        properties |= counters
    return properties


def create_anchors(
    transaction: Transaction, anchoring: Anchoring, entries: Sequence[AnchorEntry]
) -> None:
    """Create anchors with their parts, but not the edges from their containers."""
    anchors = [
        AnchorRow(get_type_label(entry.resource.type), build_anchor_properties(anchoring, entry))
        for entry in entries
    ]
    keys = {entry.blueprint for entry in entries}
    parts = {key: to_rows(_build_part_rows(anchoring.blueprints[key])) for key in keys}
    transaction.fetch_rows("create_anchors", anchors=to_rows(anchors), blueprints=parts)
    by_status: dict[str, list[str]] = {}
    for _, properties in anchors:
        for suffix in properties.get("_down") or ():
            path = properties["path"] + suffix
            by_status.setdefault(anchoring.statuses[path], []).append(path)
    for status, paths in by_status.items():
        transaction.fetch_rows("set_status", paths=paths, status=status, anchors=[])


def build_containment_edges(paths: Iterable[str]) -> list[list[str]]:
    """Return a CONTAINS edge row from the parent of each of `paths` that has one."""
    return [["CONTAINS", get_parent_path(path), path] for path in paths if get_parent_path(path)]


def put_blueprints(
    transaction: Transaction, new: Mapping[str, Blueprint], unused: Iterable[str] = ()
) -> None:
    """Store the blueprints in `new`, and delete those whose ids are in `unused`."""
    rows = [
        {
            "id": key,
            "text": blueprint.text,
            "names": sorted({p.name.lower() for p in blueprint.parts[1:]}),
        }
        for key, blueprint in new.items()
    ]
    transaction.fetch_rows("put_blueprints", blueprints=rows, unused=list(unused))


def iter_anchor_batches(
    anchoring: Anchoring, entries: Iterable[AnchorEntry]
) -> Iterator[tuple[list[AnchorEntry], int]]:
    """Yield `entries` in lists of about `RESOURCE_BATCH_SIZE` resources, with their counts."""
    part_counts = {key: len(blueprint.parts) for key, blueprint in anchoring.blueprints.items()}
    for batch in iter_batches(
        entries, lambda entry: part_counts[entry.blueprint] - 1, RESOURCE_BATCH_SIZE
    ):
        yield batch, sum(part_counts[entry.blueprint] for entry in batch)


def _build_part_rows(blueprint: Blueprint) -> list[PartRow]:
    rows = []
    for part, parent in zip(blueprint.parts[1:], blueprint.parents[1:], strict=True):
        resource = Resource(
            "", part.name, part.type, part.size, part.unit, properties=part.properties
        )
        properties = build_resource_properties(resource)
        del properties["path"]
        rows.append(PartRow(get_type_label(part.type), properties, part.suffix, parent))
    return rows
