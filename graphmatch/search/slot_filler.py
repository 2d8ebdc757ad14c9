"""The greedy search for slots whose members are only parts and amounts, such as cores and memory.

Their members do not compete, so the number of copies that fit a node follows from one look at it.
"""

from typing import NamedTuple

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.search.candidate_order import CandidateOrder
from graphmatch.search.candidates import Candidates
from graphmatch.search.match_recorder import MatchRecorder
from graphmatch.search.pool_allocator import Pools
from graphmatch.search.state import Match, Member, OpenCores
from graphmatch.search.threads import ThreadSource

_MAX_CACHED_SELECTIONS = 4096  # per plan node
_MAX_CACHED_FILLINGS = 4096  # per plan node


class _SlotFilling(NamedTuple):
    """The copies of a slot in one node, which apply to every node with the same free parts."""

    members: tuple[tuple[Member, ...], ...]  # of each copy
    totals: tuple[Member, ...]  # the sums of `members` over all copies
    open_cores: OpenCores | None


class SlotFiller:
    def __init__(
        self, candidates: Candidates, ordering: CandidateOrder, recorder: MatchRecorder
    ) -> None:
        self._candidates, self._ordering, self._recorder = candidates, ordering, recorder
        self._state, self._pool_allocator = candidates.state, candidates.pool_allocator

    def add_copies(
        self,
        slot: PlanNode,
        parent_match: Match,
        anchor: Anchor,
        limit: int,
        copies_parent: bool = False,
    ) -> list[Match] | None:
        """Add up to `limit` copies of `slot`, which `has_plain_members`, in the node `anchor`.

        Return them; or None, with no change, if the node leaves a choice that needs the search.
        If `copies_parent` is True, each is added below a new copy of the slot `parent_match`.
        """
        candidates, pool_allocator = self._candidates, self._pool_allocator
        scope = (anchor, 1) if slot.is_node_scoped else (None, 0)
        probe = Match(slot, parent_match, *scope)
        free_masks: dict[PlanNode, int] = {}
        pools: dict[PlanNode, Pools] = {}
        threads = None
        for member in slot.children:
            count = member.count.min * member.unit_scale
            if member.is_pool:
                pools[member] = candidates.get_pools(member, probe)
                if not _is_one_pool_of_whole_node(pools[member]):
                    return None
                if not member.is_per_thread:
                    limit = pool_allocator.count_undrawn_debits(member, pools[member], count, limit)
            elif member.threads_per_core:
                threads = ThreadSource(candidates, member, probe)
                if not threads.core_threads:
                    return None
                limit = threads.count_fits(candidates, probe, int(count), limit)
            else:
                mask = free_masks[member] = candidates.get_parts(member, probe, anchor)
                limit = min(limit, mask.bit_count() // int(count))
            if not limit:
                return []
        state, fillings = self._state, slot.cache.slot_fillings
        key = (
            anchor.blueprint,
            limit,
            parent_match.preferred_mask,
            threads and (threads.free_cores, state.open_cores.get(anchor)),
            *free_masks.values(),
        )
        filling: _SlotFilling | None = fillings.get(key)
        if filling is None:
            if len(fillings) >= _MAX_CACHED_FILLINGS:
                fillings.clear()
            filling = fillings[key] = self._select_filling(
                probe, anchor, limit, free_masks, threads
            )
        checkpoint, copies = state.get_checkpoint(), list[Match]()
        for members in filling.members:
            if copies_parent:
                parent_match = parent_match.copy_below(parent_match.parent_match)
                state.add(parent_match, False)
            copy = probe.copy_below(parent_match)
            copy.members = members
            if copies:
                copy.first_copy = copies[0]
                state.add(copy, False)
            elif not self._recorder.add_match(copy):
                state.undo(checkpoint)  # only the power bound refuses a match
                return []
            copies.append(copy)
        self._add_totals(filling, copies[0], anchor, pools)
        candidates.spend(limit)
        return copies

    def _add_totals(
        self, filling: _SlotFilling, first_copy: Match, node: Anchor, pools: dict[PlanNode, Pools]
    ) -> None:
        """Add one match below `first_copy` for each of the totals of `filling`."""
        state, mark_containers = self._state, self._candidates.plan.owns_anchor_container
        for plan_node, mask, _, amount in filling.totals:
            state.matches.append(match := Match(plan_node, first_copy))
            if mask:  # set afterwards, since a leaf needs no context for children
                match.anchor, match.mask = node, mask
                state.mark_used(plan_node, node, mask, mark_containers)
            else:
                self._pool_allocator.record_debits(pools[plan_node], [match], amount)
        if filling.open_cores is not None:
            state.set_value(state.open_cores, node, filling.open_cores)

    def _select_filling(
        self,
        probe: Match,
        node: Anchor,
        copy_count: int,
        free_masks: dict[PlanNode, int],
        threads: ThreadSource | None,
    ) -> _SlotFilling:
        """Select the members of `copy_count` copies of `probe`. The state is left unchanged."""
        checkpoint = self._state.get_checkpoint()
        copies = []
        totals: dict[PlanNode, Member] = {}
        for _ in range(copy_count):
            copies.append(members := self._select_members(probe, node, free_masks, threads))
            for member in members:
                plan_node, mask, _, amount = member
                if total := totals.get(plan_node):
                    member = Member(plan_node, total.mask | mask, (), total.amount + amount)
                totals[plan_node] = member
        open_cores = self._state.open_cores.get(node) if threads else None
        self._state.undo(checkpoint)
        return _SlotFilling(tuple(copies), tuple(totals.values()), open_cores)

    def _select_members(
        self,
        probe: Match,
        node: Anchor,
        free_masks: dict[PlanNode, int],
        threads: ThreadSource | None,
    ) -> tuple[Member, ...]:
        """Return the members of a copy of `probe`, taken from `free_masks` and `threads`."""
        slot, parent_match = probe.plan_node, probe.parent_match
        # The free parts alone decide the selection, unless threads are left from other copies.
        selections = slot.cache.selections
        key = (node.blueprint, parent_match and parent_match.preferred_mask, *free_masks.values())
        cached_members: tuple[Member, ...] | None = selections.get(key)
        if cached_members:
            for plan_node, mask, _, _ in cached_members:
                if mask:
                    free_masks[plan_node] ^= mask
                    self._state.mark_used(plan_node, node, mask, False)
            return cached_members
        copy, members, charged_threads = probe.copy_below(parent_match), [], 0
        if free_masks and node.blueprint.containers > 1:
            copy.preferred_mask = self._ordering.find_preferred_parts(copy)
        for plan_node in slot.children:
            count = plan_node.count.min
            if plan_node.is_pool:
                if amount := count * (charged_threads if plan_node.is_per_thread else 1):
                    members.append(Member(plan_node, 0, (), amount * plan_node.unit_scale))
                continue
            if threads and plan_node.threads_per_core:
                cores = self._select_cores(plan_node, copy, threads)
                match, charged_threads = threads.take_threads(copy, int(count), cores)
            else:
                mask = self._ordering.select_leaves(
                    plan_node, copy, node, free_masks[plan_node], int(count)
                )
                free_masks[plan_node] ^= mask
                match = Match(plan_node, copy, node, mask)
            self._state.add(match, False)  # cores are selected near the earlier members
            members.append(Member(plan_node, match.mask, match.threads))
        if threads:
            return tuple(members)
        if len(selections) >= _MAX_CACHED_SELECTIONS:
            selections.clear()
        selection = selections[key] = tuple(members)
        return selection

    def _select_cores(self, member: PlanNode, copy: Match, source: ThreadSource) -> int:
        """Return the free cores that `copy` needs beyond the open ones of `source`."""
        missing = int(member.count.min) - source.open_threads
        if missing <= 0:
            return 0
        core_count = -(-missing // (source.core_threads or 1))
        if core_count > 1 and source.anchor.blueprint.containers > 1 and not copy.preferred_mask:
            copy.preferred_mask = self._ordering.find_preferred_parts(copy)
        return self._ordering.select_leaves(
            member, copy, source.anchor, source.free_cores, core_count
        )


def _is_one_pool_of_whole_node(pools: Pools) -> bool:
    """Return whether `pools` is one pool, which is not in a socket or another inner part."""
    if len(pools) != 1:
        return False
    anchor, mask = pools[0]
    return mask.bit_count() == 1 and anchor.blueprint.parents[mask.bit_length() - 1] < 1
