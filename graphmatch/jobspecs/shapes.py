"""Parser for RFC 46 shapes, such as `slot=4/node/core=2`."""

from graphmatch.jobspecs import limits
from graphmatch.jobspecs.drafts import XOR_SLOT, ResourceDraft, normalize_resource_type
from graphmatch.jobspecs.resource_keys import apply_entries
from graphmatch.jobspecs.syntax import SourceText, Tree
from graphmatch.model.errors import Position


def parse_shape_drafts(text: str, origin: Position) -> list[ResourceDraft]:
    """Return the root drafts of the shape `text`, which is located at `origin`."""
    source = SourceText(text, origin)
    return _build_siblings(source.parse("shape"), source, 1)


def _build_siblings(tree: Tree, source: SourceText, depth: int) -> list[ResourceDraft]:
    return [_build_vertex(vertex, source, depth) for vertex in tree.children]


def _build_vertex(tree: Tree, source: SourceText, depth: int) -> ResourceDraft:
    word, count, braces, child_shape = tree.children
    draft = ResourceDraft(
        source.get_position(word), normalize_resource_type(source.read_word(word))
    )
    limits.check_limit(depth, limits.MAX_DEPTH, "levels of wants", draft.position)
    if draft.is_slot or draft.type == XOR_SLOT:
        draft.label, entries = source.split_leading_word(braces)
    else:
        entries = source.read_value(braces) if braces else {}
    if "x" in entries:
        entries["exclusive"] = entries.pop("x")
    if count and entries.setdefault("count", str(count)) != count:
        raise source.make_error("the count is given twice.", count)
    apply_entries(draft, entries, allows_id=True)
    draft.children = _build_siblings(child_shape, source, depth + 1) if child_shape else []
    return draft
