"""Moves the comparisons between wants, such as `numa = b.numa`, out of the drafts' filters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphmatch.formats.documents import describe_value
from graphmatch.jobspecs.drafts import ResourceDraft, iter_drafts
from graphmatch.jobspecs.filters import join_conjuncts
from graphmatch.model.errors import InputError
from graphmatch.model.filters import (
    Comparison,
    Filter,
    Not,
    PropertyComparison,
    find_reference,
    list_conjuncts,
    reject_references,
)


def extract_comparisons(
    drafts: Sequence[ResourceDraft], drafts_by_label: Mapping[str, ResourceDraft]
) -> None:
    """Move each conjunct of a `where` that refers to a label to `comparisons`, in place.

    Raise InputError for a reference anywhere else.
    """
    for draft in iter_drafts(drafts):
        reject_references(draft.prefer, drafts_by_label)
        if draft.where is None:
            continue
        terms = list_conjuncts(draft.where)
        retained = [term for term in terms if not _move_comparison(term, draft, drafts_by_label)]
        if len(retained) < len(terms):
            draft.where = join_conjuncts(*retained)
        reject_references(draft.where, drafts_by_label)


def _move_comparison(
    term: Filter, draft: ResourceDraft, drafts_by_label: Mapping[str, ResourceDraft]
) -> bool:
    """If `term` of `draft` compares two wants, add it to its left side and return True."""
    comparison = term.term if isinstance(term, Not) else term
    if not isinstance(comparison, Comparison) or comparison.operator != "=":
        return False
    reference = find_reference(comparison, drafts_by_label)
    if reference is None or reference.label not in drafts_by_label:
        return False
    label, dot, key = comparison.key.partition(".")
    if dot and label in drafts_by_label:
        draft = drafts_by_label[label]
    else:
        key = comparison.key
    other = drafts_by_label[reference.label]
    if draft.is_slot or other.is_slot:
        name = describe_value(draft.label if draft.is_slot else other.label)
        message = f"{name} is a slot, which has no properties. Compare with a member."
        raise InputError(message, reference.position)
    if other is draft and key != reference.key:
        message = "a want can be compared with itself only in one property, as in rack = n.rack."
        raise InputError(message, reference.position)
    added = PropertyComparison(key, comparison is term, reference.label, reference.key)
    draft.comparisons += (replace(added, position=reference.position),)
    return True
