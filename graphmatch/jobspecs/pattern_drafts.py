"""Convert a flat pattern to trees of drafts. A node's parent link is the edge that defines it."""

from difflib import get_close_matches
from typing import cast, get_args

from graphmatch.formats.documents import describe_value, find_spelling, wrap_value
from graphmatch.jobspecs import filters, limits
from graphmatch.jobspecs.drafts import (
    DraftLink,
    ResourceDraft,
    make_word_draft,
    normalize_resource_type,
)
from graphmatch.jobspecs.labels import resolve_links
from graphmatch.jobspecs.normalization import normalize_drafts
from graphmatch.jobspecs.path_patterns import SELF, parse_path_pattern
from graphmatch.jobspecs.resource_keys import KEYS, apply_entries
from graphmatch.model.errors import InputError, Position
from graphmatch.model.patterns import EdgeKind, Pattern, PatternEdge, PatternNode
from graphmatch.model.request import LinkKind, ResourceRequest

_OFTEN_MISSPELLED_KEYS = ("count", "sharing", "exclusive", "distinct")


def parse_pattern(text: str) -> tuple[ResourceRequest, ...]:
    """Return the resource requests in `text`. Unlike `read_request`, insert no missing slot."""
    with limits.track_usage():
        drafts = parse_pattern_drafts(text, Position("pattern"))
        resolve_links(drafts)
        return normalize_drafts(drafts)


def parse_pattern_drafts(
    text: str, origin: Position, owner: ResourceDraft | None = None
) -> list[ResourceDraft]:
    """Return the root drafts of the pattern `text`, which is located at `origin`.

    If `owner` is given, it is the node `(self)` and the only root, and links are appended to it.
    """
    return list(build_root_drafts(parse_path_pattern(text, origin), owner).values())


def build_root_drafts(
    pattern: Pattern, owner: ResourceDraft | None = None
) -> dict[int, ResourceDraft]:
    """Return the root drafts of `pattern` by node index, in the order of their definitions."""
    if pattern.where is not None:
        message = 'in a request, each "and" operand of "where" must refer to exactly one node.'
        raise InputError(message, pattern.nodes[0].position)
    drafts = [make_node_draft(node, owner) for node in pattern.nodes]
    roots, tree_edges = _find_spanning_forest(pattern, drafts, owner)
    _attach_links(pattern, drafts, roots, tree_edges, owner)
    # A node may be referenced before its definition, so sort by the position of the definition.
    roots.sort(key=lambda index: (drafts[index].position.line, drafts[index].position.column))
    return {index: drafts[index] for index in roots}


def to_link_kind(kind: EdgeKind, position: Position | None) -> LinkKind:
    """Return `kind`, or raise InputError at `position` if it is valid only in queries."""
    if kind not in get_args(LinkKind):
        message = f'"{kind}" is for searches. A request has contains, has-a and uses.'
        raise InputError(message, position)
    return cast(LinkKind, kind)


def make_node_draft(node: PatternNode, owner: ResourceDraft | None) -> ResourceDraft:
    """Return the draft for `node`, or `owner` if `node` is `(self)`.

    A property that is not a resource key becomes an equality filter.
    """
    position = node.position or Position()
    if node.word == SELF:
        if owner is None:
            message = '(self) is the want whose "links" these are. Begin with a want: (:Node).'
            raise InputError(message, position)
        owner.where = filters.join_conjuncts(owner.where, node.where)
        return owner
    draft = make_word_draft(node.word, position) if node.word else ResourceDraft(position)
    if node.properties or node.where:
        draft.word = None
    draft.type = normalize_resource_type(node.type) if node.type else draft.type
    if node.variable and not node.variable.startswith("_"):
        draft.label = node.variable
    entries, terms = {}, []
    for key, value in node.properties.items():
        canonical_key = find_spelling(
            {"id": "label", "x": "exclusive"}.get(key, key), (*KEYS, "tasks")
        )
        if canonical_key:
            entries[canonical_key] = value
        elif suggestions := get_close_matches(key.lower(), _OFTEN_MISSPELLED_KEYS, n=1, cutoff=0.8):
            advice = f'Did you mean "{suggestions[0]}"? For a property, use "where".'
            raise draft.make_error(f"unknown key {describe_value(key)}. {advice}")
        else:
            try:
                terms.append(filters.make_equality_filter(key, wrap_value(value, "")))
            except InputError as error:
                raise draft.make_error(error.message) from None
    draft.where = filters.join_conjuncts(*terms, node.where)
    if draft.is_slot and draft.where:
        raise draft.make_error(
            "a slot is not a resource, so it has no properties. Put them on a member."
        )
    apply_entries(draft, entries)
    if not (draft.type or draft.name):
        raise draft.make_error("a want needs a type or a name, as in (:Node) or (node3).")
    return draft


def _find_spanning_forest(
    pattern: Pattern, drafts: list[ResourceDraft], owner: ResourceDraft | None
) -> tuple[list[int], set[int]]:
    """Return the indexes of the root nodes and of the tree edges. Other edges refer to labels."""
    tree_edges = {index for index, edge in enumerate(pattern.edges) if edge.describes}
    root_indexes = list(range(len(drafts)))
    # A label inside a slot or inside the owner's links is out of scope elsewhere, so a tree that
    # refers to one is attached below the labeled node and is no longer a root.
    enclosed = [draft.is_slot or draft is owner for draft in drafts]
    for edge in (pattern.edges[index] for index in sorted(tree_edges)):
        root_indexes[edge.right] = root_indexes[edge.left]
        enclosed[edge.right] |= enclosed[edge.left]
    roots = dict.fromkeys(root for index, root in enumerate(root_indexes) if index == root)
    unenclosed_roots = set(roots) - {
        root for root, is_enclosed in zip(root_indexes, enclosed, strict=True) if is_enclosed
    }
    for index, edge in enumerate(pattern.edges):
        if (
            not edge.describes
            and enclosed[edge.right]
            and root_indexes[edge.left] in unenclosed_roots
        ):
            unenclosed_roots.remove(root_indexes[edge.left])
            del roots[root_indexes[edge.left]]
            tree_edges.add(index)
    return [root for root in roots if owner is None or drafts[root] is owner], tree_edges


def _attach_links(
    pattern: Pattern,
    drafts: list[ResourceDraft],
    roots: list[int],
    tree_edges: set[int],
    owner: ResourceDraft | None,
) -> None:
    """Traverse `pattern` from `roots`, appending a link to `drafts` for each edge.

    Raise InputError if a node is unreachable.
    """
    incident_edges: list[list[int]] = [[] for _ in drafts]
    for index, edge in enumerate(pattern.edges):
        if index in tree_edges:
            incident_edges[edge.left].append(index)
            incident_edges[edge.right].append(index)
        else:
            incident_edges[edge.right if drafts[edge.right] is owner else edge.left].append(index)
    visited, stack = set(roots), list(roots)
    while stack:
        current = stack.pop()
        for index in incident_edges[current]:
            edge = pattern.edges[index]
            neighbor = edge.right if current == edge.left else edge.left
            if index not in tree_edges:
                drafts[neighbor].label = drafts[neighbor].label or pattern.nodes[neighbor].variable
                drafts[current].links.append(
                    _make_link(edge, current, drafts[neighbor].label or SELF)
                )
            elif neighbor not in visited:
                visited.add(neighbor)
                stack.append(neighbor)
                drafts[current].links.append(_make_link(edge, current, drafts[neighbor]))
    for index, draft in enumerate(drafts):
        if index not in visited:
            start = "(self)" if owner else "a want at the top"
            raise draft.make_error(f"no link leads here from {start}.")


def _make_link(edge: PatternEdge, current: int, target: ResourceDraft | str) -> DraftLink:
    """Return `edge` as a link from the node at index `current` to `target`."""
    if edge.left == edge.right:
        raise InputError("a want cannot be linked to itself.", edge.position)
    kind = to_link_kind(edge.kind, edge.position)
    return DraftLink(kind, target, current == edge.target, edge.hops, edge.position or Position())
