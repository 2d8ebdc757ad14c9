"""Resolve each link target to a label, a child, a slot member or a nested resource request."""

from collections.abc import Iterable, Mapping, Sequence

from graphmatch.formats.documents import describe_value
from graphmatch.jobspecs.drafts import DraftLink, ResourceDraft, iter_drafts
from graphmatch.model.counts import ONE
from graphmatch.model.errors import InputError, format_suggestion


class LabelRegistry:
    """The drafts of a request by label, and a generator of unused labels."""

    def __init__(self, drafts: Iterable[ResourceDraft]) -> None:
        self.drafts: dict[str, ResourceDraft] = {}
        self._last_suffixes: dict[str, int] = {}
        for draft in iter_drafts(drafts):
            self.add(draft)

    def add(self, draft: ResourceDraft) -> None:
        """Register the label of `draft`, or raise InputError if another draft has it."""
        if draft.label is not None and self.drafts.setdefault(draft.label, draft) is not draft:
            raise draft.make_error(f"the label {describe_value(draft.label)} is used twice.")

    def generate_label(self, prefix: str, draft: ResourceDraft) -> str:
        """Register `draft` under the first unused of `prefix`, `prefix-2`, ... and return it."""
        label = prefix
        while label in self.drafts:
            self._last_suffixes[prefix] = self._last_suffixes.get(prefix, 1) + 1
            label = f"{prefix}-{self._last_suffixes[prefix]}"
        self.drafts[label] = draft
        return label


def resolve_links(drafts: Sequence[ResourceDraft]) -> LabelRegistry:
    """Resolve the links of `drafts` in place, and return the registry of their labels."""
    labels = LabelRegistry(drafts)
    for draft in list(iter_drafts(drafts)):
        for link in draft.links:
            link.target = _resolve_target(link.target, labels.drafts)
            if (link.kind, link.hops) in (("contains", (1, None)), ("uses", (1, 1))):
                link.hops = None
        has_members = bool(draft.children) or any(_is_downward_link(link) for link in draft.links)
        draft.links = [
            link for link in draft.links if not _convert_link_to_child(draft, link, has_members)
        ]
    return labels


def check_references(drafts: Sequence[ResourceDraft]) -> None:
    """Raise InputError if a link refers to its own draft, a slot, or a label out of scope.

    The scope of a label is its nearest enclosing slot.
    """
    enclosing_slots: dict[ResourceDraft, tuple[ResourceDraft, ...]] = dict.fromkeys(drafts, ())
    for draft in iter_drafts(drafts):
        slots_in_scope = (
            (*enclosing_slots[draft], draft) if draft.is_slot else enclosing_slots[draft]
        )
        enclosing_slots |= dict.fromkeys([draft, *draft.list_subdrafts()], slots_in_scope)
    drafts_by_label = {draft.label: draft for draft in enclosing_slots}
    for draft, slots in enclosing_slots.items():
        for link in draft.links:
            if isinstance(link.target, str):
                target, name = drafts_by_label[link.target], describe_value(link.target)
                if target is draft:
                    raise InputError("a want cannot be linked to itself.", link.position)
                if target.is_slot:
                    message = f"{name} is a slot, not a resource. Link to a member."
                    raise InputError(message, link.position)
                if not set(enclosing_slots[target]) <= set(slots):
                    message = (
                        f"{name} is bound once for each copy of its slot, so only wants in that "
                        "slot can refer to it. Move it out of the slot to share it."
                    )
                    raise InputError(message, link.position)


def _resolve_target(
    target: ResourceDraft | str, drafts_by_label: Mapping[str, ResourceDraft]
) -> ResourceDraft | str:
    """Return the label if `target` is a bare word in `drafts_by_label`, otherwise `target`."""
    if isinstance(target, str) or target.word is None:
        return target
    if target.word in drafts_by_label:
        if target.links:
            raise target.make_error(
                f"{describe_value(target.word)} is a label. Put its links on its own want."
            )
        return target.word
    if target.word.isdecimal():
        known_labels = ", ".join(list(drafts_by_label)[:10])
        advice = format_suggestion(target.word, drafts_by_label) or (
            known_labels and f" The ids are: {known_labels}."
        )
        raise target.make_error(f"no want has the id {target.word}.{advice}")
    return target


def _is_downward_link(link: DraftLink) -> bool:
    return not link.incoming and link.kind != "uses" and isinstance(link.target, ResourceDraft)


def _convert_link_to_child(draft: ResourceDraft, link: DraftLink, has_members: bool) -> bool:
    """Append the target of `link` to `draft.children` if the link denotes nesting.

    Return whether it was appended. `has_members` is whether `draft` has any child or downward link.
    """
    target = link.target
    if isinstance(target, str):
        return False
    if target.is_slot and not _is_downward_link(link):
        raise target.make_error(
            "a slot is not a resource. Begin at the slot, or nest it with has-a."
        )
    if link.incoming:
        return False
    if link.kind == "uses":
        if not draft.is_slot:
            return False
        if target.type == "license":
            target.per = target.per or "job"
        # A bare name may denote a license, which only the cluster's catalog can determine.
        may_be_license = (
            has_members
            and target.type is None
            and target.count == ONE
            and not target.list_subdrafts()
        )
        if target.per or may_be_license:
            return False
        set_shared_default(target)
    elif not (draft.is_slot or target.is_slot or (link.kind, link.hops) == ("has-a", None)):
        return False
    elif link.kind == "contains" and not target.is_slot:
        target.sharing = target.sharing or "exclusive"
    draft.children.append(target)
    return True


def set_shared_default(target: ResourceDraft) -> None:
    """Make `target` shared and not distinct, unless it sets those keys itself.

    This is the default for the target of an incoming link or a "uses" link.
    """
    target.sharing = target.sharing or "shared"
    if target.sharing == "shared" and target.distinct is None:
        target.distinct = False
