"""Reader for `links:`. Each item is a pattern or a mapping of `type`, `direction` and `target`."""

from collections.abc import Callable, Mapping

from graphmatch.formats.documents import Field, attach_position
from graphmatch.jobspecs.drafts import DraftLink, ResourceDraft, make_word_draft
from graphmatch.jobspecs.path_patterns import parse_edge_kind, parse_hops
from graphmatch.jobspecs.pattern_drafts import parse_pattern_drafts, to_link_kind
from graphmatch.jobspecs.resource_keys import read_word


def read_links(
    field: Field, owner: ResourceDraft, read_resource: Callable[[Field], ResourceDraft]
) -> None:
    """Append the links in `field` to `owner`. `read_resource` reads a target that is a mapping."""
    for item in field.read_list(or_one=True):
        if isinstance(item.value, str):
            parse_pattern_drafts(item.value, item.get_position(), owner)
        else:
            owner.links.append(_read_link(item, read_resource))


def _read_link(field: Field, read_resource: Callable[[Field], ResourceDraft]) -> DraftLink:
    keys = field.read_mapping(("type", "direction", "target"))
    for key in ("type", "target"):
        if key not in keys:
            raise field.make_error(f'a link needs a "{key}".')
    word, star, hops_text = read_word(keys["type"]).partition("*")
    with attach_position(keys["type"]):
        link_kind = to_link_kind(parse_edge_kind(word), None)
        hops = parse_hops(hops_text) if star else None
    incoming = "direction" in keys and keys["direction"].read_choice(("in", "out")) == "in"
    target_field = keys["target"]
    if isinstance(target_field.value, Mapping):
        link_target = read_resource(target_field)
    else:
        link_target = make_word_draft(read_word(target_field), target_field.get_position())
    return DraftLink(link_kind, link_target, incoming, hops, field.get_position())
