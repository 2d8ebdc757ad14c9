"""The backtracking search. The first pass is greedy; after a failure, bounds prune each step."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.search.candidate_order import CandidateOrder
from graphmatch.search.candidates import Candidates
from graphmatch.search.capacity_bounds import CapacityBounds
from graphmatch.search.choices import ChoiceGenerator
from graphmatch.search.division import Divider, create_division
from graphmatch.search.goals import Agenda, SearchGoal, make_agenda
from graphmatch.search.match_recorder import MatchRecorder
from graphmatch.search.node_conditions import meets_node_conditions
from graphmatch.search.node_filler import NodeFiller, get_node_request, needs_distinct_nodes
from graphmatch.search.policies import Policy
from graphmatch.search.scope_filler import ScopeFiller
from graphmatch.search.slot_filler import SlotFiller
from graphmatch.search.state import Match, Shares
from graphmatch.search.symmetry import SymmetryClasses

_LOOKAHEAD_GOALS = 16  # pending goals that are checked against the bounds at each step


@dataclass(slots=True)
class _ChoicePoint:
    choices: Iterator[Agenda]
    checkpoint: tuple[int, int]
    unchecked_agenda: Agenda  # its agenda, until that has been checked against the bounds


class BacktrackingSearch:
    """One search over `candidates`. After a successful `run`, `state` holds the matches."""

    def __init__(
        self, candidates: Candidates, policy: Policy, counts: Mapping[PlanNode, float]
    ) -> None:
        self.candidates = candidates
        self.state = candidates.state
        self.bounds = CapacityBounds(candidates, counts)
        self.ordering = CandidateOrder(candidates, self.bounds, policy)
        self.recorder = MatchRecorder(candidates)
        self.slot_filler = SlotFiller(candidates, self.ordering, self.recorder)
        self.scope_filler = ScopeFiller(candidates, self.ordering, self.slot_filler)
        self.divider = Divider(candidates, self.bounds)
        self.root = Match(candidates.plan.root, None)
        if candidates.plan.totals:
            self.root.shares = self.divider.list_job_shares()
        self.pruning_enabled = False
        self.failed_goal: SearchGoal | None = None  # the last goal that had no choice at all
        self.is_infeasible = False  # there are fewer candidate nodes than requested
        self.get_excluded_mask: Callable[[PlanNode, Match, Anchor], int] | None = None

    @cached_property
    def symmetry(self) -> SymmetryClasses:
        return SymmetryClasses(self.candidates)

    def build_agenda(
        self, parent_match: Match, rest: Agenda = None, order: Sequence[PlanNode] = ()
    ) -> Agenda:
        """Prepend to `rest` one goal per child of `parent_match`, in `order` if given."""
        for child in reversed(order or parent_match.plan_node.children):
            if parent_match.shares and child.is_divided:
                rest = (self.make_divided_goal(child, parent_match, parent_match.shares), rest)
            elif not child.is_per_thread:
                count = self.bounds.get_requested_count(child)
                rest = (SearchGoal(child, parent_match, count), rest)
        return rest

    def make_divided_goal(
        self,
        plan_node: PlanNode,
        parent_match: Match,
        shares: Shares,
        counts: Sequence[int] | None = None,
    ) -> SearchGoal:
        """Return a goal for matches of `plan_node` that meet `shares`.

        `counts` are the allowed numbers of matches; by default, those that the request allows.
        """
        division = create_division(plan_node, shares, counts)
        remaining_counts = division.get_remaining_counts()
        if remaining_counts and not division.totals:
            return SearchGoal(plan_node, parent_match, remaining_counts[0])
        minimum = remaining_counts[0] if remaining_counts else 1
        return SearchGoal(plan_node, parent_match, minimum, division=division)

    def run_part(self, goals: Sequence[SearchGoal], backtrack: bool) -> bool:
        """Like `run` for `goals`, which are not the last of the request."""
        self.pruning_enabled = backtrack
        return self.run(make_agenda(goals), backtrack, is_final=False)

    def run(self, goals: Agenda, backtrack: bool = True, is_final: bool = True) -> bool:
        """Satisfy `goals` and return True, or restore the state and return False.

        If `backtrack` is False, only the first choice of each goal is tried. If `is_final` is
        False, more matches will follow, so the caller must call `check_whole_job`.
        """
        state, spend = self.state, self.candidates.spend
        initial_checkpoint = state.get_checkpoint()
        iter_choices = ChoiceGenerator(self, is_greedy=not backtrack).iter_choices
        agenda: Any = goals  # becomes False when a choice point is exhausted
        stack: list[_ChoicePoint] = []
        while agenda is not None or (is_final and not self.check_whole_job()):
            if agenda is not None:
                goal, rest = agenda
                if isinstance(goal, int):
                    del stack[goal:]
                    agenda = rest
                    continue
                filled = None if backtrack else self._fill_nodes(goal)
                if filled:
                    agenda = rest
                    continue
                if filled is None and (not self.pruning_enabled or self._is_within_bounds(agenda)):
                    choices = iter_choices(goal, rest, len(stack) + 1)
                    if backtrack:
                        unchecked = None if self.pruning_enabled else agenda
                        stack.append(_ChoicePoint(choices, state.get_checkpoint(), unchecked))
                    spend(1)
                    agenda = next(choices, False)
                    if agenda is not False:
                        continue
                    del stack[-1:]
                    self.failed_goal = goal
            agenda = self._undo_to_alternative(stack) if backtrack else False
            if agenda is False:
                state.undo(initial_checkpoint)
                return False
        return True

    def check_whole_job(self, all_links: bool = False) -> bool:
        """Enforce the conditions that need all matches; return whether they hold."""
        return meets_node_conditions(self.candidates) and self.recorder.enforce_deferred_links(
            all_links
        )

    def _fill_nodes(self, goal: SearchGoal) -> bool | None:
        """Satisfy `goal` greedily with a `NodeFiller`, and return whether that succeeded.

        Return None if the filler does not apply, as when a match does not lie in a single node.
        """
        plan_node, parent_match, remaining, _, _, previous_match, division, anchor = goal
        node_request = get_node_request(plan_node, self.bounds)
        if (
            not node_request
            or (node_request.analysis.has_plain_members and node_request is not plan_node)
            or previous_match
            or division
            or anchor
            or self.get_excluded_mask
            or self.candidates.get_only_anchor(node_request, parent_match)
        ):
            return None
        options = self.ordering.get_options(node_request, parent_match, remaining)
        if options.quotas:
            return None
        if needs_distinct_nodes(plan_node, node_request) and not any(
            options.iter_from(int(remaining) - 1)
        ):
            self.is_infeasible = parent_match is self.root
        elif self.create_node_filler().fill(
            plan_node, node_request, parent_match, remaining, options
        ):
            return True
        self.failed_goal = goal
        return False

    def create_node_filler(self) -> NodeFiller:
        """Return a filler, which is not kept because it would form a reference cycle."""
        return NodeFiller(
            self.candidates, self.bounds, self.recorder, self.slot_filler, self._search_children
        )

    def _search_children(self, match: Match) -> bool:
        """Match the children of `match` without backtracking."""
        match.preferred_mask = self.ordering.find_preferred_parts(match)
        return self.run(self.build_agenda(match), backtrack=False, is_final=False)

    def _undo_to_alternative(self, stack: list[_ChoicePoint]) -> Any:
        """Undo to the latest choice point with an alternative; return its agenda, or False."""
        self.pruning_enabled = True
        while stack:
            point = stack[-1]
            self.state.undo(point.checkpoint)
            self.candidates.spend(1)
            unchecked_agenda, point.unchecked_agenda = point.unchecked_agenda, None
            if unchecked_agenda is None or self._is_within_bounds(unchecked_agenda):
                agenda = next(point.choices, False)
                if agenda is not False:
                    return agenda
            stack.pop()
        return False

    def _is_within_bounds(self, agenda: Agenda) -> bool:
        """Return False if the capacity bounds rule out one of the first goals of `agenda`."""
        for lookahead_index in range(_LOOKAHEAD_GOALS):
            if agenda is None:
                break
            goal, agenda = agenda
            # Skip later goals with link constraints: their targets may be only partly matched, so
            # their bound would be too low.
            if isinstance(goal, SearchGoal) and not (
                lookahead_index and goal.plan_node.analysis.has_link_constraints
            ):
                plan_node, parent_match, remaining, index, _, _, division, anchor = goal
                if anchor:
                    if not self.bounds.count_fits(plan_node, parent_match, remaining, 1, [anchor]):
                        return False
                    continue
                if division and not self.divider.may_fit(plan_node, parent_match, division):
                    return False
                if index and not self.candidates.get_only_anchor(plan_node, parent_match):
                    options = self.ordering.get_options(plan_node, parent_match, remaining)
                    anchors = options.iter_from(index)
                    if not self.bounds.count_fits(
                        plan_node, parent_match, remaining, anchors=anchors
                    ):
                        return False
                elif not self.bounds.count_fits(plan_node, parent_match, remaining):
                    return False
        return True
