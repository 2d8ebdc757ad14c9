"""Parser of a GRUG file's vertices and edges into steps, in Fluxion's traversal order."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from graphmatch.formats.documents import find_spelling, format_unknown_word
from graphmatch.model.errors import InputError, Position
from graphmatch.model.resources import normalize_type_name
from graphmatch.readers.limits import check_depth
from graphmatch.readers.xml_tree import XmlElement

_METHODS = ("multiply", "associate_in", "associate_by_path_in")


@dataclass(frozen=True, slots=True, eq=False)
class GrugVertex:
    type: str
    basename: str
    size: int
    unit: str | None
    is_root: bool
    position: Position


@dataclass(frozen=True, slots=True)
class GrugStep:
    """One recipe edge, which generates `target` from each instance of `source`."""

    source: GrugVertex
    target: GrugVertex
    method: str
    scale: int
    ancestor_scales: tuple[int, ...]  # the scales of the ancestor steps, nearest first
    id_scope: int
    id_start: int
    id_stride: int
    source_levels: int
    target_levels: int
    position: Position


@dataclass(slots=True)
class GrugRecipe:
    roots: list[GrugVertex]
    steps: list[GrugStep] = field(default_factory=list)


class _GraphmlData:
    """The values of a GraphML node or edge, with the defaults that its keys declare."""

    def __init__(self, element: XmlElement, keys: Mapping[str, XmlElement]) -> None:
        self.element = element
        self.values = {
            _get_key_name(key): default
            for key in keys.values()
            if key.get("for").lower() in (element.tag, "all", "")
            for default in key.iter_children("default")
        }
        for data in element.iter_children("data"):
            key = keys.get(data.get("key").lower())
            if key is None:
                raise InputError(format_unknown_word("key", data.get("key"), keys), data.position)
            self.values[_get_key_name(key)] = data

    def get_text(self, name: str) -> str:
        return self.values[name].text if name in self.values else ""

    def read_integer(self, name: str, default: int, minimum: int = 0) -> int:
        if not self.get_text(name):
            return default
        return self.values[name].parse_integer(name, self.get_text(name), minimum)


def _get_key_name(key: XmlElement) -> str:
    return (key.get("attr.name") or key.get("id")).lower()


def read_recipe(root: XmlElement, warnings: list[str]) -> GrugRecipe:
    """Return the steps of `root` depth first, appending unused elements to `warnings`."""
    keys = {key.get("id").lower(): key for key in root.iter_children("key")}
    vertices: dict[str, GrugVertex] = {}
    for node in (
        node for graph in root.iter_children("graph") for node in graph.iter_children("node")
    ):
        if node.get("id") in vertices:
            raise InputError(f'two nodes have the id "{node.get("id")}".', node.position)
        vertices[node.get("id")] = _read_vertex(_GraphmlData(node, keys))
    edges: dict[GrugVertex, list[tuple[GrugVertex, _GraphmlData]]] = defaultdict(list)
    for edge in (
        edge for graph in root.iter_children("graph") for edge in graph.iter_children("edge")
    ):
        for endpoint in (edge.get("source"), edge.get("target")):
            if endpoint not in vertices:
                raise InputError(format_unknown_word("node", endpoint, vertices), edge.position)
        edges[vertices[edge.get("source")]].append(
            (vertices[edge.get("target")], _GraphmlData(edge, keys))
        )
    recipe = GrugRecipe([vertex for vertex in vertices.values() if vertex.is_root])
    if not recipe.roots:
        raise InputError('no node is a root. Give one <data key="root">1</data>.', root.position)
    visited = set(recipe.roots)

    def visit_vertex(source: GrugVertex, scales: tuple[int, ...], depth: int) -> None:
        check_depth(depth, source.position)
        for target, data in edges[source]:
            if target in visited:
                warnings.append(f"{data.element.position}: a second edge to a node is ignored.")
                continue
            visited.add(target)
            step = _read_step(source, target, data, scales)
            recipe.steps.append(step)
            visit_vertex(
                target, (step.scale, *scales) if step.method == "multiply" else scales, depth + 1
            )

    for vertex in recipe.roots:
        visit_vertex(vertex, (), 1)
    for vertex in vertices.values():
        if vertex not in visited:
            warnings.append(
                f"{vertex.position}: this node is unreachable from a root, and is ignored."
            )
    return recipe


def _read_vertex(data: _GraphmlData) -> GrugVertex:
    resource_type, position = normalize_type_name(data.get_text("type")), data.element.position
    if not resource_type:
        raise InputError('this node needs a <data key="type">.', position)
    is_root = data.get_text("root").lower() not in ("", "0", "false")
    basename, unit = data.get_text("basename") or resource_type, data.get_text("unit") or None
    return GrugVertex(
        resource_type, basename, data.read_integer("size", 1), unit, is_root, position
    )


def _read_step(
    source: GrugVertex, target: GrugVertex, data: _GraphmlData, scales: tuple[int, ...]
) -> GrugStep:
    position = data.element.position
    method = find_spelling(data.get_text("gen_method") or "multiply", _METHODS)
    if method is None:
        raise InputError(
            format_unknown_word("gen_method", data.get_text("gen_method"), _METHODS), position
        )
    return GrugStep(
        source,
        target,
        method,
        scale=data.read_integer("multi_scale", 1),
        ancestor_scales=scales,
        id_scope=data.read_integer("id_scope", 0, minimum=-1),
        id_start=data.read_integer("id_start", 0),
        id_stride=data.read_integer("id_stride", 1),
        source_levels=data.read_integer("as_src_uplvl", 1),
        target_levels=data.read_integer("as_tgt_uplvl", 1),
        position=position,
    )
