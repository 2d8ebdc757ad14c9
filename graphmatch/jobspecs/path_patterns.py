"""Parse pattern text into a flat `Pattern`, as used by requests, queries and cluster files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

from graphmatch.formats.documents import (
    describe_value,
    find_spelling,
    format_unknown_word,
    normalize_newlines,
)
from graphmatch.jobspecs import filters, limits
from graphmatch.jobspecs.syntax import SourceText, Tree
from graphmatch.model.errors import InputError, Position, format_suggestion
from graphmatch.model.filters import Filter, iter_comparisons, list_conjuncts
from graphmatch.model.patterns import EdgeKind, Pattern, PatternEdge, PatternLeg, PatternNode
from graphmatch.model.request import Hops
from graphmatch.model.resources import normalize_type_name

SELF = "self"

_EDGE_KINDS: Mapping[str, EdgeKind] = {kind: kind for kind in get_args(EdgeKind)} | {
    "consumes": "uses"
}


def parse_path_pattern(
    text: str, origin: Position | None = None, allows_routes: bool = False
) -> Pattern:
    """Parse `text`. `origin` is its position in a document, and is used in error messages."""
    source = SourceText(normalize_newlines(text), origin or Position("pattern"))
    with limits.track_usage():
        *paths, condition = source.parse("pattern").children
        pattern = _PatternBuilder(source, paths).build_pattern(condition)
    if pattern.routes and not allows_routes:
        message = "a route is valid only in a pattern that is a whole request."
        raise InputError(message, pattern.routes[0][0].position)
    return pattern


def parse_edge_kind(word: str) -> EdgeKind:
    spelling = find_spelling(word, _EDGE_KINDS)
    if spelling is None:
        raise InputError(format_unknown_word("link type", word, _EDGE_KINDS))
    return _EDGE_KINDS[spelling]


def parse_hops(text: str) -> Hops:
    """Parse the hop range after a `*`: the empty string, `2`, `1..3`, `2..` or `..3`."""
    low, dots, high = (part.strip() for part in text.partition(".."))
    if all(part.isdecimal() and len(part) < 9 for part in (low, high) if part):
        minimum, maximum_text = int(low or 1), high if dots else low
        if 1 <= minimum <= int(maximum_text or minimum) <= limits.MAX_HOPS:
            return minimum, int(maximum_text) if maximum_text else None
    raise InputError(
        f"hops must be *, *2 or an ascending range such as *1..3, within 1 to {limits.MAX_HOPS}."
    )


class _PatternBuilder:
    """Collects the nodes and edges of the parse trees in `paths`."""

    def __init__(self, source: SourceText, paths: list[Tree]) -> None:
        self.source = source
        self.nodes: list[PatternNode] = []
        self.edges: list[PatternEdge] = []
        self.routes: list[list[PatternLeg]] = []
        self.node_indexes: dict[str, int] = {}  # by variable, or else by word
        parsed_paths = [
            [part if part.data == "edge" else self._build_node(part) for part in path.children]
            for path in paths
        ]
        self.variables: dict[str, PatternNode] = {}
        for node in (
            part for path in parsed_paths for part in path if isinstance(part, PatternNode)
        ):
            if node.variable and self.variables.setdefault(node.variable, node) is not node:
                advice = f"Write ({node.variable}) to refer to it."
                message = f"{describe_value(node.variable)} is defined twice. {advice}"
                raise InputError(message, node.position)
        for path in parsed_paths:
            self._add_path(path)

    def build_pattern(self, condition: Tree | None) -> Pattern:
        remaining_filter = None if condition is None else self._push_down_filter(condition)
        routes = tuple(map(tuple, self.routes))
        return Pattern(tuple(self.nodes), tuple(self.edges), remaining_filter, routes)

    def _add_path(self, parts: list[Tree]) -> None:
        if not isinstance(parts[0], PatternNode):
            parts = [PatternNode(word=SELF, position=self.source.get_position(parts[0])), *parts]
        left, _ = self._register_node(parts[0], begins_path=True)
        legs: list[PatternLeg] = []
        for tree, node in zip(parts[1::2], parts[2::2], strict=True):
            right, described = self._register_node(node, begins_path=False)
            if str(tree.children[2] or tree.children[1]).lower() == "route":
                self.routes += [] if legs else [legs]
                legs.append(self._build_leg(tree, left, right))
            else:
                legs = []
                self.edges.append(self._build_edge(tree, left, right, described))
            left = right

    def _build_leg(self, tree: Tree, left: int, right: int) -> PatternLeg:
        source, (tail, _, _, stars, braces, condition, head) = self.source, tree.children
        if tail.startswith("<") or not head.endswith(">"):
            raise source.make_error("a route is written in its direction: -[route]->.", tail)
        if stars:
            raise source.make_error("a route has any number of hops, or {max-hops: 4}.", stars)
        where = filters.build_filter(condition, source) if condition else None
        entries = source.read_value(braces) if braces else {}
        return PatternLeg(left, right, entries, where, source.get_position(tail))

    def _register_node(self, node: PatternNode, *, begins_path: bool) -> tuple[int, bool]:
        """Return the index of `node`, and whether this occurrence is its definition."""
        name = node.variable or node.word or ""
        is_bare = node.word is not None and not node.properties and node.where is None
        is_fixed = name in self.variables or name == SELF
        if is_fixed and node.word and not is_bare:
            raise InputError(
                f"{describe_value(name)} is a reference, so it takes no keys here.", node.position
            )
        if name not in self.node_indexes or not (is_fixed or (is_bare and begins_path)):
            self.node_indexes[name] = len(self.nodes)
            self.nodes.append(self.variables.get(name, node))
        return self.node_indexes[name], not (is_fixed and is_bare)

    def _build_node(self, tree: Tree) -> PatternNode:
        source, position = self.source, self.source.get_position(tree)
        if tree.data == "braced_node":
            resource_type, entries = source.split_leading_word(tree.children[0])
            resource_type = resource_type or entries.pop("type", None)
            if not isinstance(resource_type, str) or not resource_type.strip():
                raise InputError("braces begin with a type, as in {node, count=2}.", position)
            return PatternNode(
                type=normalize_type_name(resource_type), properties=entries, position=position
            )
        _, name, types, braces, condition = tree.children
        word = name and source.read_word(name)
        node = PatternNode(
            properties=source.read_value(braces) if braces else {}, position=position
        )
        if condition:
            where = filters.build_filter(condition, source)
            local_filter = filters.rename_filter_keys(
                where, lambda key: key.removeprefix(f"{word}.") if word else key
            )
            node = replace(node, where=local_filter)
        if types is not None:
            resource_types = [
                normalize_type_name(source.read_word(token)) for token in types.children if token
            ]
            if resource_types:
                return replace(
                    node, variable=word, type=self._select_type(resource_types, position)
                )
            return replace(node, type=word and normalize_type_name(word))
        if word and word.lower() == SELF:
            word = SELF
        # If the node has a "name" property, its bare word cannot be a name, so it is a variable.
        is_named = "name" in node.properties and word != SELF
        return replace(node, variable=word) if is_named else replace(node, word=word)

    @staticmethod
    def _select_type(resource_types: list[str], position: Position) -> str:
        """Return the only type in `resource_types`, ignoring "resource" beside a specific type."""
        specific_types = [name for name in resource_types if name != "resource"] or resource_types
        if len(specific_types) > 1:
            raise InputError("a resource has only one type.", position)
        return specific_types[0]

    def _build_edge(self, tree: Tree, left: int, right: int, describes: bool) -> PatternEdge:
        tail, first, second, stars, braces, condition, head = tree.children
        if braces or condition:
            raise self.source.make_error("only a route has keys or a filter of its own.", tail)
        incoming = tail.startswith("<")
        if incoming == head.endswith(">"):
            raise self.source.make_error("a link points one way: -[uses]-> or <-[uses]-.", tail)
        error_token = second or first
        if error_token is None:
            raise self.source.make_error("a link needs a type, as in -[has-a]->.", tail)
        try:
            kind = parse_edge_kind(str(error_token))
            error_token = stars
            hops = parse_hops(stars[1:]) if stars else None
        except InputError as error:
            raise self.source.make_error(error.message, error_token) from None
        variable = str(first) if first and second else None
        position = self.source.get_position(tail)
        return PatternEdge(kind, left, right, incoming, hops, variable, position, describes)

    def _push_down_filter(self, tree: Tree) -> Filter | None:
        """Move each conjunct that refers to one node to that node's filter, and return the rest."""
        condition = filters.build_filter(tree, self.source)
        variables = {
            *self.node_indexes,
            *(edge.variable for edge in self.edges if edge.variable),
        } - {""}
        terms_by_node: dict[int | None, list[Filter]] = {}
        for term in list_conjuncts(condition):
            term = filters.rename_filter_keys(
                term, lambda key: self._qualify_key(key, variables, tree)
            )
            indexes = {
                self._find_node_index(comparison.key) for comparison in iter_comparisons(term)
            }
            terms_by_node.setdefault(indexes.pop() if len(indexes) == 1 else None, []).append(term)
        for index, terms in terms_by_node.items():
            if index is not None:
                local_terms = (
                    filters.rename_filter_keys(term, lambda key: key.partition(".")[2])
                    for term in terms
                )
                node = self.nodes[index]
                self.nodes[index] = replace(
                    node, where=filters.join_conjuncts(node.where, *local_terms)
                )
        return filters.join_conjuncts(*terms_by_node.get(None, ()))

    def _find_node_index(self, key: str) -> int | None:
        """Return the index of the node that `key` refers to, or None for an edge variable."""
        variable = key.partition(".")[0]
        return self.node_indexes.get(variable) if variable else 0

    def _qualify_key(self, key: str, variables: set[str], tree: Tree) -> str:
        """Return `key` as `variable.property`. The variable may be empty if there is one node."""
        variable, dot, _ = key.partition(".")
        if dot and variable in variables:
            return key
        if len(self.nodes) == 1 and not dot:
            return f".{key}"
        advice = format_suggestion(variable, variables) if dot else ""
        advice = advice or " Name one, as in (n:Node), and write n.arch."
        raise self.source.make_error(
            f"{describe_value(key)} belongs to no node of the pattern.{advice}", tree
        )
