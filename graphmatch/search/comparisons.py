"""Enforces comparisons between wants: each match narrows the values that later ones may have."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial

from graphmatch.model.anchors import Anchor, ResourceRef
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.plans import Operand, PlanNode, ValueConstraint
from graphmatch.search.pool_allocator import PoolAllocator
from graphmatch.search.state import Match, SearchState
from graphmatch.search.working_set import WorkingSet

type Values = frozenset[Hashable]


class ComparisonFilter:
    """The values of the compared properties, and those that the matches so far leave open.

    A pool never fixes a value: its debit is restricted when a match of another side does.
    """

    def __init__(
        self, working_set: WorkingSet, state: SearchState, pool_allocator: PoolAllocator
    ) -> None:
        self._working_set, self._state, self._pool_allocator = working_set, state, pool_allocator
        # The value that a bound is counting for, in every scope of the equality.
        self.assumed_values: dict[ValueConstraint, Hashable] = {}
        self._masks: dict[tuple[str, str, Anchor], dict[Hashable, int]] = {}
        self._used_values: dict[tuple[PlanNode, str], tuple[tuple[Match, ...], Values]] = {}

    def get_masks_by_value(self, operand: Operand, anchor: Anchor) -> Mapping[Hashable, int]:
        """Return the parts of `anchor` with the type of `operand`, by the value of its property."""
        resource_type, key = operand.plan_node.type, operand.key
        masks = self._masks.get((resource_type, key, anchor))
        if masks is None:
            masks = self._masks[resource_type, key, anchor] = {}
            for part in iter_bits(anchor.blueprint.parts_by_type.get(resource_type, 0)):
                value = self.get_value((anchor, part), key)
                if value is not None:
                    masks[value] = masks.get(value, 0) | 1 << part
        return masks

    def get_value(self, resource: ResourceRef, key: str) -> Hashable:
        """Return the property `key` of `resource` in a form that can be compared, or None."""
        return _make_hashable(self._working_set.get_properties(resource).get(key))

    def filter_parts(
        self, plan_node: PlanNode, parent_match: Match, anchor: Anchor, mask: int
    ) -> int:
        """Return the parts in `mask` that the matches of the other sides allow for `plan_node`."""
        for constraint, operand in iter_operands(plan_node):
            masks = self.get_masks_by_value(operand, anchor)
            if not constraint.is_equal:
                other = next((o for o in constraint.operands if o is not operand), operand)
                used = self._collect_values(constraint, other, parent_match)
                mask &= sum(parts for value, parts in masks.items() if value not in used)
            elif (value := self.find_common_value(constraint, parent_match)) is not None:
                mask &= masks.get(value, 0)
            else:
                mask &= sum(masks.values())
        return mask

    def find_common_value(self, constraint: ValueConstraint, match: Match) -> Hashable:
        """Return the value of the equality `constraint` in the scope of `match`, if fixed."""
        if constraint in self.assumed_values:
            return self.assumed_values[constraint]
        for operand in constraint.operands:
            if matches := self._get_matches(constraint, operand, match):
                return self.get_value(matches[0].list_resources()[0], operand.key)
        return None

    def enforce(self, match: Match) -> bool:
        """Restrict the debits that `match`, which is in the state, is compared with.

        Return False if one no longer fits, or if `match` differs from itself in an equality.
        """
        for constraint, operand in iter_operands(match.plan_node):
            value = self.get_value(match.list_resources()[0], operand.key)
            if constraint.is_equal and value != self.find_common_value(constraint, match):
                return False
            for other in constraint.operands:
                if not other.plan_node.is_pool:
                    continue
                is_allowed = partial(self._is_allowed, other.key, constraint.is_equal, value)
                for debit in self._state.get_scoped_matches(
                    other.plan_node, constraint.scope, match
                ):
                    if not self._pool_allocator.restrict_debit(debit, is_allowed):
                        return False
        return True

    def _is_allowed(self, key: str, is_equal: bool, value: Hashable, pool: ResourceRef) -> bool:
        return (self.get_value(pool, key) == value) == is_equal

    def _get_matches(
        self, constraint: ValueConstraint, operand: Operand, match: Match
    ) -> tuple[Match, ...]:
        """Return the matches that fix a value of `operand` in the scope of `match`."""
        if operand.plan_node.is_pool:
            return ()
        matches = self._state.get_scoped_matches(operand.plan_node, constraint.scope, match)
        # A bound descends through matches that are not in the state.
        ancestor = match.find_slot_copy(operand.plan_node)
        if ancestor.plan_node is operand.plan_node and ancestor.anchor and ancestor not in matches:
            return (*matches, ancestor)
        return matches

    def _collect_values(
        self, constraint: ValueConstraint, operand: Operand, match: Match
    ) -> Values:
        matches = self._get_matches(constraint, operand, match)
        cached_matches, values = self._used_values.get(operand[:2], ((), frozenset()))
        if matches is not cached_matches:
            resources = (resource for each in matches for resource in each.list_resources())
            values = frozenset(self.get_value(resource, operand.key) for resource in resources)
            self._used_values[operand[:2]] = matches, values
        return values


def iter_operands(plan_node: PlanNode) -> Iterator[tuple[ValueConstraint, Operand]]:
    """Yield each constraint of `plan_node` with its side in it. A copy of a plan node counts."""
    for constraint in plan_node.value_constraints:
        for operand in constraint.operands:
            if operand.plan_node.key == plan_node.key:
                yield constraint, operand


def _make_hashable(value: object) -> Hashable:
    """Return `value` with a list as a tuple, and with a boolean distinct from 0 and 1."""
    if isinstance(value, list | tuple):
        return tuple(map(_make_hashable, value))
    return (bool, value) if isinstance(value, bool) else value
