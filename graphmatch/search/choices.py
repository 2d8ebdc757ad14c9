"""Enumerates the choices for one goal of the backtracking search."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.division import get_sole_member
from graphmatch.search.goals import Agenda, SearchGoal, continue_goal
from graphmatch.search.pool_allocator import iter_preferred_pools_first
from graphmatch.search.scope_filler import ScopeFiller, wraps_plain_slot
from graphmatch.search.slot_filler import SlotFiller
from graphmatch.search.state import Match
from graphmatch.search.subsets import iter_other_subsets
from graphmatch.search.threads import ThreadSource

if TYPE_CHECKING:
    from graphmatch.search.backtracking import BacktrackingSearch


class ChoiceGenerator:
    """The choices in one run of `search`. If `is_greedy`, only the first of each goal is tried."""

    def __init__(self, search: BacktrackingSearch, is_greedy: bool) -> None:
        self._search, self._is_greedy = search, is_greedy
        self._candidates, self._state, self._bounds = search.candidates, search.state, search.bounds
        self._ordering, self._recorder = search.ordering, search.recorder
        self._get_excluded_mask = search.get_excluded_mask

    def iter_choices(self, goal: SearchGoal, rest: Agenda, depth: int) -> Iterator[Agenda]:
        """Return an iterator that applies each choice for `goal` and yields the next agenda."""
        plan_node = goal.plan_node
        if plan_node.is_pool:
            return self._iter_debit_choices(goal, rest)
        if goal.division and not goal.division.get_remaining_counts():
            return iter(())
        if plan_node.threads_per_core:
            return self._iter_thread_choices(goal, rest)
        if plan_node.is_slot and not (plan_node.is_node_scoped or plan_node.colocated_types):
            if self._can_add_copies(goal) and (node := goal.parent_match.anchor):
                count = int(goal.remaining)
                copies = self._search.slot_filler.add_copies(
                    plan_node, goal.parent_match, node, count
                )
                if copies is not None:
                    return iter([rest] if len(copies) == count else [])
            slot_copy = Match(plan_node, goal.parent_match)
            if goal.division and self._is_greedy and (member := get_sole_member(plan_node)):
                return self._iter_member_share(goal, slot_copy, member, rest, depth)
            if goal.division:
                return self._iter_share_choices(goal, slot_copy, rest, depth, 0, 0)
            self._recorder.add_match(slot_copy)
            return iter([self._expand_match(goal, slot_copy, rest, depth, 0, 0)])
        if anchor := goal.anchor or self._candidates.get_only_anchor(plan_node, goal.parent_match):
            return self._iter_part_choices(goal, rest, depth, anchor, 0, is_only_anchor=True)
        return self._iter_anchor_choices(goal, rest, depth)

    def _can_add_copies(self, goal: SearchGoal) -> bool:
        """Return whether the `SlotFiller` may satisfy `goal`."""
        return (
            self._is_greedy
            and goal.plan_node.analysis.has_plain_members
            and not self._recorder.is_revision
        )

    def _can_fill_node(self, goal: SearchGoal) -> bool:
        """Return whether the `NodeFiller` may add the next match of `goal`."""
        analysis = goal.plan_node.analysis
        return (
            self._is_greedy
            and (
                analysis.is_share_filling_reusable
                if goal.division
                else analysis.is_filling_reusable
            )
            and bool(goal.plan_node.children)
            and not (self._recorder.is_revision or self._get_excluded_mask)
        )

    def _get_filler(self, goal: SearchGoal) -> SlotFiller | ScopeFiller | None:
        """Return the filler that may add several matches for `goal` in one anchor, if any."""
        if self._can_add_copies(goal):
            return self._search.slot_filler
        is_supported = (
            self._is_greedy
            and not (self._recorder.is_revision or self._get_excluded_mask)
            and wraps_plain_slot(goal.plan_node, self._candidates.plan)
        )
        return self._search.scope_filler if is_supported else None

    def _iter_debit_choices(self, goal: SearchGoal, rest: Agenda) -> Iterator[Agenda]:
        """Yield `rest` after each possible debit: one split over all pools, or one per pool."""
        plan_node, parent_match = goal.plan_node, goal.parent_match
        pools = self._ordering.sort_pools(plan_node, parent_match)
        checkpoint = self._state.get_checkpoint()
        preferred_mask = self._ordering.get_preferred_pools(plan_node, parent_match, pools)
        amount = (
            self._candidates.pool_allocator.get_total_size(pools)
            if plan_node.takes_all
            else goal.remaining
        )
        groups = (
            [pools]
            if plan_node.split
            else [
                ((anchor, 1 << part_index),)
                for anchor, part_index in iter_preferred_pools_first(pools, preferred_mask)
            ]
        )
        for group in groups:
            if self._recorder.add_debit(
                Match(plan_node, parent_match), group, amount, preferred_mask
            ):
                yield rest
            self._state.undo(checkpoint)

    def _iter_thread_choices(self, goal: SearchGoal, rest: Agenda) -> Iterator[Agenda]:
        """Yield the choices of cores for the threads of `goal`, with goals for their pools."""
        plan_node, parent_match = goal.plan_node, goal.parent_match
        checkpoint = self._state.get_checkpoint()
        cores = ThreadSource(self._candidates, plan_node, parent_match)
        select = partial(self._ordering.select_leaves, plan_node, parent_match, cores.anchor)
        iter_subsets = partial(
            self._iter_subsets, plan_node, parent_match, cores.anchor, is_only_anchor=True
        )
        for new_cores in cores.iter_new_cores(int(goal.remaining), select, iter_subsets):
            source = ThreadSource(self._candidates, plan_node, parent_match)
            match, charged_threads = source.take_threads(
                parent_match, int(goal.remaining), new_cores
            )
            if self._recorder.add_match(match):
                agenda = rest
                for pool in plan_node.thread_pools if charged_threads else ():
                    amount = charged_threads * self._bounds.get_requested_count(pool)
                    agenda = (SearchGoal(pool, parent_match, amount), agenda)
                yield agenda
            self._state.undo(checkpoint)

    def _iter_share_choices(
        self,
        goal: SearchGoal,
        match: Match,
        rest: Agenda,
        depth: int,
        index: int,
        skipped_mask: int,
    ) -> Iterator[Agenda]:
        """Add `match`, and yield an agenda for each share of the totals that it may take."""
        assert goal.division
        checkpoint = self._state.get_checkpoint()
        is_forced = self._is_confined(goal) and match.mask == 1
        for shares in self._search.divider.iter_shares(
            match, goal.division, self._is_greedy, is_forced
        ):
            match.shares = shares
            if match.anchor and self._can_fill_node(goal):
                if self._search.create_node_filler().fill_node(match, match.anchor) == "filled":
                    yield continue_goal(goal, match, rest, index, skipped_mask)
                self._state.undo(checkpoint)
            if not self._recorder.add_match(match):
                return
            yield self._expand_match(goal, match, rest, depth, index, skipped_mask)
            self._state.undo(checkpoint)

    def _iter_member_share(
        self, goal: SearchGoal, slot_copy: Match, member: PlanNode, rest: Agenda, depth: int
    ) -> Iterator[Agenda]:
        """Give `slot_copy` the share that suits the first candidate for its `member`."""
        assert goal.division
        options = self._ordering.get_options(member, slot_copy, goal.remaining)
        is_anchor_final = len(slot_copy.plan_node.children) == 1 and not (
            options.quotas or member.value_constraints or self._get_excluded_mask
        )
        is_anchor_final &= member.type in NODE_TYPES and self._candidates.plan.power is None
        for index, anchor in enumerate(options.iter_from(goal.first_index), goal.first_index):
            self._candidates.spend(1)
            for match, _ in self._bounds.iter_matches(member, slot_copy, anchor, 1):
                for slot_copy.shares in self._search.divider.iter_shares(
                    match, goal.division, True
                ):
                    self._recorder.add_match(slot_copy)
                    agenda: Any = self._expand_match(goal, slot_copy, rest, depth, index, 0)
                    if is_anchor_final:  # the member's goal need not search for it again
                        agenda = (agenda[0]._replace(anchor=anchor), agenda[1])
                    yield agenda
                    return

    def _iter_anchor_choices(self, goal: SearchGoal, rest: Agenda, depth: int) -> Iterator[Agenda]:
        """Yield the choices for `goal` anchor by anchor, skipping symmetric anchors."""
        plan_node, parent_match, remaining, first_index, *_ = goal
        options = self._ordering.get_options(plan_node, parent_match, remaining)
        annotations, set_value = self._state.annotations, self._state.set_value
        # An anchor that offers no choice now offers none deeper in the search either, so the
        # leading `exhausted_count` anchors are skipped.
        is_exhaustible = not (
            plan_node.analysis.has_link_constraints or self._get_excluded_mask or goal.division
        )
        exhausted_count = annotations.get(options, 0) if is_exhaustible else 0
        is_first_child = (
            goal.previous_match is None
            and not first_index
            and parent_match.plan_node.children[0] is plan_node
            and not self._get_excluded_mask
        )
        if (
            is_first_child
            and parent_match.previous_copy
            and annotations.get(parent_match.previous_copy, (None,))[0] is options
        ):
            # Copies of a slot are interchangeable, so only ascending anchor indexes are tried.
            first_index = annotations[parent_match.previous_copy][1]
        tried_keys: set[Hashable] = set()
        for index, anchor, within_quota in self._ordering.iter_options(
            plan_node, options, max(first_index, exhausted_count), remaining
        ):
            self._candidates.spend(1)
            is_complete = not (goal.skipped_mask and index == goal.first_index)
            if (
                tried_keys
                and within_quota
                and self._search.symmetry.get_anchor_key(anchor) in tried_keys
            ):
                continue
            has_choices, match_count = False, len(self._state.matches)
            for agenda in self._iter_part_choices(
                goal, rest, depth, anchor, index, is_only_anchor=False
            ):
                has_choices = True
                if exhausted_count:
                    set_value(annotations, options, exhausted_count)
                if is_first_child and parent_match.plan_node.is_slot:
                    set_value(annotations, parent_match, (options, index))
                for match in self._state.matches[match_count:] if options.quotas else ():
                    if match.plan_node is plan_node:
                        self._ordering.record_quota_use(options, anchor, match)
                yield agenda
            if has_choices and is_complete and within_quota:
                tried_keys.add(self._search.symmetry.get_anchor_key(anchor))
            elif not has_choices and is_complete and index == exhausted_count and is_exhaustible:
                exhausted_count += 1

    def _iter_part_choices(
        self,
        goal: SearchGoal,
        rest: Agenda,
        depth: int,
        anchor: Anchor,
        index: int,
        is_only_anchor: bool,
    ) -> Iterator[Agenda]:
        """Yield the choices for `goal` in `anchor`, which is at `index` in the candidate order.

        If `is_only_anchor` is True, no other anchor can supply the rest of the goal.
        """
        plan_node, parent_match, remaining = goal.plan_node, goal.parent_match, int(goal.remaining)
        skipped_mask = goal.skipped_mask if index == goal.first_index else 0
        mask = self._candidates.get_parts(plan_node, parent_match, anchor) & ~skipped_mask
        if self._get_excluded_mask:
            mask &= ~self._get_excluded_mask(plan_node, parent_match, anchor)
        if not mask:
            return
        checkpoint = self._state.get_checkpoint()
        if filler := self._get_filler(goal):
            count = remaining
            if not is_only_anchor:
                count = self._ordering.get_preferred_size(plan_node, parent_match, anchor, count)
            copies = filler.add_copies(plan_node, parent_match, anchor, count)
            if copies:
                remaining -= len(copies)
                index += len(copies) < count  # the anchor is full
                next_goal = SearchGoal(
                    plan_node, parent_match, remaining, index, 0, copies[-1], None, goal.anchor
                )
                yield (next_goal, rest) if remaining else rest
            if copies is not None:
                return
        if plan_node.analysis.is_bulk_matchable:
            for subset in self._iter_subsets(
                plan_node, parent_match, anchor, mask, remaining, is_only_anchor
            ):
                if self._recorder.add_match(Match(plan_node, parent_match, anchor, subset)):
                    still_needed = remaining - subset.bit_count()
                    yield (
                        (SearchGoal(plan_node, parent_match, still_needed, index + 1), rest)
                        if still_needed
                        else rest
                    )
                self._state.undo(checkpoint)
            return
        if self._can_fill_node(goal) and not goal.division:
            match = Match(plan_node, parent_match, anchor, 1)
            outcome = self._search.create_node_filler().fill_node(match, anchor)
            if outcome == "filled":
                next_skipped_mask = skipped_mask if plan_node.is_slot else skipped_mask | 1
                yield continue_goal(goal, match, rest, index, next_skipped_mask)
            self._state.undo(checkpoint)
            if outcome != "failed":  # a failure does not show that the node is exhausted
                return
        tried_keys: set[Hashable] = set()
        symmetry_keys: Mapping[int, Hashable] = {}
        for part in self._ordering.iter_parts(plan_node, parent_match, anchor, mask):
            bit = 1 << part
            if not tried_keys or symmetry_keys[part] not in tried_keys:
                match = self._candidates.create_match(plan_node, parent_match, anchor, bit)
                if self._may_fit(match, is_forced=self._is_confined(goal) and mask == bit):
                    next_skipped_mask = skipped_mask if plan_node.is_slot else skipped_mask | bit
                    if goal.division:
                        yield from self._iter_share_choices(
                            goal, match, rest, depth, index, next_skipped_mask
                        )
                    elif self._recorder.add_match(match):
                        yield self._expand_match(goal, match, rest, depth, index, next_skipped_mask)
                    self._state.undo(checkpoint)
                    if mask != bit:
                        symmetry_keys = symmetry_keys or self._search.symmetry.get_part_keys(
                            anchor, mask
                        )
                        tried_keys.add(symmetry_keys[part])
                self._state.undo(checkpoint)
            skipped_mask |= bit

    def _is_confined(self, goal: SearchGoal) -> bool:
        """Return whether the search fails if `goal` does not fit its one anchor at once."""
        return self._is_greedy and goal.anchor is not None

    def _may_fit(self, match: Match, is_forced: bool) -> bool:
        """Return False if the bounds rule out the children or the compared values of `match`.

        If `is_forced`, there is no alternative to `match`, so its children are not bounded.
        """
        is_compared = match.plan_node.value_constraints and not self._recorder.is_revision
        if is_compared and not self._bounds.comparisons.is_viable(match):
            return False
        return is_forced or bool(self._bounds.count_child_fits(match))

    def _expand_match(
        self,
        goal: SearchGoal,
        match: Match,
        rest: Agenda,
        depth: int,
        index: int,
        skipped_mask: int,
    ) -> Agenda:
        """Return the agenda that follows `match`: its children, the rest of `goal`, then `rest`."""
        rest = continue_goal(goal, match, rest, index, skipped_mask)
        if goal.plan_node.analysis.is_isolated:
            rest = (depth, rest)
        match.preferred_mask = self._ordering.find_preferred_parts(match)
        return self._search.build_agenda(match, rest)

    def _iter_subsets(
        self,
        plan_node: PlanNode,
        parent_match: Match,
        anchor: Anchor,
        mask: int,
        remaining: int,
        is_only_anchor: bool,
    ) -> Iterator[int]:
        """Yield masks of up to `remaining` leaves from `mask`.

        The preferred subset comes first, then one for each combination of symmetry classes.
        """
        maximum_size = min(remaining, mask.bit_count())
        if is_only_anchor and maximum_size < remaining:
            return
        preferred_size = (
            maximum_size
            if is_only_anchor
            else self._ordering.get_preferred_size(plan_node, parent_match, anchor, maximum_size)
        )
        preferred = self._ordering.select_leaves(
            plan_node, parent_match, anchor, mask, preferred_size
        )
        yield preferred
        sizes = range(maximum_size, maximum_size - 1 if is_only_anchor else 0, -1)
        yield from iter_other_subsets(
            self._search.symmetry.get_part_keys(anchor, mask), sizes, preferred
        )
