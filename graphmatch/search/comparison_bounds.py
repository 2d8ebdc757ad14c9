"""Capacity bounds for comparisons between wants, counted value by value."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from math import inf, prod
from typing import TYPE_CHECKING, NamedTuple

from graphmatch.model.anchors import Anchor
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.plans import INSIDE, Operand, PlanNode, ValueConstraint
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.candidates import Candidates
from graphmatch.search.comparisons import iter_operands
from graphmatch.search.state import Match

if TYPE_CHECKING:
    from graphmatch.search.capacity_bounds import CapacityBounds


class _Demand(NamedTuple):
    """What one side of a comparison still needs: `descent[0]`, below `copies` of `parent_match`."""

    operand: Operand
    descent: Sequence[PlanNode]  # from the first plan node that is no unscoped slot to the side
    parent_match: Match
    copies: int

    @property
    def is_consumed(self) -> bool:
        """Whether the side is `descent[0]` itself, and its matches never share a resource."""
        side = self.operand.plan_node
        return len(self.descent) == 1 and not side.is_pool and (side.is_exclusive or side.distinct)


class ComparisonBounds:
    """Upper bounds that only add to those of `bounds`, which ignore values that are still open."""

    def __init__(self, candidates: Candidates, bounds: CapacityBounds) -> None:
        self._candidates, self._bounds, self._filter = candidates, bounds, candidates.comparisons
        self._anchors: dict[object, Mapping[Hashable, list[Anchor]]] = {}
        self._refuted_values: set[Hashable] = set()  # each with the state in which it did not fit

    def count_fits(self, scope_match: Match, limit: int) -> int:
        """Return how many times the comparisons scoped by `scope_match` fit, at most `limit`."""
        for constraint in scope_match.plan_node.analysis.scoped_constraints:
            if not all(operand.descent for operand in constraint.operands):
                continue  # `scope_match` is a side, so `get_parts` already knows its value
            demands = [self._build_demand(o, o.descent, scope_match) for o in constraint.operands]
            count = self._count_equal_fits if constraint.is_equal else self._count_unequal_fits
            limit = limit and min(limit, count(constraint, demands, limit))
        return limit

    def is_viable(self, match: Match) -> bool:
        """Return False if `match` would fix a value for which a side of an equality cannot fit."""
        for constraint, operand in iter_operands(match.plan_node):
            parent_match = match.parent_match
            assert parent_match
            if not (constraint.is_equal and operand.descent):
                continue
            if self._filter.find_common_value(constraint, parent_match) is None:
                value = self._filter.get_value(match.list_resources()[0], operand.key)
                state = self._candidates.state
                key = (constraint, value, parent_match, state.get_checkpoint(), *state.matches[-1:])
                if key in self._refuted_values:
                    return False
                demands = list(self._iter_open_demands(constraint, parent_match))
                if not self._count_value_fits(constraint, demands, value, 1):
                    self._refuted_values.add(key)
                    return False
        return True

    def _iter_open_demands(self, constraint: ValueConstraint, match: Match) -> Iterator[_Demand]:
        """Yield the demand of each unmatched side, below the lowest resource that it shares with
        `match`."""
        state = self._candidates.state
        for operand in constraint.operands:
            if state.get_scoped_matches(operand.plan_node, constraint.scope, match):
                continue
            context = match
            while context.plan_node is not constraint.scope and not (
                context.anchor and context.plan_node in operand.descent
            ):
                assert context.parent_match
                context = context.parent_match
            descent = (constraint.scope, *operand.descent)
            yield self._build_demand(
                operand, descent[descent.index(context.plan_node) + 1 :], context
            )

    def _build_demand(self, operand: Operand, descent: Sequence[PlanNode], match: Match) -> _Demand:
        copies = 1
        while descent[0].is_slot and not (descent[0].is_node_scoped or descent[0].colocated_types):
            copies *= int(self._bounds.get_requested_count(descent[0]))
            descent, match = descent[1:], Match(descent[0], match)
        return _Demand(operand, descent, match, copies)

    def _count_equal_fits(
        self, constraint: ValueConstraint, demands: Sequence[_Demand], limit: int
    ) -> int:
        total = 0
        for value in self._group_anchors(next(d for d in demands if not d.descent[-1].is_pool)):
            total += self._count_value_fits(constraint, demands, value, limit - total)
            if total >= limit:
                break
        return total

    def _count_value_fits(
        self, constraint: ValueConstraint, demands: Sequence[_Demand], value: Hashable, limit: int
    ) -> int:
        """Return how many times `demands` fit if all sides have `value`, at most `limit`."""
        bounds = self._bounds
        self._filter.assumed_values[constraint] = value
        try:
            for demand in demands:
                _, (top, *lower), parent_match, copies = demand
                anchors = None
                if not demand.descent[-1].is_pool and (not lower or _stays_in_one_node(demand)):
                    anchors = self._group_anchors(demand).get(value)
                    if not anchors:
                        return 0
                count = bounds.get_requested_count(top)
                limit = (
                    bounds.count_fits(top, parent_match, count, limit * copies, anchors) // copies
                )
                if not limit:
                    return 0
            consumers = {d.descent[0]: d for d in demands if d.is_consumed}.values()
            for resource_type, side_count in Counter(d.descent[0].type for d in consumers).items():
                if side_count > 1:
                    rivals = [d for d in consumers if d.descent[0].type == resource_type]
                    supply = self._count_resources(rivals, value)[value]
                    limit = min(limit, supply // sum(map(self._count_needed, rivals)))
            return limit
        finally:
            del self._filter.assumed_values[constraint]

    def _count_unequal_fits(
        self, _constraint: ValueConstraint, demands: Sequence[_Demand], limit: int
    ) -> int:
        if any(demand.descent[-1].is_pool for demand in demands):
            return limit
        supplies = self._count_resources(demands).values()
        needed_counts = list(map(self._count_needed, demands))
        value_count = needed_counts[0] if len(demands) == 1 else 2
        if len(supplies) < value_count:
            return 0
        if not all(demand.is_consumed for demand in demands):
            return limit
        if len(demands) > 1:  # one of the two sides does without the commonest value
            return (sum(supplies) - max(supplies)) // min(needed_counts)
        # No fit takes a value twice, so the commonest values may have more than can be used.
        largest = sorted(supplies, reverse=True)
        total = fit_count = sum(largest)
        for index in range(value_count):
            fit_count = min(fit_count, total // (value_count - index))
            total -= largest[index]
        return fit_count

    def _count_needed(self, demand: _Demand) -> int:
        return demand.copies * int(prod(map(self._bounds.get_requested_count, demand.descent)))

    def _count_resources(
        self, demands: Sequence[_Demand], only_value: Hashable = None
    ) -> Counter[Hashable]:
        """Return, by value, the number of resources that can match a side in `demands`."""
        candidates = self._candidates
        masks: dict[tuple[Hashable, Anchor], int] = {}
        for demand in demands:
            side, context = demand.descent[-1], _get_context(demand)
            groups = self._group_anchors(demand)
            for value in groups if only_value is None else (only_value,):
                for anchor in groups.get(value, ()):
                    candidates.spend(1)
                    mask = self._filter.get_masks_by_value(demand.operand, anchor)[value]
                    mask &= candidates.get_parts(side, context, anchor)
                    for part in iter_bits(mask) if side.children and not demand.descent[1:] else ():
                        match = candidates.create_match(side, context, anchor, 1 << part)
                        mask ^= 0 if self._bounds.count_child_fits(match) else 1 << part
                    masks[value, anchor] = masks.get((value, anchor), 0) | mask
        counts: Counter[Hashable] = Counter()
        for (value, _), mask in masks.items():
            counts[value] += mask.bit_count()
        return +counts

    def _group_anchors(self, demand: _Demand) -> Mapping[Hashable, list[Anchor]]:
        """Return the anchors that may have a match of the side of `demand`, by value."""
        side, context = demand.descent[-1], _get_context(demand)
        key = (side, demand.operand.key, context.parent_resource, context.scope)
        if key not in self._anchors:
            # The matches of link targets change, so a match that sees none of them is the parent.
            unlinked = Match(context.plan_node, None)
            unlinked.parent_resource, unlinked.scope = context.parent_resource, context.scope
            groups: dict[Hashable, list[Anchor]] = {}
            for anchor in self._candidates.iter_anchors(side, unlinked, inf):
                self._candidates.spend(1)
                for value in self._filter.get_masks_by_value(demand.operand, anchor):
                    groups.setdefault(value, []).append(anchor)
            self._anchors[key] = groups
        return self._anchors[key]


def _get_context(demand: _Demand) -> Match:
    """Return a parent match for the side of `demand` that excludes none of its possible matches."""
    is_inside = all(_is_contained(node) and not node.colocated_types for node in demand.descent)
    if is_inside or not demand.descent[1:]:
        return demand.parent_match
    context = Match(demand.parent_match.plan_node, demand.parent_match)
    context.parent_resource = context.scope = None
    return context


def _stays_in_one_node(demand: _Demand) -> bool:
    """Return whether the side of `demand` is in the compute node that `descent[0]` matches."""
    top, *lower = demand.descent
    return (top.is_node_scoped or top.type in NODE_TYPES) and all(map(_is_contained, lower))


def _is_contained(plan_node: PlanNode) -> bool:
    return plan_node.relation is INSIDE and not plan_node.is_far_end
