"""The greedy search for slots that consist of one plain slot in a node, and of shared pools.

Such a slot, like a task with cores and rack power, has a scope of many nodes. All its copies in one
scope are added node by node, without a choice point or a capacity bound for each.
"""

from functools import partial
from itertools import chain

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import Plan, PlanNode
from graphmatch.search.candidate_order import CandidateOrder
from graphmatch.search.candidates import Candidates
from graphmatch.search.pool_allocator import get_sole_pool
from graphmatch.search.slot_filler import SlotFiller
from graphmatch.search.state import Match


def wraps_plain_slot(slot: PlanNode, plan: Plan) -> bool:
    """Return whether a `ScopeFiller` can add copies of `slot`."""
    if not slot.colocated_types or plan.power is not None or plan.value_constraints:
        return False
    inner_slot, *pools = slot.children
    types = [member.type for member in inner_slot.children + pools]
    return (
        inner_slot.is_node_scoped
        and inner_slot.analysis.has_plain_members
        and inner_slot.count.max == 1
        and not (slot.analysis.has_link_constraints or slot.is_divided)
        and len(set(types)) == len(types)
        and not any(
            member.count.is_range or member.spares or member.analysis.is_constraint_target
            for member in slot.children
        )
        and all(
            pool.is_pool
            and not (pool.prefer or pool.takes_all or pool.confinement or pool.is_per_thread)
            and not pool.analysis.recorded_scopes
            for pool in pools
        )
    )


class ScopeFiller:
    def __init__(
        self, candidates: Candidates, ordering: CandidateOrder, slot_filler: SlotFiller
    ) -> None:
        self._candidates, self._ordering, self._slot_filler = candidates, ordering, slot_filler
        self._unsupported_scopes: set[tuple[PlanNode, Anchor]] = set()

    def add_copies(
        self, slot: PlanNode, parent_match: Match, scope: Anchor, limit: int
    ) -> list[Match] | None:
        """Add up to `limit` copies of `slot`, which `wraps_plain_slot`, in `scope`.

        Return them; or None, with no change, if `scope` leaves a choice that needs the search.
        """
        if not scope.blueprint.contains_anchors or (slot, scope) in self._unsupported_scopes:
            return None
        state = self._candidates.state
        checkpoint = state.get_checkpoint()
        copies = self._fill_scope(Match(slot, parent_match, scope, 1), limit)
        if copies is None:
            state.undo(checkpoint)
            self._unsupported_scopes.add((slot, scope))
        return copies

    def _fill_scope(self, probe: Match, limit: int) -> list[Match] | None:
        """Add up to `limit` copies of `probe`, each with its inner slot and its debits."""
        candidates, pool_allocator = self._candidates, self._candidates.pool_allocator
        debits = []
        for member in probe.plan_node.children[1:]:
            pools = candidates.get_pools(member, probe)
            if not get_sole_pool(pools):
                return None
            amount = member.count.min * member.unit_scale
            limit = pool_allocator.count_undrawn_debits(member, pools, amount, limit)
            debits.append((member, pools, amount))
        copies = self._fill_nodes(probe, limit) if limit else None
        if copies:
            for member, pools, amount in debits:
                matches = [Match(member, copy) for copy in copies]
                candidates.state.matches += matches
                pool_allocator.record_debits(pools, matches, amount)
        return copies

    def _fill_nodes(self, probe: Match, limit: int) -> list[Match] | None:
        """Add up to `limit` copies of `probe`, with their inner slots in the policy's order."""
        candidates, ordering, state = self._candidates, self._ordering, self._candidates.state
        inner_slot = probe.plan_node.children[0]
        options = ordering.get_options(inner_slot, probe, 1)
        exhausted_count = state.annotations.get(options, 0)
        copies: list[Match] = []
        iter_options = partial(ordering.iter_options, inner_slot, options, exhausted_count, 1)
        # A node that the first pass fills only to its quota takes more copies in the second.
        for index, node, _ in chain(iter_options(), iter_options() if options.quotas else ()):
            candidates.spend(1)
            count = ordering.get_preferred_size(inner_slot, probe, node, limit - len(copies))
            inner_copies = (
                self._slot_filler.add_copies(inner_slot, probe, node, count, copies_parent=True)
                if candidates.get_parts(inner_slot, probe, node)
                else []
            )
            if inner_copies is None:
                return None
            for inner_copy in inner_copies:
                assert inner_copy.parent_match
                copies.append(inner_copy.parent_match)
                ordering.record_quota_use(options, node, inner_copy)
            exhausted_count += index == exhausted_count and len(inner_copies) < count
            if len(copies) == limit:
                break
        state.set_value(state.annotations, options, exhausted_count)
        return copies
