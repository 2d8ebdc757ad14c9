"""Searches for a match that stays within quotas.

What a match counts against a quota depends on its resources, so it is checked once it is found.
If it is too large, the search is repeated with smaller ranges, and on nodes that count for less.
"""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace

from graphmatch.model.plans import PlanNode
from graphmatch.model.quotas import QuotaExcess
from graphmatch.operations.quotas.guard import QuotaGuard
from graphmatch.operations.quotas.node_selection import compute_node_costs, iter_node_selections
from graphmatch.operations.unit_of_work import build_active_holds
from graphmatch.search.amounts import compute_minimum_consumption
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.growth import GROWTH_STEPS, list_range_values
from graphmatch.search.holds import compute_holds
from graphmatch.search.quota_usage import QuotaMeter, TimeSpan
from graphmatch.search.solver import Solver, StepLimitError
from graphmatch.search.tenants import Tenant
from graphmatch.search.views import AvailabilityView

# After this many start times whose match was too large, only those with more quota left are tried.
_MAX_UNGUIDED_ATTEMPTS = 16

type Counts = Mapping[PlanNode, float]


class QuotaSolver(Solver):
    """Solves one plan in any number of views. `excess` is the cause of the last failure, if any."""

    def __init__(self, solver: Solver, guard: QuotaGuard) -> None:
        super().__init__(solver.plan, solver.working_set, solver.policy, solver.budget)
        self._solver, self._guard = solver, guard
        self._demand = compute_minimum_consumption(solver.plan)
        self._failure_count = 0
        self.excess: QuotaExcess | None = None

    def solve_maximal(self, view: AvailabilityView, counts: Counts) -> BacktrackingSearch | None:
        """Like `Solver.solve_maximal`, but within the quotas."""
        if self._failure_count >= _MAX_UNGUIDED_ATTEMPTS and self._has_no_more_left(view):
            return None
        self.excess = self._guard.check_demand(self._demand, _get_span(view))
        search = None if self.excess else self._solver.solve_maximal(view, counts)
        excess = self._check_search(search, view) if search else None
        if not excess:
            return search
        if search := self._solve_minimal(view, counts, excess):
            self.excess = None
            return self._maximize_ranges(view, counts, search)
        self._failure_count += 1
        return None

    def _has_no_more_left(self, view: AvailabilityView) -> bool:
        """Return whether the limit of `excess` is used as much in `view` as it was then."""
        if self.excess is None:
            return False
        meter = self._find_meter(self.excess)
        return meter.compute_peak(_get_span(view))[0] >= self.excess.used * meter.scale

    def _check_search(
        self, search: BacktrackingSearch, view: AvailabilityView
    ) -> QuotaExcess | None:
        span = _get_span(view)
        holds = build_active_holds("", compute_holds(search.candidates), *span, None, Tenant(None))
        return self._guard.check_holds(holds, span)

    def _solve_minimal(
        self, view: AvailabilityView, counts: Counts, excess: QuotaExcess | None = None
    ) -> BacktrackingSearch | None:
        """Return a match for `counts` and all other minimums. `excess` is that of the maximum."""
        search = None
        if excess is None or self._solver.plan.range_nodes:
            search = self._solver.solve(view, counts)
            excess = self._check_search(search, view) if search else None
        if not excess:
            return search
        self.excess = excess
        meter = self._find_meter(excess)
        remaining = max(0, meter.limit - meter.compute_peak(_get_span(view))[0])
        costs = compute_node_costs(self._solver, view, self._guard.usage, meter, _get_span(view))
        for mask in iter_node_selections(self._solver, view, counts, costs, remaining):
            narrowed_view = replace(view, among=view.among & mask)
            search = self._solver.solve(narrowed_view, counts, GROWTH_STEPS * 10)
            if search and not self._check_search(search, view):
                return search
        return None

    def _maximize_ranges(
        self, view: AvailabilityView, counts: Counts, search: BacktrackingSearch
    ) -> BacktrackingSearch:
        """Return the match with the largest value of each range in turn, given the minimal one."""
        for plan_node in self._solver.plan.range_nodes:
            if plan_node in counts:
                continue
            values = list_range_values(plan_node, search)
            solutions = {0: search}

            def is_too_large(index: int) -> bool:
                try:
                    trial = self._solve_minimal(view, {**counts, plan_node: values[index]})  # noqa: B023
                except StepLimitError:
                    return True
                if trial:
                    solutions[index] = trial  # noqa: B023
                return trial is None

            upper_index = 1
            while upper_index < len(values) and not is_too_large(upper_index):
                upper_index *= 2
            indexes = range(min(upper_index, len(values)))
            bisect_left(indexes, True, max(solutions) + 1, key=is_too_large)
            search, counts = (
                solutions[max(solutions)],
                {**counts, plan_node: values[max(solutions)]},
            )
        self.excess = None
        return search

    def _find_meter(self, excess: QuotaExcess) -> QuotaMeter:
        return next(
            meter
            for meter in self._guard.list_meters()
            if meter.quota is excess.quota and meter.resource_type == excess.resource_type
        )


def _get_span(view: AvailabilityView) -> TimeSpan:
    return TimeSpan(*view.windows[0], view.starting)
