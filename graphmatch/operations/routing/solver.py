"""A solver for an alternative with routes."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from graphmatch.model.plans import PlanNode
from graphmatch.model.refusals import Reason, Shortfall
from graphmatch.model.request import Alternative
from graphmatch.model.routes import RouteDocument
from graphmatch.model.units import round_amount
from graphmatch.operations.alternative_solver import AlternativeSolver
from graphmatch.operations.name_resolution import look_up_name
from graphmatch.operations.routing.binding import RouteBinding, bind_routes
from graphmatch.operations.routing.router import Router
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.planner.plan import make_plan
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.earliest import list_start_times
from graphmatch.search.solver import Solver, StepLimitError
from graphmatch.search.views import AvailabilityView
lazy from graphmatch.operations.routing.shortfall import compute_route_shortfall

_STEPS_PER_PLAN_NODE = 20  # the cost of planning


class RouteSolver(AlternativeSolver):
    """Its `plan` lets the stages run anywhere. A search that it returns has a plan of its own."""

    def __init__(self, solver: Solver, uow: UnitOfWork, alternative: Alternative) -> None:
        super().__init__(solver.plan, solver.working_set, solver.policy, solver.budget)
        self.alternative, self._uow = alternative, uow
        self._look_up_name = cache(partial(look_up_name, uow))

    def solve(
        self, view: AvailabilityView, counts: Mapping[PlanNode, float], steps: int | None = None
    ) -> BacktrackingSearch | None:
        return self.create_router(view).find_match()

    def solve_maximal(
        self, view: AvailabilityView, counts: Mapping[PlanNode, float]
    ) -> BacktrackingSearch | None:
        return self.create_router(view, maximizes=True).find_match()

    def create_router(
        self,
        view: AvailabilityView,
        maximizes: bool = False,
        alternative: Alternative | None = None,
    ) -> Router[BacktrackingSearch]:
        """Return a router for `alternative`, which may have other bounds than the solver's own."""

        def match_binding(
            binding: RouteBinding, documents: Sequence[RouteDocument] | None
        ) -> BacktrackingSearch | None:
            solver = self.create_bound_solver(binding)
            solver.plan.routes = tuple(documents or ())
            return (solver.solve_maximal if maximizes and documents else solver.solve)(view, {})

        alternative = alternative or self.alternative
        return Router(self._uow, self, alternative, view, match_binding, grows_bandwidths=maximizes)

    def create_bound_solver(self, binding: RouteBinding) -> Solver:
        return self.create_plain_solver(bind_routes(self._uow, self.alternative, binding))

    def create_plain_solver(self, alternative: Alternative) -> Solver:
        """Return a solver for `alternative`, which has no routes. Its plan is not cached."""
        plan = make_plan([alternative], self.plan.catalog, self._look_up_name)
        self.budget.spend(_STEPS_PER_PLAN_NODE * len(plan.nodes))
        return Solver(plan, self.working_set, self.policy, self.budget)

    def compute_shortfall(self, view: AvailabilityView, reason: Reason) -> Shortfall:
        return compute_route_shortfall(self, view, reason)

    def restrict_view(self, view: AvailabilityView, duration: float) -> AvailabilityView:
        """Return `view` unchanged: the timeline does not model routes."""
        return view

    def iter_start_views(
        self, view: AvailabilityView, duration: float
    ) -> Iterator[AvailabilityView]:
        """Yield a view of `duration` for each start in `view` at which the routes may fit.

        Running jobs only end, so without the reservations the first such start can be bisected.
        """

        def limit_view(base: AvailabilityView, start: float) -> AvailabilityView:
            return base.with_window(start, min(view.windows[0][1], round_amount(start + duration)))

        def may_fit(start: float) -> bool:
            try:
                return self.solve(limit_view(unreserved_view, start), {}) is not None
            except StepLimitError:
                return True

        starts = list_start_times(self, view, duration)
        ignored = view.ignored.union(self.working_set.reserving_jobs)
        unreserved_view = replace(view, ignored=ignored)
        first = 0 if view.parent or self.plan.phases else bisect_left(starts, True, key=may_fit)
        return (limit_view(view, start) for start in starts[first:])
