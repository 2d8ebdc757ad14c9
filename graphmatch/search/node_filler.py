"""The greedy search for plan nodes whose matches each lie in one node.

How such a plan node fills a node depends only on the node's blueprint, its availability and the
job's part usage in it. So it is searched for once, and copied to every node in the same state.
"""

from collections.abc import Callable
from typing import Literal

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.search.candidate_order import AnchorOptions
from graphmatch.search.candidates import Candidates
from graphmatch.search.capacity_bounds import CapacityBounds
from graphmatch.search.fillings import (
    NodeFilling,
    can_supply_draws,
    get_filling_key,
    record_filling,
    repeat_filling,
)
from graphmatch.search.match_recorder import MatchRecorder
from graphmatch.search.slot_filler import SlotFiller
from graphmatch.search.state import Match
from graphmatch.search.views import IDLE

_MAX_CACHED_FILLINGS = 4096  # per plan node

type FillOutcome = Literal["filled", "no capacity", "failed"]


def get_node_request(plan_node: PlanNode, bounds: CapacityBounds) -> PlanNode | None:
    """Return the single-node request that each match of `plan_node` consists of, or None."""
    if plan_node.analysis.is_filling_reusable:
        return plan_node
    if (
        plan_node.is_slot
        and len(plan_node.children) == 1
        and not (plan_node.is_node_scoped or plan_node.colocated_types)
    ):
        child = plan_node.children[0]
        return (
            child
            if child.analysis.is_filling_reusable
            and bounds.get_requested_count(child) == 1
            and not child.total
            else None
        )
    return None


class NodeFiller:
    def __init__(
        self,
        candidates: Candidates,
        bounds: CapacityBounds,
        recorder: MatchRecorder,
        slot_filler: SlotFiller,
        search_children: Callable[[Match], bool],
    ) -> None:
        self._candidates, self._bounds, self._recorder = candidates, bounds, recorder
        self._state, self._pool_allocator = candidates.state, candidates.pool_allocator
        self._get_availability = candidates.phase_views.views[None].get_availability
        self._slot_filler, self._search_children = slot_filler, search_children

    def fill(
        self,
        plan_node: PlanNode,
        node_request: PlanNode,
        parent_match: Match,
        remaining: float,
        options: AnchorOptions,
    ) -> bool:
        """Add `remaining` matches of `plan_node` from `options`, in their order."""
        candidates, state = self._candidates, self._state
        if plan_node is node_request and not (plan_node.children or plan_node.is_slot):
            return self._take_nodes(plan_node, parent_match, remaining, options)
        is_single_use = needs_distinct_nodes(plan_node, node_request)
        exhausted_count, is_exhausted_prefix = state.annotations.get(options, 0), True
        slot_match = parent_match if plan_node is node_request else Match(plan_node, parent_match)
        for anchor in options.iter_from(exhausted_count):
            while candidates.get_parts(node_request, slot_match, anchor):
                candidates.spend(1)
                copies = self._add_plain_copies(node_request, slot_match, anchor, int(remaining))
                outcome: FillOutcome | None = None
                if copies is None:
                    match = Match(node_request, slot_match, anchor, 1)
                    outcome = self.fill_node(match, anchor, slot_match is not parent_match)
                if outcome == "no capacity":
                    break
                remaining -= 1 if copies is None else len(copies)
                if outcome == "failed" or not remaining:
                    if exhausted_count:
                        state.set_value(state.annotations, options, exhausted_count)
                    return outcome != "failed"
                if copies is not None:
                    break
                if slot_match is not parent_match:
                    slot_match = Match(plan_node, parent_match)
                if is_single_use:
                    is_exhausted_prefix &= node_request.is_exclusive or node_request.distinct
                    break
            exhausted_count += is_exhausted_prefix
        return False

    def _take_nodes(
        self, plan_node: PlanNode, parent_match: Match, remaining: float, options: AnchorOptions
    ) -> bool:
        """Like `fill`, for nodes with nothing to match inside them."""
        get_parts, add_match = self._candidates.get_parts, self._recorder.add_match
        state, step_count = self._state, 0
        exhausted_count = state.annotations.get(options, 0)
        for anchor in options.iter_from(exhausted_count):
            if get_parts(plan_node, parent_match, anchor):
                if not add_match(Match(plan_node, parent_match, anchor, 1)):
                    break
                remaining -= 1
                if not remaining:
                    break
            step_count += 1
        self._candidates.spend(2 * step_count + 2)
        if step_count and (plan_node.is_exclusive or plan_node.distinct):
            state.set_value(state.annotations, options, exhausted_count + step_count)
        return not remaining

    def _add_plain_copies(
        self, slot: PlanNode, parent_match: Match, anchor: Anchor, limit: int
    ) -> list[Match] | None:
        """Return `SlotFiller.add_copies`, or None if a cached filling is likely and faster."""
        if not slot.analysis.has_plain_members or self._recorder.is_revision:
            return None
        is_idle = self._get_availability(anchor) is IDLE
        if (
            is_idle
            and limit == 1
            and slot.children[1:]
            and anchor not in self._pool_allocator.committed
        ):
            return None
        return self._slot_filler.add_copies(slot, parent_match, anchor, limit)

    def fill_node(self, match: Match, node: Anchor, adds_parent: bool = False) -> FillOutcome:
        """Add `match`, which takes `node`, with its descendants, and its parent if `adds_parent`.

        If the outcome is "failed", the caller must undo the state.
        """
        candidates, state, fillings = self._candidates, self._state, match.plan_node.cache.fillings
        key = get_filling_key(candidates, node)
        if key and match.shares:
            # A list of values cannot be hashed, and a range may be too long to copy.
            key = key, *(v if isinstance(v, range) else tuple(v) for v in match.shares.values())
        filling: NodeFilling | None = fillings.get(key)
        if filling and not can_supply_draws(candidates, filling, node):
            filling = None
        if not (filling or self._bounds.count_child_fits(match)):
            return "no capacity"
        if adds_parent and match.parent_match:
            state.matches.append(match.parent_match)
        if not self._recorder.add_match(match):
            return "failed"
        if filling:
            repeat_filling(candidates, filling, node, [match])
            return "filled"
        first_index = len(state.matches)
        if not self._search_children(match):
            return "failed"
        if key:
            if len(fillings) >= _MAX_CACHED_FILLINGS:
                fillings.clear()
            fillings[key] = record_filling(candidates, node, [match], first_index)
        return "filled"


def needs_distinct_nodes(plan_node: PlanNode, node_request: PlanNode) -> bool:
    """Return whether each match of `plan_node` is on a node of its own."""
    return not node_request.is_slot and (
        plan_node is node_request or node_request.is_exclusive or node_request.distinct
    )
