"""Matches one request: chooses its alternative, start and resources, or classifies its refusal."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from graphmatch.model.errors import InputError
from graphmatch.model.plans import Plan, PlanNode
from graphmatch.model.quotas import QuotaExcess
from graphmatch.model.refusals import Reason, Shortfall
from graphmatch.model.request import Alternative, Request
from graphmatch.model.units import round_amount
from graphmatch.operations.alternative_solver import AlternativeSolver
from graphmatch.operations.base_view import build_base_view
from graphmatch.operations.planning import get_plan, split_shape_and_size
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.capacity_bounds import UNBOUNDED_COUNT
from graphmatch.search.policies import Policy, get_policy
from graphmatch.search.solver import StepBudget, StepLimitError
from graphmatch.search.views import AvailabilityView
lazy from graphmatch.operations.quotas.guard import QuotaGuard
lazy from graphmatch.operations.quotas.solver import QuotaSolver
lazy from graphmatch.operations.routing.solver import RouteSolver
lazy from graphmatch.search.durations import find_longest_fit
lazy from graphmatch.search.earliest import list_grant_starts
lazy from graphmatch.search.shortfall import add_earliest_start, add_endless_jobs


class MatchResult(NamedTuple):
    alternative: int
    view: AvailabilityView
    search: BacktrackingSearch

    @property
    def start(self) -> float:
        return self.view.windows[0][0]

    @property
    def end(self) -> float:
        return self.view.windows[0][1]


def classify_on_idle_cluster(
    fits: Callable[[AvailabilityView], object], views: Sequence[AvailabilityView]
) -> Reason:
    """Return the reason for a refusal, by whether it `fits` one of `views` without other jobs."""
    if any(fits(replace(view, idle=True)) for view in views):
        return "busy"
    if any(fits(replace(view, idle=True, status=False)) for view in views):
        return "down"
    return "impossible"


class RequestMatcher:
    """Matches `request` within `view` and the quotas of `owner`.

    `grown` has the requests that its job has grown by.
    """

    def __init__(
        self,
        uow: UnitOfWork,
        request: Request,
        policy: str | None,
        view: AvailabilityView,
        budget: StepBudget,
        grown: Sequence[Alternative] = (),
        owner: str | None = None,
    ) -> None:
        self._uow, self._view, self._budget = uow, view, budget
        self._alternatives = request.alternatives
        self._policy = get_policy(policy)
        self._grown = grown
        self._plans = [get_plan(uow, alternative, *grown) for alternative in request.alternatives]
        self._not_before, self._deadline = view.windows[0]
        self._is_undecided = False
        self._quota_solvers: list[QuotaSolver] = []  # one for each alternative, or none
        if uow.ledger.quotas and not view.parent and (guard := QuotaGuard.create(uow, owner)):
            solvers = map(self._create_solver, range(len(self._plans)))
            self._quota_solvers = [QuotaSolver(solver, guard) for solver in solvers]

    def match_at(self, start: float) -> MatchResult | None:
        """Return the match of the first alternative that fits at `start`, or None."""
        for index in range(len(self._plans)):
            view = self._build_narrowed_view(index, start, narrows_now=False)
            if view and (match := self._match_alternative(index, view)):
                return match
        return None

    def match_earliest(self, not_before: float, by_start: bool = False) -> MatchResult | None:
        """Return the match from `not_before` on that ends first, or `by_start` starts first."""

        def get_rank(start: float, end: float) -> tuple[float, ...]:
            return (start,) if by_start else (end, start)

        best, not_before = None, max(not_before, self._not_before)
        for index, alternative in enumerate(self._alternatives):
            duration = self._get_minimum_duration(index)
            for view in self._iter_candidate_views(index, not_before, duration):
                start = view.windows[0][0]
                if best and get_rank(start, start + duration) >= get_rank(best.start, best.end):
                    break
                match = self._match_alternative(index, view)
                if match and (
                    best is None
                    or get_rank(match.start, match.end) < get_rank(best.start, best.end)
                ):
                    best = match
                if self._is_undecided or (match and alternative.work is None):
                    break
        return best

    def match_idle(self) -> MatchResult | None:
        """Return the match of the first alternative that fits now if there were no other job."""
        view = replace(self._view, idle=True)
        return next(
            filter(None, (self._match_alternative(i, view) for i in range(len(self._plans)))), None
        )

    def classify_refusal(self) -> Reason:
        """Return the reason why the preceding `match_at` or `match_earliest` returned None."""
        reasons = [self._classify_alternative(index) for index in range(len(self._plans))]
        if "undecided" in reasons or (self._is_undecided and "busy" in reasons):
            return "undecided"
        if "busy" not in reasons:
            return "down" if "down" in reasons else "impossible"
        return "quota" if self.get_quota_excess() else "busy"

    def get_quota_excess(self) -> QuotaExcess | None:
        """Return a limit that caused the preceding refusal, unless an alternative was only busy."""
        excesses = [
            solver.excess
            for index, solver in enumerate(self._quota_solvers)
            if self._classify_alternative(index) == "busy"
        ]
        return excesses[0] if excesses and all(excesses) else None

    def explain_refusal(self, start: float, reason: Reason) -> Shortfall:
        """Return the shortfall at `start` of the first alternative that is refused for `reason`."""
        if reason == "quota" and (excess := self.get_quota_excess()):
            return excess.to_shortfall()
        indexes = range(len(self._plans))
        index = next((i for i in indexes if self._classify_alternative(i) == reason), 0)
        if start < self._not_before and reason == "busy":
            later = self.match_earliest(start)
            summary = f"It may not begin for another {self._not_before - start:.0f} s."
            return Shortfall(summary, earliest=later.start if later else None)
        start = max(start, self._not_before)
        view = self._limit_view(self._build_view(start), self._get_minimum_duration(index))
        scope = "its parent" if self._view.parent else "the cluster"
        if self._deadline < build_base_view(self._uow, self._view.parent).windows[0][1]:
            scope = "its deadline"
        if view is None:
            seconds = round(max(0, self._deadline - start), 3)
            return Shortfall(f"Wanted more time than the {seconds:.15g} s that {scope} has left.")
        self._complete_working_set()
        solver = self._create_solver(index)
        explain_view = partial(solver.compute_shortfall, reason=reason)
        shortfall = explain_view(view)
        if reason != "busy":
            return shortfall
        if later := self.match_earliest(start):
            return add_earliest_start(shortfall, view, later.search)
        if self._deadline < math.inf:
            summary = f"{shortfall.summary} No start fits in the time that {scope} has left."
            return replace(shortfall, summary=summary)
        if self._is_undecided:
            return shortfall
        return add_endless_jobs(shortfall, view, solver.working_set, explain_view)

    def _create_solver(self, index: int, policy: Policy | None = None) -> AlternativeSolver:
        plan, working_set = self._plans[index], self._uow.working_set
        solver = AlternativeSolver(plan, working_set, policy or self._policy, self._budget)
        if not self._alternatives[index].routes:
            return solver
        solver.complete_working_set()
        return RouteSolver(solver, self._uow, self._alternatives[index])

    def _build_view(self, start: float) -> AvailabilityView:
        view = self._view
        if start == view.now == self._not_before:
            return view
        return replace(view, windows=((start, self._deadline),), starting=False)

    def _build_narrowed_view(
        self, index: int, start: float, narrows_now: bool
    ) -> AvailabilityView | None:
        """Return the view from `start`, or None if the timeline rules that start out.

        The timeline costs a pass over all jobs. For a start now, the nodes' free counts narrow the
        candidates at less cost, so it is used only with `narrows_now`.
        """
        view, working_set = self._build_view(start), self._uow.working_set
        if not working_set.index or (view.starting and not narrows_now):
            return view
        return self._create_solver(index).restrict_view(view, self._get_minimum_duration(index))

    def _is_queue_long(self) -> bool:
        """Return whether reservations are so many that most idle nodes may be reserved."""
        working_set = self._uow.working_set
        return len(working_set.reserving_jobs) * 16 > len(working_set.holds_by_job)

    def _complete_working_set(self) -> None:
        self._create_solver(0).complete_working_set()

    def _limit_view(self, view: AvailabilityView, duration: float) -> AvailabilityView | None:
        """Return `view` cut to `duration`, or None if that outlasts the parent job.

        An infinite `duration` ends with the parent.
        """
        start = view.windows[0][0]
        end = self._deadline if duration == math.inf else round_amount(start + duration)
        if view.tenant and view.tenant.window_end:  # as in Slurm, a reservation's end ends its jobs
            end = min(end, view.tenant.window_end)
        is_allowed = self._not_before <= start < end <= self._deadline
        return view.with_window(start, end) if is_allowed else None

    def _get_minimum_duration(self, index: int) -> float:
        """Return the alternative's duration, or for `work` its duration at the largest count."""
        alternative, plan = self._alternatives[index], self._plans[index]
        if alternative.work is None:
            return alternative.min_duration or alternative.duration or math.inf
        plan_node = _get_moldable_node(plan)
        counts = plan_node.count.list_values_up_to(_compute_count_limit(plan, plan_node))
        return math.ceil(alternative.work / (counts[-1] if counts else plan_node.count.min))

    def _iter_candidate_views(
        self, index: int, not_before: float, duration: float
    ) -> Iterator[AvailabilityView]:
        """Yield a view for each start at which the alternative may fit, earliest first."""
        if first_view := self._build_narrowed_view(index, not_before, self._is_queue_long()):
            yield first_view
        if self._classify_alternative(index) != "busy":
            return
        view = replace(self._view, windows=((not_before, self._deadline),), starting=False)
        self._complete_working_set()
        yield from self._create_solver(index).iter_start_views(view, duration)

    def _match_alternative(self, index: int, view: AvailabilityView) -> MatchResult | None:
        work = self._alternatives[index].work
        solver = (
            self._quota_solvers[index]
            if self._quota_solvers and not view.idle
            else self._create_solver(index)
        )
        try:
            window = self._limit_view(view, self._get_minimum_duration(index))
            search = solver.solve_maximal(window, {}) if window else None
            while work and window and search:
                # A smaller count needs a longer window, in which the count may be smaller still.
                plan_node = _get_moldable_node(self._plans[index])
                count = search.bounds.get_count(plan_node)
                window = self._limit_view(view, math.ceil(work / count))
                if window and (search := solver.solve_maximal(window, {plan_node: count})):
                    break
                search = solver.solve_maximal(window, {}) if window else None
                if search and search.bounds.get_count(plan_node) >= count:
                    raise StepLimitError
            if window and search and self._alternatives[index].min_duration:
                longest = self._alternatives[index].duration or math.inf
                window, search = find_longest_fit(solver, window, search, longest, self._deadline)
        except StepLimitError:
            self._is_undecided = True
            return None
        return MatchResult(index, window, search) if window and search else None

    def _classify_alternative(self, index: int) -> Reason:
        """Return `busy` if the alternative fits the idle cluster, or else why it does not."""
        plan, parent, ledger = self._plans[index], self._view.parent, self._uow.ledger
        largest_fits = self._uow.connection_cache.largest_idle_fits
        shape, size = split_shape_and_size(plan, self._alternatives[index], *self._grown)
        duration = self._get_minimum_duration(index)
        is_deadline_relevant = self._deadline < math.inf and (
            self._alternatives[index].work
            or not self._limit_view(self._build_view(self._not_before), duration)
        )
        is_timed = plan.phases or parent or is_deadline_relevant or self._view.ignored
        is_cacheable = not (is_timed or plan.reads_mutable_properties)
        fit_key = (ledger.stamp, ledger.status_stamp, shape) if is_cacheable else None
        largest_fit = largest_fits.get(fit_key)
        if largest_fit is not None and largest_fit >= size:
            return "busy"
        starts = [self._not_before, *(list_grant_starts(self._view) if parent else ())]
        limited = (self._limit_view(self._build_view(start), duration) for start in starts)
        views = [view for view in limited if view]
        if not views:
            return "impossible"
        reasons = self._uow.cache.idle_reasons
        counts = self._get_counts_within_deadline(index)
        windows = views[0].windows if plan.phases or parent else None
        key = (plan, parent, self._view.ignored, windows, *counts.values())
        if key not in reasons:
            solver = self._create_solver(index, get_policy("first"))
            try:
                reasons[key] = classify_on_idle_cluster(partial(solver.solve, counts=counts), views)
            except StepLimitError:
                reasons[key] = "undecided"
        if fit_key and reasons[key] == "busy":
            largest_fits.put(fit_key, size)
        return reasons[key]

    def _get_counts_within_deadline(self, index: int) -> dict[PlanNode, float]:
        """Return the smallest count with which the alternative's `work` ends by the deadline."""
        work = self._alternatives[index].work
        if work is None or self._deadline == math.inf:
            return {}
        plan_node = _get_moldable_node(self._plans[index])
        values = plan_node.count.list_values_up_to(UNBOUNDED_COUNT)
        view = self._build_view(self._view.now)
        value_index = bisect_left(
            values, True, key=lambda value: bool(self._limit_view(view, math.ceil(work / value)))
        )
        return {plan_node: values[value_index]}


def _compute_count_limit(plan: Plan, range_node: PlanNode) -> int:
    """Return an upper bound for the value of `range_node`, from the cluster's resource counts.

    Slot copies, and the parents of a total, can match a resource again unless it is exclusive.
    """
    counted_node = plan.totals.get(range_node, range_node)
    limits = (
        plan.catalog.get_type_info(member.type).count * (member.threads_per_core or 1)
        for member in counted_node.members
        if not member.is_pool and (member.is_exclusive or member is range_node)
    )
    return min(limits, default=UNBOUNDED_COUNT)


def _get_moldable_node(plan: Plan) -> PlanNode:
    """Return the outermost range of `plan`, over which `work` is divided."""
    if not plan.range_nodes or not plan.range_nodes[0].analysis.is_outer_range:
        raise InputError("`work` needs a range of nodes, slots or the like to be divided over.")
    return plan.range_nodes[0]
