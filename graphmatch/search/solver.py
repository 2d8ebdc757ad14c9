"""Solves a plan in a view: first for the minimum counts, then for the largest range values."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import Plan, PlanNode
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.candidates import Candidates
from graphmatch.search.fillings import (
    NodeFilling,
    can_supply_draws,
    get_filling_key,
    record_filling,
    repeat_filling,
)
from graphmatch.search.goals import SearchGoal, make_agenda
from graphmatch.search.growth import GROWTH_STEPS, grow_evenly, list_range_values
from graphmatch.search.node_conditions import select_required_nodes
from graphmatch.search.policies import Policy
from graphmatch.search.state import Match
from graphmatch.search.total_growth import maximize_total
from graphmatch.search.views import AvailabilityView, PhaseViews, Window
from graphmatch.search.working_set import WorkingSet
lazy from graphmatch.search.counting.proposals import propose_assignment
lazy from graphmatch.search.rank_windows import iter_rank_windows

STEP_LIMIT = 1_000_000
_GREEDY_STEPS = 16  # extra steps of the greedy pass, per resource of the cluster
_COUNTING_STEPS = 64  # the same for counting
_NODE_STEPS = 5_000  # for matching the pattern of one node
_STEPS_PER_FETCHED_ANCHOR = 8
_SCARCITY_LIMIT = 32  # a plan node that fits this many times is not scarce


class StepLimitError(Exception):
    """The search exceeded its `StepBudget` before it reached a result."""

    pass


class LockLimitError(Exception):
    """The search has held the ledger's lock for `StepBudget.lock_limit` steps."""


@dataclass
class StepBudget:
    """Counts the steps of one call, over all its alternatives and start times."""

    limit: int = STEP_LIMIT  # the steps that are left for backtracking; greedy passes are free
    lock_limit: float = float("inf")
    steps: int = 0
    stop_at: float = float("inf")

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.lock_limit:
            raise LockLimitError
        if self.steps > self.stop_at:
            raise StepLimitError


@dataclass
class Solver:
    """Runs searches for `plan`, all of which share `budget`."""

    plan: Plan
    working_set: WorkingSet
    policy: Policy
    budget: StepBudget
    # The run of nodes that each contiguous plan node is to take.
    windows: Mapping[PlanNode, Collection[Anchor]] = frozendict()

    def create_search(
        self, view: AvailabilityView, counts: Mapping[PlanNode, float], span: Window | None = None
    ) -> BacktrackingSearch:
        """Return a search without matches. `span` is the job's whole time, if `view` is less."""
        if self.plan.reads_mutable_properties:
            self.working_set.refresh_properties()
        phase_views = PhaseViews(view, self.plan.phases, span)
        packed = self.policy.packed and not view.idle
        candidates = Candidates(
            self.plan, self.working_set, phase_views, packed, self.budget.spend, self.windows
        )
        return BacktrackingSearch(candidates, self.policy, counts)

    def solve(
        self, view: AvailabilityView, counts: Mapping[PlanNode, float], steps: int | None = None
    ) -> BacktrackingSearch | None:
        """Return a search with matches for `counts` and all other minimums, or None if infeasible.

        Raise `StepLimitError` if backtracking exceeds `steps` (default: the budget's limit).
        """
        for plan_node in self.plan.conditional_nodes:
            if plan_node.contiguous and plan_node not in self.windows:
                return self._solve_contiguous(plan_node, view, counts, steps)
        search = self.create_search(view, counts)
        root, bounds = search.root, search.bounds
        budget, children = self.budget, root.plan_node.children
        first_step = None
        try:
            budget.stop_at = budget.steps + STEP_LIMIT + _GREEDY_STEPS * self.plan.catalog.size
            if self.plan.conditional_nodes:
                search.ordering.quotas = select_required_nodes(bounds, search.candidates)
            if search.run(search.build_agenda(root), backtrack=False):
                return search
            # The children that the greedy pass has satisfied are within their bounds.
            failed_child = _find_failed_child(search)
            first_index = children.index(failed_child) if failed_child in children else 0
            if search.is_infeasible or not bounds.compute_child_fits(root, 1, first_index):
                return None
            if not search.divider.may_meet_totals(root):
                return None
            if not all(
                bounds.is_within_pool_limits(child, root, bounds.get_requested_count(child))
                for child in children[first_index:]
            ):
                return None
            first_step = budget.steps
            if budget.limit and _is_worth_counting(self.plan):
                counted_search = self._solve_by_counting(view, counts)
                if counted_search == "infeasible":
                    return None
                if counted_search != "undecided":
                    first_step = None  # like a greedy pass, it is free if it succeeds
                    return counted_search
            budget.stop_at = budget.steps + (steps or budget.limit)
            order = _sort_hardest_first(search)
            if search.run(search.build_agenda(search.root, order=order)):
                return search
            for larger_totals in search.divider.iter_larger_totals(root):
                search = self.create_search(view, {**counts, **larger_totals})
                if search.run(search.build_agenda(search.root, order=order)):
                    return search
            return None
        finally:
            budget.stop_at = float("inf")
            if first_step is not None and steps is None:
                budget.limit = max(0, budget.limit - (budget.steps - first_step))

    def _solve_contiguous(
        self,
        plan_node: PlanNode,
        view: AvailabilityView,
        counts: Mapping[PlanNode, float],
        steps: int | None,
    ) -> BacktrackingSearch | None:
        """Like `solve`, with `plan_node` confined to each run of consecutive nodes in turn."""
        self.complete_working_set()
        search, budget = self.create_search(view, counts), self.budget
        if not search.divider.may_meet_totals(search.root):
            return None
        stop_at = budget.steps + (steps or budget.limit) + _GREEDY_STEPS * self.plan.catalog.size
        for nodes in iter_rank_windows(search, plan_node):
            solver = replace(self, windows={**self.windows, plan_node: dict.fromkeys(nodes)})
            if solution := solver.solve(view, counts, steps):
                return solution
            budget.spend(len(nodes))
            if budget.steps > stop_at:
                raise StepLimitError
        return None

    def _solve_by_counting(
        self, view: AvailabilityView, counts: Mapping[PlanNode, float]
    ) -> BacktrackingSearch | Literal["infeasible", "undecided"]:
        """Return a search that has matched the assignment of the integer program, if it can."""
        budget, catalog = self.budget, self.plan.catalog
        budget.stop_at = budget.steps + budget.limit + _COUNTING_STEPS * catalog.size
        self.complete_working_set()
        search = self.create_search(view, counts)
        try:
            assignment = propose_assignment(search)
            if isinstance(assignment, str):
                return assignment
            fillings: dict[Hashable, NodeFilling] = {}
            unmet_goals = [
                unmet_goal
                for goals in assignment.iter_node_goals()
                for unmet_goal in self._fill_node(search, goals, fillings)
            ]
            remaining: Counter[tuple[PlanNode, Match]] = Counter()
            for goal in unmet_goals:
                remaining[goal.plan_node, goal.parent_match] += int(goal.remaining)
            goals = [SearchGoal(*key, count) for key, count in remaining.items()]
            is_solved = (
                not any(goal.division for goal in unmet_goals)
                and self.extend(search, goals + assignment.other_goals, GROWTH_STEPS)
                and search.check_whole_job(all_links=True)
            )
        except StepLimitError:
            return "undecided"
        return search if is_solved else "undecided"

    def _fill_node(
        self,
        search: BacktrackingSearch,
        goals: list[SearchGoal],
        fillings: dict[Hashable, NodeFilling],
    ) -> list[SearchGoal]:
        """Like `_search_node`, but repeat one of `fillings` if it applies, or else add to them."""
        candidates, plan, node = search.candidates, self.plan, goals[0].anchor
        assert node
        is_reusable = not (plan.owns_anchor_container or plan.value_constraints) and all(
            goal.plan_node.analysis.is_filling_reusable
            and not goal.division
            and candidates.get_parts(goal.plan_node, goal.parent_match, node)
            for goal in goals
        )
        node_key = get_filling_key(candidates, node) if is_reusable else None
        if node_key is None:
            return self._search_node(search, goals)
        parent_matches = [goal.parent_match for goal in goals]
        demands = [(g.plan_node, g.remaining, parent_matches.index(g.parent_match)) for g in goals]
        key = (node_key, *demands)
        filling = fillings.get(key)
        if filling and can_supply_draws(candidates, filling, node):
            repeat_filling(candidates, filling, node, parent_matches)
            return []
        first_index = len(search.state.matches)
        unmet_goals = self._search_node(search, goals)
        if not unmet_goals:
            fillings[key] = record_filling(candidates, node, parent_matches, first_index)
        return unmet_goals

    def _search_node(self, search: BacktrackingSearch, goals: list[SearchGoal]) -> list[SearchGoal]:
        """Satisfy `goals`, which are confined to one node. Return those that do not fit it."""
        if search.run_part(goals, backtrack=False):
            return []
        goals = sorted(
            goals,
            key=lambda goal: search.bounds.count_fits(
                goal.plan_node,
                goal.parent_match,
                1,
                _SCARCITY_LIMIT,
                [goal.anchor] if goal.anchor else None,
            ),
        )
        budget, checkpoint = self.budget, search.state.get_checkpoint()
        stop_at = budget.stop_at
        budget.stop_at = min(stop_at, budget.steps + _NODE_STEPS)
        try:
            if search.run_part(goals, backtrack=True):
                return []
        except StepLimitError:
            search.state.undo(checkpoint)
        finally:
            budget.stop_at = stop_at
        return [goal for goal in goals if not search.run_part([goal], backtrack=False)]

    def complete_working_set(self) -> None:
        """Fetch every anchor, unless that has been done."""
        if not self.working_set.index:
            self.budget.spend(_STEPS_PER_FETCHED_ANCHOR * self.plan.catalog.anchor_count)
            self.working_set.complete(self.plan.catalog)

    def solve_maximal(
        self, view: AvailabilityView, counts: Mapping[PlanNode, float]
    ) -> BacktrackingSearch | None:
        """Like `solve`, but maximize every range that is not in `counts`."""
        search = self.solve(view, counts)
        if search is None or not self.plan.range_nodes:
            return search
        fixed = set(counts)
        for plan_node in self.plan.range_nodes:
            if plan_node.analysis.is_outer_range and plan_node not in fixed:
                search, counts = self._maximize_outer_range(plan_node, view, counts, search)
        range_groups: dict[PlanNode | int, list[PlanNode]] = {}
        for plan_node in self.plan.range_nodes:
            if plan_node not in fixed:
                range_groups.setdefault(
                    plan_node
                    if plan_node.analysis.is_outer_range
                    else plan_node.analysis.range_depth,
                    [],
                ).append(plan_node)
        for plan_nodes in range_groups.values():
            grow_evenly(plan_nodes, search, self.try_extend)
        return search

    def extend(
        self, search: BacktrackingSearch, goals: list[SearchGoal], steps: int | None = None
    ) -> bool:
        """Add matches for `goals` to `search` without changing the existing ones.

        On False or `StepLimitError`, the state of `search` is unchanged.
        """
        budget, state = self.budget, search.state
        matched_masks: dict[tuple[PlanNode, Match | None, Anchor | None], int] = {}
        plan_nodes = {
            goal.plan_node
            for goal in goals
            if not (goal.plan_node.is_slot or goal.plan_node.is_exclusive)
        }
        for match in state.matches if plan_nodes else ():
            if match.plan_node in plan_nodes:
                key = (match.plan_node, match.parent_match, match.anchor)
                matched_masks[key] = matched_masks.get(key, 0) | match.mask
        previous_exclusion = search.get_excluded_mask
        if matched_masks:
            search.get_excluded_mask = lambda *key: (
                matched_masks.get(key, 0) | (previous_exclusion(*key) if previous_exclusion else 0)
            )
        agenda = make_agenda(goals)
        checkpoint = state.get_checkpoint()
        try:
            search.pruning_enabled = False
            if search.run(agenda, backtrack=False):
                return True
            budget.stop_at = budget.steps + (steps or budget.limit)
            search.pruning_enabled = True
            return search.run(agenda)
        except StepLimitError:
            state.undo(checkpoint)
            raise
        finally:
            budget.stop_at, search.get_excluded_mask = float("inf"), previous_exclusion

    def _maximize_outer_range(
        self,
        plan_node: PlanNode,
        view: AvailabilityView,
        counts: Mapping[PlanNode, float],
        search: BacktrackingSearch,
    ) -> tuple[BacktrackingSearch, Mapping[PlanNode, float]]:
        """Return the search and counts for the largest feasible value of an outer range.

        The value is found by exponential search followed by bisection.
        """
        values = list_range_values(plan_node, search)
        feasible_index, infeasible_index = 0, len(values)
        bounded = plan_node.count.max is not None
        while feasible_index + 1 < infeasible_index:
            if infeasible_index < len(values):
                index = (feasible_index + infeasible_index) // 2
            else:
                index = (
                    infeasible_index - 1
                    if bounded
                    else min(2 * feasible_index + 1, infeasible_index - 1)
                )
            trial_counts = {**counts, plan_node: values[index]}
            trial_search = self.create_search(view, trial_counts)
            try:
                solution = trial_search.bounds.count_child_fits(trial_search.root) and self.solve(
                    view, trial_counts, GROWTH_STEPS * 10
                )
            except StepLimitError:
                solution = None
            if solution:
                feasible_index, search, counts = index, solution, trial_counts
            else:
                infeasible_index = index
        return search, counts

    def grow_range(self, plan_node: PlanNode, search: BacktrackingSearch) -> None:
        """Increase the range of `plan_node` in `search`, without moving its matches."""
        if counted := self.plan.totals.get(plan_node):
            maximize_total(counted, search, self.try_extend)
        else:
            grow_evenly([plan_node], search, self.try_extend)

    def try_extend(self, search: BacktrackingSearch, goals: list[SearchGoal]) -> bool:
        """Like `extend`, but return False after `GROWTH_STEPS` steps."""
        try:
            return self.extend(search, goals, GROWTH_STEPS)
        except StepLimitError:
            return False


def _is_worth_counting(plan: Plan) -> bool:
    """Return whether more than the nodes' own capacity for one plan node can decide `plan`."""
    plan_node = plan.root
    while plan_node.is_slot and not plan_node.is_node_scoped and len(plan_node.children) == 1:
        plan_node = plan_node.children[0]
    is_local = plan_node.is_node_scoped or plan_node.analysis.is_only_in_nodes or plan_node.is_pool
    is_simple = is_local and plan_node.analysis.is_self_contained
    return bool(plan.totals or plan.conditional_nodes or plan.power is not None or not is_simple)


def _find_failed_child(search: BacktrackingSearch) -> PlanNode | None:
    """Return the child of the root below which the last goal failed, if any did."""
    if search.failed_goal is None:
        return None
    plan_node, parent_match = search.failed_goal.plan_node, search.failed_goal.parent_match
    while parent_match.parent_match:
        plan_node, parent_match = parent_match.plan_node, parent_match.parent_match
    return plan_node


def _sort_hardest_first(search: BacktrackingSearch) -> list[PlanNode]:
    """Return the root's children: the one that failed the greedy pass, then by scarcity.

    An unsatisfiable child is then not retried for each solution of the others.
    """
    root, bounds = search.root, search.bounds
    children = root.plan_node.children
    failed_node = _find_failed_child(search)
    # Link constraints require their targets to be matched first, which fixes the order.
    if len(children) < 2 or root.plan_node.analysis.has_link_constraints or not failed_node:
        return children

    def get_fit_count(plan_node: PlanNode) -> int:
        return (
            -1
            if plan_node is failed_node
            else bounds.count_fits(
                plan_node, root, bounds.get_requested_count(plan_node), _SCARCITY_LIMIT
            )
        )

    return sorted(children, key=get_fit_count)
