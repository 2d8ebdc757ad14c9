"""The temporary reservations of one pass, and the matching of later jobs around them.

A reservation is computed only when a later job needs it, or when its estimate is asked for.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Hashable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from graphmatch.model.errors import InputError
from graphmatch.operations.matching import MatchResult
from graphmatch.operations.orders import build_order_view
from graphmatch.operations.scheduling.pending_orders import (
    BUSY,
    PendingOrder,
    Refusal,
    RefusedShapes,
    build_refusal,
    create_matcher,
    create_reservation_matcher,
)
from graphmatch.operations.unit_of_work import LocatedHolds, UnitOfWork, build_active_holds
from graphmatch.search.holds import compute_holds

LAST_TIME = 1e18  # later than any valid time


class Placed(NamedTuple):
    match: MatchResult
    holds: LocatedHolds


class Reservations(ABC):
    def __init__(self, uow: UnitOfWork) -> None:
        self._uow, self._working_set = uow, uow.working_set
        self.refused_shapes = RefusedShapes(uow.now, uow.working_set)
        self.estimates: dict[int, float] = {}  # by index in the queue
        self._temporary_ids: list[str] = []

    @abstractmethod
    def add(self, index: int, pending: PendingOrder) -> None:
        """Reserve for `pending`, which is at `index` in the queue."""

    @abstractmethod
    def compute_estimates(self) -> None:
        """Compute the reservations that have been added, and so complete `estimates`."""

    @abstractmethod
    def place_job(self, pending: PendingOrder, job_id: str) -> Placed | Refusal:
        """Add holds from now for `pending` to the working set, if they delay no reservation."""

    def check_reservation(self, pending: PendingOrder) -> Refusal | None:
        """Return a refusal if its quotas let `pending` start at no time."""
        if pending.is_reservable:
            return None
        matcher = create_reservation_matcher(self._uow, pending.order)
        with suppress(InputError):  # reported for this job once it can start
            if not matcher.match_earliest(self._uow.now, by_start=True):
                refusal = build_refusal(matcher)
                if refusal.reason == "quota":
                    return self._record_refusal(pending, refusal, -math.inf)
        pending.is_reservable = True
        return None

    def remove_temporary_holds(self) -> None:
        if self._temporary_ids:
            self._working_set.remove_holds(self._temporary_ids)
            self._temporary_ids = []

    @cached_property
    def _future_starts(self) -> list[float]:
        """The sorted starts of the holds that block only a job that lasts until then."""
        working_set = self._working_set
        starts = {
            hold.start
            for job_id in working_set.reserving_jobs
            for holds in working_set.holds_by_job[job_id].values()
            for hold in holds
        }
        return sorted(starts)

    def _place_now(
        self, pending: PendingOrder, job_id: str, last_start: float = -math.inf, among: int = -1
    ) -> Placed | Refusal:
        """Add holds from now for `pending` beside those of the working set, or refuse it."""
        matcher = create_matcher(self._uow, pending.order, among)
        if match := matcher.match_at(self._uow.now):
            return Placed(match, self._add_holds(pending, job_id, match))
        return self._record_refusal(pending, build_refusal(matcher), last_start)

    def _record_refusal(
        self, pending: PendingOrder, refusal: Refusal, last_start: float
    ) -> Refusal:
        starts = self._future_starts
        if index := bisect_left(starts, self._uow.now + pending.duration + 1e-6):
            last_start = max(last_start, starts[index - 1])
        if not self._working_set.has_owner_exclusive_holds:  # else another owner's job may fit
            self.refused_shapes.add(pending, last_start, refusal)
        return refusal

    def _add_holds(self, pending: PendingOrder, job_id: str, match: MatchResult) -> LocatedHolds:
        holds = compute_holds(match.search.candidates)
        order, start, end = pending.order, match.start, match.end
        active_holds = build_active_holds(
            job_id, holds, start, end, match.view.starting, order.within, order.tenant
        )
        self._working_set.add_holds(job_id, active_holds)
        if not match.view.starting or match.search.candidates.plan.phases:
            for hold_start in {hold.during[0] if hold.during else start for _, hold in holds}:
                insort(self._future_starts, hold_start)
        return holds

    def _find_earliest(self, pending: PendingOrder, not_before: float) -> MatchResult | None:
        try:
            matcher = create_reservation_matcher(self._uow, pending.order)
            return matcher.match_earliest(not_before, by_start=True)
        except InputError:  # reported for this job once it can start
            return None

    def _add_temporary_holds(self, pending: PendingOrder, match: MatchResult | None) -> None:
        """Hold `match`. Without one, hold a match on the idle cluster from an unknown start."""
        # No job has such an id, since ids are printable.
        job_id = f"\0{len(self._temporary_ids)}"
        self._temporary_ids.append(job_id)
        if match:
            self._add_holds(pending, job_id, match)
        elif idle_match := create_reservation_matcher(self._uow, pending.order).match_idle():
            holds = compute_holds(idle_match.search.candidates)
            holds = [(resource, hold._replace(during=None)) for resource, hold in holds]
            start = self._get_unknown_start(pending)
            active_holds = build_active_holds(
                job_id, holds, start, math.inf, False, pending.order.within, pending.order.tenant
            )
            self._working_set.add_holds(job_id, active_holds)
            insort(self._future_starts, start)

    def _get_unknown_start(self, pending: PendingOrder) -> float:
        """Return the start to reserve if `pending` waits for jobs without a time limit.

        It is the last moment of its parent or the cluster, so it excludes only other such jobs.
        """
        deadline = build_order_view(self._uow, pending.order).windows[0][1]
        return min(deadline - 1e-3, LAST_TIME)


class FixedReservations(Reservations):
    """Any number of reservations, each of which keeps its resources until the pass ends."""

    def __init__(self, uow: UnitOfWork) -> None:
        super().__init__(uow)
        self._unplaced: deque[tuple[int, PendingOrder]] = deque()
        self._indefinite_jobs: set[Hashable] = set()
        self._last_starts: dict[Hashable, float] = {}  # of the reservations of each kind of job

    def add(self, index: int, pending: PendingOrder) -> None:
        self._unplaced.append((index, pending))

    def compute_estimates(self) -> None:
        while self._unplaced:
            index, pending = self._unplaced.popleft()
            has_owner_exclusive_holds = self._working_set.has_owner_exclusive_holds
            key = (
                pending.shape,
                pending.size,
                pending.duration,
                pending.order.owner if pending.guard or has_owner_exclusive_holds else None,
            )
            if key in self._indefinite_jobs:
                continue  # it would hold the same resources again
            # A pass only adds holds, so no job can start before an equal one that precedes it.
            if match := self._find_earliest(pending, self._last_starts.get(key, self._uow.now)):
                self.estimates[index] = self._last_starts[key] = match.start
            else:
                self._indefinite_jobs.add(key)
            self._add_temporary_holds(pending, match)

    def place_job(self, pending: PendingOrder, job_id: str) -> Placed | Refusal:
        self.compute_estimates()
        return self._place_now(pending, job_id)


class BoundedReservations(Reservations):
    """No search: a later job starts only if it ends before counts let any waiting job start."""

    def __init__(self, uow: UnitOfWork) -> None:
        super().__init__(uow)
        self._waiting: list[PendingOrder] = []  # those that `_start_bound` does not include yet
        self._start_bound = math.inf

    def add(self, index: int, pending: PendingOrder) -> None:
        self._waiting.append(pending)

    def compute_estimates(self) -> None:
        """Do nothing, since a lower bound is no estimate."""

    def place_job(self, pending: PendingOrder, job_id: str) -> Placed | Refusal:
        now, free_amounts = self._uow.now, self._working_set.free_amounts
        end = now + pending.duration - 1e-6  # less than the end after rounding
        while self._waiting and end <= self._start_bound:
            waiting = self._waiting.pop()
            bound = free_amounts.find_start_bound(waiting.demand, now)
            self._start_bound = min(self._start_bound, bound, self._get_unknown_start(waiting))
        if end > self._start_bound:
            return BUSY
        placed = self._place_now(pending, job_id)
        if isinstance(placed, Placed) and placed.match.end > self._start_bound:
            self._working_set.remove_holds([job_id])
            return BUSY
        return placed
