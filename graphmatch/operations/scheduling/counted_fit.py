"""Decides by counting when a waiting job fits, and whether it still does beside later jobs."""

import heapq
import math

from graphmatch.model.anchors import CORE_ORDER, IDLE_ORDER
from graphmatch.model.resources import NODE_TYPES
from graphmatch.operations.scheduling.pending_orders import PendingOrder
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.exact_demands import ExactDemand, select_eligible_nodes
from graphmatch.search.free_amounts import exceeds_amounts
from graphmatch.search.node_sets import build_mask, iter_selected
from graphmatch.search.policies import get_policy
from graphmatch.search.solver import Solver, StepBudget
from graphmatch.search.timeline import TimelineWindow


class CountedFit:
    def __init__(self, uow: UnitOfWork, pending: PendingOrder, exact: ExactDemand) -> None:
        self._uow, self._timeline = uow, uow.working_set.timeline
        self._demand, self._amounts = exact.demand, pending.demand
        # Slightly short, so that rounding the end of a window never makes it shorter than this.
        self._duration = pending.duration - 1e-6
        self._nodes = _get_eligible_nodes(uow, pending, exact)
        self._window: TimelineWindow | None = None

    @staticmethod
    def create(uow: UnitOfWork, pending: PendingOrder) -> CountedFit | None:
        """Return None if only a search can decide whether `pending` fits."""
        if pending.exact_demand is None or pending.guard:
            return None
        counted_fit = CountedFit(uow, pending, pending.exact_demand)
        return counted_fit if counted_fit.is_exact() else None

    def is_exact(self) -> bool:
        """Return whether the timeline models all the holds that may be in the way."""
        return self._demand.is_whole_node or (
            self._timeline.models_all_parts()
            and not self._uow.working_set.has_owner_exclusive_holds
        )

    def find_start(self, not_before: float) -> float | None:
        """Return the earliest start, or None. `not_before` is when its demand is first free."""
        if self._is_decided_by_totals():
            return not_before
        deadline = self._uow.ledger.catalog.expiration or math.inf
        last_start = deadline - (0 if self._duration == math.inf else self._duration)
        window = self._create_window(not_before)
        if window.suitable_nodes and not_before < last_start:
            self._window = window
            return not_before
        end_times = self._timeline.collect_end_times()
        starts = sorted([time for time in end_times if not_before < time < last_start])
        ends = [start + self._duration for start in starts]
        feasible = self._timeline.iter_feasible_starts(starts, ends, [self._demand], self._nodes)
        return next((start for start, _, _ in feasible), None) if starts else None

    def admit_job(self, job_id: str, start: float) -> bool:
        """Return whether the waiting job fits at `start` beside `job_id` and those admitted."""
        if self._window is None:
            if self._is_decided_by_totals():
                free = self._uow.working_set.free_amounts.compute_free_at(start)
                return not exceeds_amounts(self._amounts, free)
            self._window = self._create_window(start, job_id)
        return self._window.add_job(job_id)

    def select_spare_nodes(self) -> int | None:
        """Return a mask of nodes that a later job may all take, or None if that is not known."""
        index = self._uow.working_set.index
        if not (self._demand.is_whole_node and self._window and index):
            return None
        suitable = self._window.suitable_nodes
        spare_nodes = heapq.nlargest(
            suitable.bit_count() - self._demand.match_count,
            iter_selected(suitable, index.anchors),
            key=lambda node: node.order % IDLE_ORDER // CORE_ORDER,  # its free cores
        )
        return ~suitable | build_mask([node.position for node in spare_nodes])

    def _is_decided_by_totals(self) -> bool:
        """Return whether the job fits whenever enough nodes are free, whichever they are."""
        working_set = self._uow.working_set
        return (
            self._demand.is_whole_node
            and not self._uow.ledger.catalog.expiration
            and working_set.index is not None
            and self._nodes == working_set.index.get_type_mask(NODE_TYPES)
            and working_set.free_amounts.is_node_count_exact()
        )

    def _create_window(self, start: float, ignored_id: str | None = None) -> TimelineWindow:
        window = (start, start + self._duration)
        return TimelineWindow(self._timeline, window, self._demand, self._nodes, ignored_id)


def _get_eligible_nodes(uow: UnitOfWork, pending: PendingOrder, exact: ExactDemand) -> int:
    cache, ledger = uow.connection_cache.eligible_nodes, uow.ledger
    key = (ledger.stamp, ledger.status_stamp, pending.shape)
    nodes = cache.get(key)
    if nodes is None:
        solver = Solver(exact.plan, uow.working_set, get_policy("first"), StepBudget())
        nodes = cache.put(key, select_eligible_nodes(solver, exact))
    return nodes
