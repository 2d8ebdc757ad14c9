"""JGF as Fluxion uses it (RFC 40). Paths define containment; other edges become links."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from graphmatch.formats.documents import Field, describe_value
from graphmatch.model.resources import NODE_TYPES, Edge, Resource, get_parent_path
from graphmatch.readers import limits
from graphmatch.readers.draft import ClusterDraft
from graphmatch.readers.flux import CONTAINMENT, make_broker
from graphmatch.readers.jgf_vertices import EXTENSION_KEY, JgfVertex, build_resource, read_vertex
from graphmatch.readers.records import LenientMapping
from graphmatch.readers.schema import read_schema

# Older graphs also have the reverse of each edge, with one of these relation names.
_REVERSE_RELATIONS = ("in", "draws_from")
_CONTAINMENT_METADATA = (
    None,
    {"subsystem": CONTAINMENT, "relationship": "contains"},
    {"subsystem": CONTAINMENT},
    {"name": {CONTAINMENT: "contains"}},
)
_REVERSE_CONTAINMENT_METADATA = {"name": {CONTAINMENT: "in"}}
_RESOURCE_KEYS = ("type", "id", "size", "unit", "status", "properties", EXTENSION_KEY)
_EDGE_KEYS = frozenset({"source", "target", "directed", "metadata"})


class _JgfEdge(NamedTuple):
    source: JgfVertex
    target: JgfVertex
    subsystem: str
    relation: str
    origin: Field


def read_jgf(root: Field) -> ClusterDraft:
    graph = LenientMapping(LenientMapping(root)["graph"])
    draft = ClusterDraft(root.document.source, lenient=True)
    vertices = _read_vertices(graph["nodes"])
    jgf_edges = list(_read_edges(graph["edges"], vertices)) if "edges" in graph else []
    builder = _JgfTreeBuilder(draft, vertices, jgf_edges)
    if "metadata" in graph and EXTENSION_KEY in (metadata := LenientMapping(graph["metadata"])):
        extension = metadata[EXTENSION_KEY].read_mapping(("schema", "added_root"))
        draft.schema = read_schema(extension["schema"]) if "schema" in extension else ()
        if "added_root" in extension:
            builder.synthetic_root = _get_vertex(extension["added_root"], vertices)
    for vertex in vertices.values():
        builder.add_vertex(vertex)
    for source, target, _, relation, origin in jgf_edges:
        if relation == "uses":
            draft.edges.setdefault(Edge("USES", source.path, target.path), origin)
        elif relation == "has_a" or get_parent_path(target.path) != source.path:
            draft.edges.setdefault(Edge("HAS_A", source.path, target.path), origin)
    return draft


def _read_vertices(nodes: Field) -> dict[str, JgfVertex]:
    """Return the vertices by id. `nodes` is a list in JGF 1, and a mapping by id in JGF 2."""
    is_mapping = isinstance(nodes.value, Mapping)
    fields = list(nodes.read_mapping().values()) if is_mapping else nodes.read_list()
    limits.check_resource_count(len(fields), nodes)
    vertices = {}
    for field in fields:
        record = LenientMapping(field)
        vertex_id = field.key if is_mapping else record.entries.get("id")
        if type(vertex_id) is not str:
            vertex_id = record["id"].read_string()
        if vertex_id in vertices:
            raise field.make_error(f"two vertices have the id {describe_value(vertex_id)}.")
        vertices[vertex_id] = read_vertex(field, record, vertex_id)
    return vertices


def _get_vertex(field: Field, vertices: Mapping[str, JgfVertex]) -> JgfVertex:
    vertex = vertices.get(field.read_string())
    if vertex is None:
        raise field.make_error(f"no vertex has the id {describe_value(field.value)}.")
    return vertex


def _read_edges(edges: Field, vertices: Mapping[str, JgfVertex]) -> Iterator[_JgfEdge]:
    """Yield the edges that the vertices' paths do not imply, directed from parent to child."""
    if not isinstance(edges.value, list | tuple):
        raise edges.make_type_error("a list")
    for index, value in enumerate(edges.value):
        if _is_implied_by_paths(value, vertices):
            continue
        field = edges.get_child(index)
        edge = LenientMapping(field)
        source, target = (_get_vertex(edge[end], vertices) for end in ("source", "target"))
        for subsystem, relation in _read_relations(edge):
            if relation in ("uses", "has_a"):
                yield _JgfEdge(source, target, subsystem, relation, field)
            elif _is_direct_child(target, source, subsystem):
                if subsystem != target.subsystem:
                    yield _JgfEdge(source, target, subsystem, relation, field)
            elif not _is_direct_child(source, target, subsystem):
                endpoints = (target, source) if relation in _REVERSE_RELATIONS else (source, target)
                yield _JgfEdge(*endpoints, subsystem, relation, field)


def _is_implied_by_paths(edge: Any, vertices: Mapping[str, JgfVertex]) -> bool:
    """Return True if `edge` is a containment edge that its endpoints' paths imply.

    This is the fast path for most edges of a large graph. It returns False for any unusual or
    malformed edge, which `_read_edges` then parses in full.
    """
    try:
        source_path = vertices[edge["source"]].paths[CONTAINMENT]
        target_path = vertices[edge["target"]].paths[CONTAINMENT]
        if edge.get("metadata") == _REVERSE_CONTAINMENT_METADATA:
            return get_parent_path(source_path) == target_path
        is_containment = edge.get("metadata") in _CONTAINMENT_METADATA and edge.keys() <= _EDGE_KEYS
    except KeyError, TypeError:
        return False
    return is_containment and get_parent_path(target_path) == source_path


def _read_relations(edge: LenientMapping) -> list[tuple[str, str]]:
    """Return the (subsystem, relation name) pairs of `edge`, in lower case."""
    relation = edge.get("relation", str) or ""
    if "metadata" not in edge:
        return [(CONTAINMENT, relation.lower())]
    metadata = LenientMapping(edge["metadata"])
    if isinstance(metadata.entries.get("name"), Mapping):
        relations = {
            key: value.read_string() for key, value in metadata["name"].read_mapping().items()
        }
    else:
        subsystem = metadata.get("subsystem", str) or CONTAINMENT
        relations = {subsystem: metadata.get("relationship", str) or relation}
    return [(key.lower(), value.lower().replace("-", "_")) for key, value in relations.items()]


def _is_direct_child(child: JgfVertex, parent: JgfVertex, subsystem: str) -> bool:
    path = child.paths.get(subsystem)
    return path is not None and get_parent_path(path) == parent.paths.get(subsystem)


class _JgfTreeBuilder:
    """Adds each vertex to the draft once, after its parent."""

    def __init__(
        self, draft: ClusterDraft, vertices: Mapping[str, JgfVertex], jgf_edges: list[_JgfEdge]
    ) -> None:
        self.draft = draft
        self.synthetic_root: JgfVertex | None = None
        self.vertices_by_path: dict[str, dict[str, JgfVertex]] = defaultdict(dict)
        # The vertices that share a path, by rank: Fluxion repeats a host for each of its ranks.
        self.twins: dict[tuple[str, str], dict[int | None, JgfVertex]] = defaultdict(dict)
        for vertex in vertices.values():
            for subsystem, path in vertex.paths.items():
                first = self.vertices_by_path[subsystem].setdefault(path, vertex)
                for twin in () if first is vertex else (first, vertex):
                    if (rank := twin.metadata.get("rank", int)) not in (None, -1):
                        self.twins[subsystem, path][rank] = twin
        self.resource_cache: dict[str, tuple[list[Any], Resource]] = {}
        self.first_parents = {
            edge.target: edge.source
            for edge in reversed(jgf_edges)
            if edge.subsystem == edge.target.subsystem and edge.relation not in ("uses", "has_a")
        }

    def add_vertex(self, vertex: JgfVertex, depth: int = 0) -> str:
        """Add `vertex` and its missing ancestors to the draft, and return its path."""
        if vertex.path or vertex is self.synthetic_root:
            return vertex.path
        limits.check_depth(depth, vertex.origin)
        parent = self._find_parent(vertex)
        parent_path = "" if parent is None else parent.path or self.add_vertex(parent, depth + 1)
        if len(self.twins.get((vertex.subsystem, vertex.paths.get(vertex.subsystem, "")), ())) > 1:
            rank = vertex.metadata.get("rank", int)
            if rank not in (None, -1) and vertex.metadata.get("type", str) in NODE_TYPES:
                broker = make_broker(parent_path, rank)
                self.draft.add_resource(broker, vertex.origin)
                parent_path = broker.path
        vertex.path = f"{parent_path}/{vertex.name}"
        limits.check_path_length(len(vertex.path), vertex.origin)
        self.draft.add_resource(self._get_resource(vertex), vertex.origin)
        return vertex.path

    def _get_resource(self, vertex: JgfVertex) -> Resource:
        """Return the resource for `vertex`, reusing that of an equal vertex with the same name."""
        values = [*map(vertex.metadata.entries.get, _RESOURCE_KEYS)]
        cached = self.resource_cache.get(vertex.name)
        if (
            cached
            and cached[0] == values
            and cached[1].type not in NODE_TYPES
            and not cached[1].properties
        ):
            return Resource(vertex.path, *cached[1][1:])
        resource = build_resource(vertex)
        self.resource_cache[vertex.name] = values, resource
        return resource

    def _find_parent(self, vertex: JgfVertex) -> JgfVertex | None:
        """Return the parent of `vertex` by its path or else its first edge, or None for a root."""
        if not vertex.paths:
            return self.first_parents.get(vertex)
        parent_path = get_parent_path(vertex.paths[vertex.subsystem])
        if not parent_path:
            return None
        twins = self.twins.get((vertex.subsystem, parent_path))
        if twins and (twin := twins.get(vertex.metadata.get("rank", int))):
            return twin
        parent = self.vertices_by_path[vertex.subsystem].get(parent_path) or self.first_parents.get(
            vertex
        )
        if parent is None:
            raise vertex.origin.make_error(
                f"its container {describe_value(parent_path)} is not in the graph."
            )
        return parent
