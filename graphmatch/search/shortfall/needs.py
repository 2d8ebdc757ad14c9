"""What a plan node needs inside one anchor, and which of those needs the anchor does not meet."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphmatch.model.anchors import Anchor
from graphmatch.model.blueprints import Blueprint, iter_bits
from graphmatch.model.plans import INSIDE, PlanNode
from graphmatch.search.candidates import Candidates
from graphmatch.search.pool_allocator import TOLERANCE
from graphmatch.search.views import Availability


class Need(NamedTuple):
    """An amount of the parts in `mask`: `fixed`, and `scaled` for each match that is counted."""

    type: str
    mask: int
    fixed: float
    scaled: float
    is_pool: bool
    is_whole: bool  # any hold on a part, or inside it, blocks the part


class NeedTable:
    """The needs of `plan_node`. Those of `counted`, itself or a descendant, grow with its count."""

    def __init__(self, candidates: Candidates, plan_node: PlanNode, counted: PlanNode) -> None:
        self._candidates, self._plan_node, self._counted = candidates, plan_node, counted
        self._is_cacheable = plan_node.analysis.is_idle_fit_cacheable and not plan_node.pinned_path
        self._cache: dict[Blueprint, Sequence[Need]] = {}

    def list_needs(self, anchor: Anchor) -> Sequence[Need]:
        needs = self._cache.get(anchor.blueprint)
        if needs is None:
            needs = list(
                self._iter_needs(self._plan_node, anchor, anchor.blueprint.all_parts, 1, 0)
            )
            needs += _merge_competing_needs(needs)
            if self._is_cacheable:
                self._cache[anchor.blueprint] = needs
        return needs

    def measure_free(self, need: Need, anchor: Anchor, availability: Availability) -> float:
        """Return how much of `need` is available in `anchor`."""
        mask = need.mask & ~availability.closed
        if not need.is_pool:
            return (mask & ~availability.touched if need.is_whole else mask).bit_count()
        get_scale, taken = self._candidates.pool_allocator.get_scale, dict(availability.taken)
        return sum(
            ((anchor.blueprint.parts[part].size or 0) - taken.get(part, 0))
            * get_scale(anchor, part)
            for part in iter_bits(mask)
        )

    def count_matches(self, anchor: Anchor, availability: Availability) -> int:
        """Return how many matches of `counted` the amounts in `anchor` allow."""
        counts = []
        for need in self.list_needs(anchor):
            surplus = self.measure_free(need, anchor, availability) + TOLERANCE - need.fixed
            if surplus < 0:
                return 0
            counts += [int(surplus / need.scaled)] if need.scaled else []
        return min(counts, default=1)

    def list_shortages(
        self, anchor: Anchor, availability: Availability, count: int
    ) -> list[tuple[Need, float]]:
        """Return each need that falls short for `count` matches, with the missing amount."""
        return [
            (need, missing)
            for need in self.list_needs(anchor)
            if (
                missing := need.fixed
                + need.scaled * count
                - self.measure_free(need, anchor, availability)
            )
            > TOLERANCE
        ]

    def _iter_needs(
        self, plan_node: PlanNode, anchor: Anchor, within: int, fixed: float, scaled: float
    ) -> Iterator[Need]:
        """Yield the needs of `fixed + scaled * count` matches of `plan_node` inside `within`."""
        if plan_node is self._counted:
            fixed, scaled = 0, 1
        if not plan_node.is_slot:
            mask = self._select_parts(plan_node, anchor, within)
            is_consumed = plan_node.is_pool or plan_node.is_exclusive or plan_node.distinct
            fixed_amount, scaled_amount = (fixed, scaled) if is_consumed else (1, 0)
            if plan_node.takes_all:
                sizes = ((anchor, mask),)
                fixed_amount, scaled_amount = (
                    self._candidates.pool_allocator.get_total_size(sizes),
                    0,
                )
            if plan_node.is_job_exclusive or not plan_node.children:
                is_whole = plan_node.is_job_exclusive
                yield Need(
                    plan_node.type, mask, fixed_amount, scaled_amount, plan_node.is_pool, is_whole
                )
            within = anchor.blueprint.get_descendants(mask)
        for child in plan_node.children:
            if (child.relation is INSIDE or plan_node.is_slot) and not child.is_far_end:
                factor = child.count.min * child.unit_scale / (child.threads_per_core or 1)
                yield from self._iter_needs(child, anchor, within, fixed * factor, scaled * factor)

    def _select_parts(self, plan_node: PlanNode, anchor: Anchor, within: int) -> int:
        mask = within & anchor.blueprint.parts_by_type.get(plan_node.type, 0)
        if plan_node.pinned_path:
            path = plan_node.pinned_path
            pinned_anchor, part = self._candidates.working_set.locate([path])[path]
            mask &= 1 << part if pinned_anchor is anchor else 0
        # The anchor's own properties are not in its blueprint; only candidates that pass get here.
        if plan_node.where and mask > 1:
            mask = self._candidates.filter_parts(plan_node.where, anchor, mask)
        return mask


def _merge_competing_needs(needs: Sequence[Need]) -> list[Need]:
    """Return one joint need for each type of which several of `needs` use up the same parts."""
    merged = []
    for resource_type in {need.type: None for need in needs}:
        rivals = [n for n in needs if n.type == resource_type and (n.is_whole or n.is_pool)]
        mask = 0
        for need in rivals:
            mask |= need.mask
        if mask < sum(need.mask for need in rivals):
            fixed, scaled = sum(n.fixed for n in rivals), sum(n.scaled for n in rivals)
            merged.append(rivals[0]._replace(mask=mask, fixed=fixed, scaled=scaled))
    return merged
