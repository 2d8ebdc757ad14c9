"""Converts the driver's values to JSON-compatible data, and collects their nodes and edges."""

import math
from collections.abc import Mapping
from typing import Any

from neo4j.graph import Node, Path, Relationship
from neo4j.spatial import Point

from graphmatch.model.errors import InputError

# What every caller may see of a (:Job). None of these contains free text from its request.
PUBLIC_JOB_PROPERTIES = frozenset(
    {"id", "state", "kind", "owner", "parent", "policy", "reservation", "owner_exclusive"}
    | {"start", "end", "released", "lease", "expires"}
    | {"alias", "account", "unplaced_cores", "unplaced_gpus"}
)

_MAX_DEPTH = 100
_INTERNAL_LABELS = frozenset({"Anchor"})
_NON_FINITE_NAMES = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


class ResultConverter:
    def __init__(self, include_private: bool) -> None:
        """Unless `include_private` is true, a job has only its `PUBLIC_JOB_PROPERTIES`."""
        self._include_private = include_private
        self.nodes: dict[str, dict[str, Any]] = {}
        self.edges: dict[str, dict[str, Any]] = {}

    def convert_value(self, value: Any, depth: int = 0) -> Any:
        """Return `value` as JSON-compatible data, and record the nodes and edges in it."""
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else _NON_FINITE_NAMES[str(value)]
        if depth > _MAX_DEPTH:
            raise InputError(f"the result is nested more than {_MAX_DEPTH} levels deep.")
        if isinstance(value, Node):
            return dict(self._record_node(value)["properties"])
        if isinstance(value, Relationship):
            return {**self._record_edge(value)["properties"], "type": value.type}
        if isinstance(value, Path):
            steps = zip(value.relationships, value.nodes[1:], strict=True)
            value = [value.start_node, *(entity for step in steps for entity in step)]
        if isinstance(value, list):
            return [self.convert_value(item, depth + 1) for item in value]
        if isinstance(value, Point):
            value = {"srid": value.srid, **dict(zip("xyz", value, strict=False))}
        if isinstance(value, Mapping):
            return {key: self.convert_value(item, depth + 1) for key, item in value.items()}
        if isinstance(value, bytes | bytearray):
            return value.hex()
        return value.iso_format() if hasattr(value, "iso_format") else str(value)

    def list_missing_endpoints(self) -> list[str]:
        """Return the element ids of the endpoints of recorded edges that are not recorded nodes."""
        ends = (edge[end] for edge in self.edges.values() for end in ("source", "target"))
        return list({end for end in ends if end not in self.nodes})

    def build_graph(self) -> dict[str, list[dict[str, Any]]]:
        """Return the recorded nodes, and the recorded edges between them."""
        edges = (e for e in self.edges.values() if self.nodes.keys() >= {e["source"], e["target"]})
        return {"nodes": list(self.nodes.values()), "edges": list(edges)}

    def _record_node(self, node: Node) -> dict[str, Any]:
        key = node.element_id
        if key not in self.nodes:
            labels = sorted(node.labels - _INTERNAL_LABELS, key=lambda x: (x != "Resource", x))
            properties = self._get_public_properties(node)
            if "Job" in labels and not self._include_private:
                properties = {k: v for k, v in properties.items() if k in PUBLIC_JOB_PROPERTIES}
            self.nodes[key] = {"id": key, "labels": labels, "properties": properties}
        return self.nodes[key]

    def _record_edge(self, edge: Relationship) -> dict[str, Any]:
        if edge.element_id not in self.edges:
            source, target = (node.element_id for node in edge.nodes if node is not None)
            self.edges[edge.element_id] = {
                "source": source,
                "target": target,
                "type": edge.type,
                "properties": self._get_public_properties(edge),
            }
        return self.edges[edge.element_id]

    def _get_public_properties(self, entity: Node | Relationship) -> dict[str, Any]:
        return {
            key: self.convert_value(value)
            for key, value in sorted(entity.items())
            if key[:1] != "_"
        }
