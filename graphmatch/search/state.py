"""The matches of the job being placed, with an undo log for backtracking."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from graphmatch.model.anchors import Anchor, ResourceRef
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.plans import PlanNode, RequestOrigin

UNUSED_PARTS = (0, 0, 0, 0)

# For each total below a match: the numbers of its matches that may lie below that match, ascending.
type Shares = Mapping[PlanNode, Sequence[int]]
# The cores of one anchor that have threads left: the plan node that holds each, its part index and
# its number of unused threads.
type OpenCores = tuple[tuple[PlanNode, int, int], ...]


class Member(NamedTuple):
    """What one copy of a slot takes for `plan_node`: the parts in `mask`, or else an `amount`."""

    plan_node: PlanNode
    mask: int
    threads: tuple[int, ...] = ()
    amount: float = 0


class Match:
    """One match of a plan node: a resource, a slot copy, several leaves of one anchor, or a debit.

    It is also the context of its children, which are matched below `parent_resource` and inside
    `scope`, and are not blocked by the job's exclusive matches in `owners`.

    Copies of a slot that a `SlotFiller` adds to a node have `members` in place of child matches.
    The first of them has one child for each member, which is the sum over all these copies.
    """

    members: Sequence[Member] = ()
    first_copy: Match | None = None  # if it has `members`, and is not itself the first copy
    preferred_mask = 0  # parts to take first, such as the socket of a matched GPU
    previous_copy: Match | None = None  # the slot's previous copy, if it has the same scope
    kept = False  # the job already holds it
    source: RequestOrigin | None = None
    tasks: Sequence[int] | None = None
    spare: bool | None = None
    shares: Shares = frozendict()
    threads: tuple[int, ...] = ()  # if counted in threads: the number from each core of `mask`
    sibling_index = math.inf  # its order among its siblings, if it has or inherits a record

    def __init__(
        self,
        plan_node: PlanNode,
        parent_match: Match | None,
        anchor: Anchor | None = None,
        mask: int = 0,
    ) -> None:
        self.plan_node = plan_node
        self.parent_match = parent_match
        self.anchor = anchor
        self.mask = mask
        self.parent_resource: ResourceRef | None = (
            parent_match.parent_resource if parent_match else None
        )
        self.scope: ResourceRef | None = parent_match.scope if parent_match else None
        self.owners: tuple[ResourceRef, ...] = parent_match.owners if parent_match else ()
        if anchor is None:
            return
        resource = (anchor, mask.bit_length() - 1)
        if plan_node.is_slot:
            self.scope = resource
        else:
            self.parent_resource, self.scope = resource, None
            if plan_node.is_exclusive:
                self.owners += (resource,)

    def copy_below(self, parent_match: Match | None) -> Match:
        """Return an equal match, whose parent `parent_match` is equal to this one's parent."""
        match = Match(self.plan_node, parent_match)
        match.anchor, match.mask, match.scope = self.anchor, self.mask, self.scope
        match.parent_resource, match.owners = self.parent_resource, self.owners
        return match

    @property
    def size(self) -> int:
        """The number of resources, threads or slot copies. It is meaningless for a debit."""
        return sum(self.threads) or self.mask.bit_count() or 1

    def list_resources(self) -> list[ResourceRef]:
        return [(self.anchor, part) for part in iter_bits(self.mask)] if self.anchor else []

    def find_slot_copy(self, slot: PlanNode | None) -> Match:
        """Return the enclosing match of `slot`, or the root match if there is none."""
        match = self
        while match.plan_node is not slot and match.parent_match:
            match = match.parent_match
        # A pool lookup may wrap a match in another of the same plan node, to change its reach.
        while match.parent_match and match.parent_match.plan_node is slot:
            match = match.parent_match
        return match


class SearchState:
    """The mutable state of a search. Changes made through `set_value` and `add` can be undone."""

    def __init__(self) -> None:
        self.matches: list[Match] = []
        # Four masks per anchor: parts with a match at or below them, matched parts, parts matched
        # as distinct, and parts matched as sole.
        self.part_usage: dict[Anchor, tuple[int, int, int, int]] = {}
        self.open_cores: dict[Anchor, OpenCores] = {}
        self.annotations: dict[Any, Any] = {}  # other values that are undone with the matches
        # Each change is three entries: a tuple would be one more object for the collector.
        self._trail: list[Any] = []

    def set_value(self, table: dict[Any, Any], key: object, value: object) -> None:
        """Set `table[key]` and log the previous value for `undo`. `value` must not be None."""
        self._trail += (table, key, table.get(key))
        table[key] = value

    def get_checkpoint(self) -> tuple[int, int]:
        return len(self._trail), len(self.matches)

    def undo(self, checkpoint: tuple[int, int]) -> None:
        """Revert all changes since `get_checkpoint` returned `checkpoint`."""
        trail, (trail_length, match_count) = self._trail, checkpoint
        while len(trail) > trail_length:
            value, key, table = trail.pop(), trail.pop(), trail.pop()
            if value is None:
                del table[key]
            else:
                table[key] = value
        del self.matches[match_count:]

    def add(self, match: Match, mark_containers: bool) -> None:
        """Record `match`. If `mark_containers` is True, mark its anchor's ancestors as used."""
        plan_node, anchor, mask = match.plan_node, match.anchor, match.mask
        self.matches.append(match)
        if plan_node.analysis.is_constraint_target:
            key = (plan_node, match.find_slot_copy(plan_node.analysis.binding_slot))
            self.set_value(self.annotations, key, (*self.annotations.get(key, ()), match))
        for scope in plan_node.analysis.recorded_scopes:
            matches = (*self.get_scoped_matches(plan_node, scope, match), match)
            self.set_value(self.annotations, (plan_node.key, match.find_slot_copy(scope)), matches)
        if anchor is not None and not plan_node.is_slot:
            self.mark_used(plan_node, anchor, mask, mark_containers)

    def mark_used(
        self, plan_node: PlanNode, anchor: Anchor, mask: int, mark_containers: bool
    ) -> None:
        """Record in `part_usage` that the parts in `mask` match `plan_node`."""
        used, matched, distinct, sole = self.part_usage.get(anchor, UNUSED_PARTS)
        used |= anchor.blueprint.include_ancestors(mask)
        distinct |= mask if plan_node.distinct else 0
        sole |= mask if plan_node.is_exclusive else 0
        self.set_value(self.part_usage, anchor, (used, matched | mask, distinct, sole))
        for container in anchor.list_ancestors()[1:] if mark_containers else ():
            _, *rest = self.part_usage.get(container, UNUSED_PARTS)
            self.set_value(self.part_usage, container, (1, *rest))

    def get_target_matches(self, target: PlanNode, parent_match: Match) -> tuple[Match, ...]:
        """Return the matches of the link target `target` that are visible from `parent_match`."""
        matches: tuple[Match, ...] = self.annotations.get(
            (target, parent_match.find_slot_copy(target.analysis.binding_slot)), ()
        )
        return matches

    def get_scoped_matches(
        self, plan_node: PlanNode, scope: PlanNode, match: Match
    ) -> tuple[Match, ...]:
        """Return the matches of `plan_node` below the match of `scope` that encloses `match`."""
        scope_match = match.find_slot_copy(scope)
        key = (plan_node.key, scope_match)
        return self.annotations.get(key, ()) if scope_match.plan_node is scope else ()

    def get_blocked_mask(self, anchor: Anchor, owners: tuple[ResourceRef, ...]) -> int:
        """Return the parts of `anchor` inside an exclusive match that is not in `owners`."""
        sole = self.part_usage.get(anchor, UNUSED_PARTS)[3]
        if sole:
            for owner, part in owners:
                if owner is anchor:
                    sole &= ~(1 << part)
        return anchor.blueprint.include_descendants(sole) if sole else 0
