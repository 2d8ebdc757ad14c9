"""Expand Fluxion's or-slots: sibling slots with one label, of which each copy takes any shape.

Each distribution of the copies over the shapes becomes an alternative. Those with more copies of an
earlier shape come first.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations_with_replacement, product
from math import comb, prod

from graphmatch.formats.documents import describe_value
from graphmatch.jobspecs import limits
from graphmatch.jobspecs.drafts import ResourceDraft, iter_drafts
from graphmatch.jobspecs.labels import LabelRegistry
from graphmatch.model.counts import Count

type Siblings = list[ResourceDraft]


def expand_or_slots(drafts: Siblings) -> list[tuple[Siblings, dict[str, list[str]]]]:
    """Return each variant of `drafts`, with the unique labels that replace each shared label."""
    shared_labels = {
        group[0].label
        for siblings in (drafts, *(draft.children for draft in iter_drafts(drafts)))
        for group in _group_or_slots(siblings)
        if group[1:]
    }
    if not shared_labels:
        return [(drafts, {})]
    variants = [[draft.copy({}) for draft in variant] for variant in _list_variants(drafts)]
    return [(variant, _make_labels_unique(variant, shared_labels)) for variant in variants]


def _group_or_slots(siblings: Siblings) -> list[Siblings]:
    """Partition `siblings` into the slots of each label, and one group for each other draft."""
    groups: dict[object, Siblings] = {}
    for draft in siblings:
        groups.setdefault((draft.is_slot and draft.label) or draft, []).append(draft)
    return list(groups.values())


def _list_variants(siblings: Siblings) -> list[Siblings]:
    factors = []
    for group in _group_or_slots(siblings):
        shapes = [
            replace(draft, children=children)
            for draft in group
            for children in _list_variants(draft.children)
        ]
        factors.append(list(_iter_distributions(shapes)) if shapes[1:] else [shapes])
    if siblings:
        _check_variant_count(prod(map(len, factors)), siblings[0])
    return [list(chain.from_iterable(combination)) for combination in product(*factors)]


def _iter_distributions(shapes: Sequence[ResourceDraft]) -> Iterator[Siblings]:
    """Yield each way to divide the count that `shapes` have in common among them."""
    first = shapes[0]
    if first.count.is_range:
        raise first.make_error("an or-slot, and a want that contains one, needs an exact count.")
    for shape in shapes:
        if shape.count != first.count:
            raise shape.make_error(
                f"the slots with the label {describe_value(first.label)} are or-slots, so they "
                f"need one count, not {first.count} and {shape.count}."
            )
    copy_count = int(first.count.min)
    _check_variant_count(comb(copy_count + len(shapes) - 1, len(shapes) - 1), first)
    for choice in combinations_with_replacement(shapes, copy_count):
        yield [
            replace(
                shape,
                count=Count.exactly(count),
                # The copies of one want are different resources, also after it has been divided.
                distinct=True
                if shape.distinct is None and not shape.is_slot and count < copy_count
                else shape.distinct,
            )
            for shape, count in Counter(choice).items()
        ]


def _check_variant_count(variant_count: int, draft: ResourceDraft) -> None:
    if variant_count > limits.MAX_ALTERNATIVES:
        raise draft.make_error(
            f"these or-slots can be mixed in more than {limits.MAX_ALTERNATIVES} ways. "
            'Use the type "xor_slot", which gives all copies one shape.'
        )


def _make_labels_unique(drafts: Siblings, shared_labels: set[str | None]) -> dict[str, list[str]]:
    """Relabel the slots with `shared_labels`, and return the new labels by the original one."""
    slots = [draft for draft in iter_drafts(drafts) if draft.label in shared_labels]
    originals = [slot.label or "" for slot in slots]
    for slot in slots:
        slot.label = None
    registry, labels = LabelRegistry(drafts), dict[str, list[str]]()
    for slot, original in zip(slots, originals, strict=True):
        slot.label = registry.generate_label(original, slot)
        labels.setdefault(original, []).append(slot.label)
    return labels
