"""Expand Fluxion's `xor_slot`: exactly one of each set of sibling xor_slots becomes a slot."""

from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

from graphmatch.jobspecs import limits
from graphmatch.jobspecs.drafts import XOR_SLOT, ResourceDraft, iter_drafts
from graphmatch.model.request import SLOT


class XorVariant(NamedTuple):
    """The root drafts for one combination of xor_slots, and the labels of those xor_slots."""

    drafts: list[ResourceDraft]
    xor_labels: list[str]


def expand_xor_slots(drafts: list[ResourceDraft]) -> list[XorVariant]:
    """Return a variant for each combination of xor_slots, in source order. None share a draft."""
    if all(draft.type != XOR_SLOT for draft in iter_drafts(drafts)):
        return [XorVariant(drafts, [])]
    return [
        XorVariant([draft.copy({}) for draft in variant_drafts], xor_labels)
        for variant_drafts, xor_labels in _list_variants(drafts)
    ]


def _list_variants(siblings: list[ResourceDraft]) -> list[XorVariant]:
    """Return the Cartesian product of the variants of `siblings`. All xor_slots are one factor."""
    dimensions: list[list[tuple[ResourceDraft, list[str]]]] = []
    xor_variants: list[tuple[ResourceDraft, list[str]]] = []
    for draft in siblings:
        is_xor_slot = draft.type == XOR_SLOT
        own_labels = [draft.label] if is_xor_slot and draft.label else []
        draft_variants = [
            (
                replace(draft, type=SLOT if is_xor_slot else draft.type, children=variant_drafts),
                own_labels + xor_labels,
            )
            for variant_drafts, xor_labels in _list_variants(draft.children)
        ]
        if not is_xor_slot or not xor_variants:
            dimensions.append(xor_variants if is_xor_slot else draft_variants)
        if is_xor_slot:
            xor_variants += draft_variants
    if siblings:
        variant_count = prod(map(len, dimensions))
        limits.check_limit(
            variant_count, limits.MAX_ALTERNATIVES, "alternatives", siblings[0].position
        )
    return [
        XorVariant(
            [draft for draft, _ in combination],
            [label for _, xor_labels in combination for label in xor_labels],
        )
        for combination in product(*dimensions)
    ]
