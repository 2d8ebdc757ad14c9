"""Checks that the resource nodes, which queries read, equal the blueprints, which matches read."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from graphmatch.model.blueprints import Blueprint
from graphmatch.model.catalog import Catalog, get_type_label
from graphmatch.model.resources import STATUSES, Edge, Inventory, Resource, get_parent_path
from graphmatch.model.violations import Violation
from graphmatch.store.anchoring import Anchoring, partition_into_anchors
from graphmatch.store.catalog_builder import collect_node_weights
from graphmatch.store.database import Transaction
from graphmatch.store.resources import (
    build_inventory,
    build_resource_properties,
    iter_anchor_batches,
)


def check_blueprints(
    anchors: Sequence[Mapping[str, Any]], blueprints: Sequence[Any]
) -> Iterator[Violation]:
    anchor_paths = {anchor["_blueprint"]: anchor["path"] for anchor in anchors}
    copies = Counter(key for key, _, _ in blueprints)
    for key, path in anchor_paths.items():
        if copies[key] != 1:
            message = f"the blueprint of {path} is stored {copies[key]} times."
            yield Violation("blueprint", message, (path,))
    for key, text, names in blueprints:
        if key in anchor_paths and not _is_intact(key, str(text), names):
            message = f"the blueprint of {anchor_paths[key]} has been altered."
            yield Violation("blueprint", message, (anchor_paths[key],))


def _is_intact(key: str, text: str, names: Sequence[str] | None) -> bool:
    if not hashlib.sha256(text.encode()).hexdigest().startswith(key):
        return False
    return set(names or ()) == {part.name.lower() for part in Blueprint(text).parts[1:]}


def check_resources(
    transaction: Transaction, anchoring: Anchoring, catalog: Catalog, stored_count: int
) -> Iterator[Violation]:
    """Yield the differences between the graph and `anchoring` or `catalog`.

    `stored_count` is the number of `(:Resource)` nodes.
    """
    statuses: dict[str, str] = {}
    missing_count = 0
    for path, present, status, matches_blueprint, is_contained in _iter_anomalies(
        transaction, anchoring
    ):
        if not present:
            missing_count += 1
            yield Violation("resource", f"{path} is in a blueprint, but is missing.", (path,))
            continue
        if not matches_blueprint:
            message = f"{path} has other labels or properties than its blueprint says."
            yield Violation("resource", message, (path,))
        if not is_contained:
            message = f"the CONTAINS edges that lead to {path} disagree with its path."
            yield Violation("containment", message, (path,))
        if status != "up":
            statuses[path] = status
    for path in sorted(statuses.keys() | anchoring.statuses.keys()):
        status, is_marked_down = statuses.get(path, "up"), path in anchoring.statuses
        if status not in STATUSES or is_marked_down == (status == "up"):
            assumed_status = "down" if is_marked_down else "up"
            message = f"{path} is {status}, but a match takes it to be {assumed_status}."
            yield Violation("status", message, (path,))

    resources = build_inventory(anchoring, ()).resources
    paths = {resource.path for resource in resources}
    for path in (
        transaction.fetch_value("audit_paths") if stored_count != len(paths) - missing_count else ()
    ):
        if path not in paths:
            yield Violation("resource", f'the resource "{path}" is in no blueprint.', (path,))
    counts = {kind: type_info.count for kind, type_info in catalog.types.items()}
    if counts != Counter(resource.type for resource in resources):
        yield Violation("ledger", "the ledger's catalog counts other resources than there are.")
    # A catalog that an earlier release wrote has no weights.
    if catalog.node_weights and catalog.node_weights != collect_node_weights(anchoring):
        yield Violation("ledger", "the ledger's catalog has other weights than the nodes.")

    rows, invalid_edges = transaction.fetch_rows("audit_edges")[0]
    for kind, path in invalid_edges:
        message = f"a {kind} edge joins {path} to something that is not a resource."
        yield Violation("edge", message, (path,))
    edges = Counter(Edge(*row) for row in rows if paths.issuperset(row[1:]))
    for (kind, source, target), copies in edges.items():
        if copies > 1:
            message = f"{copies} {kind} edges lead from {source} to {target}."
            yield Violation("edge", message, (source, target))
    yield from _check_cycles(edges)
    yield from _check_recomputed_blueprints(anchoring, Inventory(resources, list(edges)))


def _iter_anomalies(transaction: Transaction, anchoring: Anchoring) -> Iterator[Any]:
    """Yield a row of audit_parts.cypher for each resource that is not up or is inconsistent."""
    rows = {
        key: list(_iter_part_rows(blueprint)) for key, blueprint in anchoring.blueprints.items()
    }
    for batch, _ in iter_anchor_batches(anchoring, anchoring.entries.values()):
        anchors = [
            [
                resource.path,
                key,
                [container] if (container := get_parent_path(resource.path)) else [],
            ]
            for resource, key, _, _ in batch
        ]
        parts = {entry.blueprint: rows[entry.blueprint] for entry in batch}
        yield from transaction.fetch_value("audit_parts", anchors=anchors, parts=parts)


def _iter_part_rows(blueprint: Blueprint) -> Iterator[list[Any]]:
    for suffix, resource_type, size, unit, _, _, name, _, properties in blueprint.parts:
        expected = build_resource_properties(
            Resource("", name, resource_type, size, unit, properties=properties)
        )
        yield [
            suffix,
            get_type_label(resource_type),
            expected | {"status": ""},
            get_parent_path(suffix),
        ]


def _check_cycles(edges: Iterable[Edge]) -> Iterator[Violation]:
    sources: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for kind, source, target in edges:
        sources[kind][target].append(source)
    for name, graph in sources.items():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1]
            message = f"{name} edges form a cycle of {len(cycle) - 1} through {cycle[0]}."
            yield Violation("edge", message, tuple(cycle[1:]))


def _check_recomputed_blueprints(anchoring: Anchoring, inventory: Inventory) -> Iterator[Violation]:
    """Recompute the blueprints and positions from `inventory`, and yield the differences.

    A blueprint also depends on edges and on the anchors that it contains.
    """
    recomputed = partition_into_anchors(inventory).entries
    for path, entry in anchoring.entries.items():
        if path not in recomputed or recomputed[path].blueprint != entry.blueprint:
            message = f"{path} has other edges, contents or a size than its blueprint says."
            yield Violation("blueprint", message, (path,))
    stored = {path: entry.position for path, entry in anchoring.entries.items()}
    if moved := [path for path, entry in recomputed.items() if entry.position != stored.get(path)]:
        message = f"{moved[0]} has a _position that differs from its index in the cluster."
        yield Violation("blueprint", message, tuple(moved))
