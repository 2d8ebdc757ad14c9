"""Partitions an inventory into anchors and blueprints, and reconstructs its resources."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from graphmatch.formats.json_codec import encode_json
from graphmatch.model.blueprints import Blueprint, EdgeFlags
from graphmatch.model.plans import SMALL_SPAN
from graphmatch.model.resources import NODE_TYPES, Edge, Inventory, Resource, get_parent_path

_MAX_PART_COUNT = 256  # per anchor that is not a node
# A blueprint's key is the digest of its text, and format 1 writes `1e+16`, not `1e16`.
_FLOAT_FORMATTER = msgspec.json.Decoder(
    float_hook=lambda text: msgspec.Raw(text.replace("e", "e+").replace("+-", "-"))
)


class AnchorEntry(NamedTuple):
    """The stored form of one anchor."""

    resource: Resource  # always up: the status is in `Anchoring.statuses`
    blueprint: str
    position: int
    line: int  # its index among the inventory's anchors


@dataclass
class Anchoring:
    """A cluster in its stored form: anchors, their blueprints, edges and statuses."""

    entries: dict[str, AnchorEntry]  # by path, in topological order
    blueprints: dict[str, Blueprint]
    edges: set[Edge]
    statuses: dict[str, str]  # by path, only for resources that are not up

    def iter_resources(self, entry: AnchorEntry) -> Iterator[Resource]:
        """Yield the anchor `entry` and each of its parts, with their statuses."""
        anchor, statuses = entry.resource, self.statuses
        yield anchor._replace(status=statuses.get(anchor.path, "up"))  # type: ignore[arg-type]
        for suffix, resource_type, size, unit, _, _, name, named, properties in self.blueprints[
            entry.blueprint
        ].parts[1:]:
            path = anchor.path + suffix
            status: Any = statuses.get(path, "up")
            yield Resource(path, name, resource_type, size, unit, None, status, properties, named)


def partition_into_anchors(inventory: Inventory) -> Anchoring:
    """Partition `inventory` into anchors. Anchors with identical parts share a blueprint."""
    return _AnchorPartitioner(inventory).build_anchoring()


class _AnchorPartitioner:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._children: dict[str, list[Resource]] = {}
        for resource in inventory.resources:
            self._children.setdefault(get_parent_path(resource.path), []).append(resource)
        self._edge_flags: dict[str, int] = {}
        self._members: dict[str, list[Resource]] = {}
        endpoint_paths = {path for edge in inventory.edges for path in edge[1:]}
        endpoints = (
            {r.path: r for r in inventory.resources if r.path in endpoint_paths}
            if endpoint_paths
            else {}
        )
        for edge_type, source, target in inventory.edges:
            source_flags, target_flags = (
                (EdgeFlags.HAS, EdgeFlags.GROUPED)
                if edge_type == "HAS_A"
                else (EdgeFlags.USES, EdgeFlags.USED)
            )
            if edge_type == "HAS_A":
                self._members.setdefault(source, []).append(endpoints[target])
            elif endpoints[source].size is None:
                target_flags |= EdgeFlags.USED_BY_NON_POOL
            self._edge_flags[source] = self._edge_flags.get(source, 0) | source_flags.value
            self._edge_flags[target] = self._edge_flags.get(target, 0) | target_flags.value
        self._partitions: dict[str, tuple[Resource, list[Resource], list[str]]] = {}
        self._descendant_types: dict[str, set[str]] = {}
        self._property_cache: dict[int, dict[str, Any]] = {}

    def build_anchoring(self) -> Anchoring:
        for root in self._children.get("", ()):
            self._partition_subtree(root)
        resources = self._inventory.resources
        anchors = (resource.path for resource in resources if resource.path in self._partitions)
        lines = {path: line for line, path in enumerate(anchors)}

        def get_sort_key(path: str) -> tuple[str, int, int]:
            anchor = self._partitions[path][0]
            is_node = anchor.type in NODE_TYPES
            return ("", anchor.rank or 0, lines[path]) if is_node else (anchor.type, 0, lines[path])

        positions = {path: number for number, path in enumerate(sorted(lines, key=get_sort_key))}
        anchoring = Anchoring({}, {}, set(self._inventory.edges), {})
        anchoring.statuses = {r.path: r.status for r in resources if r.status != "up"}
        keys: dict[bytes, str] = {}
        for path, line in lines.items():
            text = self._encode_blueprint(path)
            if text not in keys:
                stored_text = encode_json(_FLOAT_FORMATTER.decode(text))
                keys[text] = hashlib.sha256(stored_text).hexdigest()[:24]
                anchoring.blueprints[keys[text]] = Blueprint(stored_text.decode())
            anchor = self._partitions[path][0]
            anchor = anchor._replace(
                status="up", properties=self._normalize_properties(anchor.properties)
            )
            anchoring.entries[path] = AnchorEntry(anchor, keys[text], positions[path], line)
        return anchoring

    def _partition_subtree(self, root: Resource) -> None:
        """Record `root` as an anchor.

        Unless `root` is a node, its children become anchors too if it contains a node or more than
        `_MAX_PART_COUNT` resources.
        """
        parts: list[Resource] = []
        pending = self._children.get(root.path, [])[::-1]
        is_node = root.type in NODE_TYPES
        while pending:
            part = pending.pop()
            if not is_node and (part.type in NODE_TYPES or len(parts) >= _MAX_PART_COUNT):
                child_anchors = self._children[root.path]
                for child in child_anchors:
                    self._partition_subtree(child)
                self._partitions[root.path] = (root, [], [child.path for child in child_anchors])
                type_sets = (
                    {child.type} | self._descendant_types[child.path] for child in child_anchors
                )
                self._descendant_types[root.path] = set().union(*type_sets)
                return
            parts.append(part)
            if part.path in self._children:
                pending += self._children[part.path][::-1]
        self._partitions[root.path] = (root, parts, [])
        self._descendant_types[root.path] = {part.type for part in parts}

    def _encode_blueprint(self, path: str) -> bytes:
        """Return the canonical JSON of the blueprint of the anchor at `path`."""
        root, parts, child_anchors = self._partitions[path]
        get_edge_flags, normalize, prefix_length = (
            self._edge_flags.get,
            self._normalize_properties,
            len(path),
        )
        list_pool_types = (lambda _: ()) if root.type in NODE_TYPES else self._list_pool_types
        rows: list[Any] = [
            ("", root.type, root.size, root.unit, get_edge_flags(path, 0), list_pool_types(path))
        ]
        rows += [
            (
                part_path[prefix_length:],
                resource_type,
                size,
                unit,
                get_edge_flags(part_path, 0),
                list_pool_types(part_path),
                name,
                named,
                normalize(properties),
            )
            for part_path, name, resource_type, size, unit, _, _, properties, named in parts
        ]
        child_type_sets = {
            (self._partitions[child][0].type, *sorted(self._descendant_types[child]))
            for child in child_anchors
        }
        return msgspec.json.encode(
            [rows, sorted(child_type_sets), self._compute_span(path)], order="sorted"
        )

    def _list_pool_types(self, path: str) -> list[str]:
        """Return the sorted types of the pools that are children or members of `path`."""
        neighbors = [*self._children.get(path, ()), *self._members.get(path, ())]
        return sorted({resource.type for resource in neighbors if resource.size is not None})

    def _compute_span(self, path: str) -> int:
        """Return the number of anchors reachable from `path`, at most `SMALL_SPAN + 1`."""
        seen, pending = {path}, [path]
        while pending and len(seen) <= SMALL_SPAN:
            root, parts, child_anchors = self._partitions[pending.pop()]
            groups = [root, *parts] if self._members else []
            members = [member.path for g in groups for member in self._members.get(g.path, ())]
            for reached_path in [*child_anchors, *members]:
                while reached_path not in self._partitions:
                    reached_path = get_parent_path(reached_path)
                if reached_path not in seen:
                    seen.add(reached_path)
                    pending.append(reached_path)
        return min(len(seen), SMALL_SPAN + 1)

    def _normalize_properties(self, properties: Mapping[str, Any]) -> dict[str, Any]:
        """Return `properties` with tuples converted to lists, cached by object identity."""
        normalized = self._property_cache.get(id(properties))
        if normalized is None:
            normalized = {k: list(v) if isinstance(v, tuple) else v for k, v in properties.items()}
            self._property_cache[id(properties)] = normalized
        return normalized
