"""Convert resolved drafts to ResourceRequests, labeling slots and applying default sharing."""

from collections.abc import Callable, Sequence

from graphmatch.jobspecs.comparisons import extract_comparisons
from graphmatch.jobspecs.drafts import DraftLink, ResourceDraft, iter_drafts
from graphmatch.jobspecs.labels import LabelRegistry, check_references, set_shared_default
from graphmatch.model.request import Link, ResourceRequest, Sharing

# Returns whether a draft without a sharing mode is exclusive. The second argument is whether it
# has an ancestor that is a slot or is not shared.
type ExclusivityRule = Callable[[ResourceDraft, bool], bool]


def is_leaf(draft: ResourceDraft, _enclosed: bool) -> bool:
    """Return whether `draft` has no children and no outgoing has-a or contains link."""
    return not draft.children and all(link.incoming or link.kind == "uses" for link in draft.links)


def is_enclosed(_draft: ResourceDraft, enclosed: bool) -> bool:
    """Return `enclosed`: in Flux, everything below a slot or an exclusive resource is exclusive."""
    return enclosed


def normalize_drafts(
    drafts: Sequence[ResourceDraft], default_exclusive: ExclusivityRule = is_leaf
) -> tuple[ResourceRequest, ...]:
    """Return `drafts` as immutable ResourceRequests. The drafts are modified in place.

    `default_exclusive` decides the sharing of each draft that specifies none.
    """
    labels = LabelRegistry(drafts)
    check_references(drafts)
    extract_comparisons(drafts, labels.drafts)
    roots_by_label = {draft.label: draft for draft in drafts}
    for draft in iter_drafts(drafts):
        if draft.is_slot:
            _normalize_slot(draft, labels)
        for link in draft.links:
            target = (
                roots_by_label.get(link.target) if isinstance(link.target, str) else link.target
            )
            if target is not None and (link.incoming or link.kind == "uses"):
                set_shared_default(target)
            elif (
                target is link.target
                and isinstance(target, ResourceDraft)
                and link.kind == "contains"
            ):
                target.sharing = target.sharing or "exclusive"
    return tuple(_build_resource_request(draft, default_exclusive, False) for draft in drafts)


def _normalize_slot(slot: ResourceDraft, labels: LabelRegistry) -> None:
    if not slot.children:
        raise slot.make_error("a slot needs at least one member.")
    slot.label = slot.label or labels.generate_label("default", slot)
    # A slot holds nothing itself, so its sharing mode is the default of its members.
    for member in slot.children:
        if slot.sharing and not member.sharing:
            member.sharing = slot.sharing
            member.distinct = slot.distinct if member.distinct is None else member.distinct
    slot.sharing, slot.distinct = "shared", None


def _build_resource_request(
    draft: ResourceDraft, default_exclusive: ExclusivityRule, enclosed: bool
) -> ResourceRequest:
    sharing: Sharing = draft.sharing or (
        "exclusive" if default_exclusive(draft, enclosed) else "shared"
    )
    encloses = enclosed or draft.is_slot or sharing != "shared"
    return ResourceRequest(
        type=draft.type,
        count=draft.count,
        sharing=sharing,
        children=tuple(
            _build_resource_request(child, default_exclusive, encloses) for child in draft.children
        ),
        label=draft.label,
        unit=draft.unit,
        name=draft.name,
        where=draft.where,
        prefer=draft.prefer,
        comparisons=draft.comparisons,
        distinct=draft.distinct,
        split=draft.split,
        per=draft.per,
        phase=draft.phase,
        links=tuple(_build_link(link, default_exclusive, encloses) for link in draft.links),
        total=draft.total,
        threads_per_core=draft.threads_per_core,
        takes_all=draft.takes_all,
        contiguous=draft.contiguous,
        at_least=draft.at_least,
        position=draft.position,
    )


def _build_link(link: DraftLink, default_exclusive: ExclusivityRule, enclosed: bool) -> Link:
    target = (
        link.target
        if isinstance(link.target, str)
        else _build_resource_request(link.target, default_exclusive, enclosed)
    )
    return Link(link.kind, target, link.incoming, link.hops, link.position)
