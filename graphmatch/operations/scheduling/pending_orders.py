"""An order's bounds, computed before any search, and a pass's cache of refused shapes."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from graphmatch.model.decisions import PendingReason
from graphmatch.model.errors import InputError
from graphmatch.model.plans import Plan
from graphmatch.operations.matching import RequestMatcher
from graphmatch.operations.orders import Order, build_order_view, create_order_matcher
from graphmatch.operations.planning import get_plan, split_shape_and_size
from graphmatch.operations.quotas.guard import QuotaGuard
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.amounts import Amounts
from graphmatch.search.exact_demands import ExactDemand, find_exact_demand
from graphmatch.search.quota_usage import TimeSpan
from graphmatch.search.solver import StepBudget
from graphmatch.search.working_set import WorkingSet

_STEP_LIMIT = 100_000  # of backtracking for one job, which every pass repeats under the lock


class Refusal(NamedTuple):
    reason: PendingReason
    message: str | None = None


BUSY, DEFERRED = Refusal("busy"), Refusal("deferred")


@dataclass(slots=True, eq=False)
class PendingOrder:
    order: Order
    refusal: Refusal | None  # if it is invalid, or does not fit even without other jobs
    demand: Amounts  # it does not fit if less of one type is free
    # A job does not fit where one of the same `shape` and no greater `size` and `duration` did not.
    shape: object
    size: float
    exact_demand: ExactDemand | None
    duration: float  # a lower bound; 0 if it depends on the match
    guard: QuotaGuard | None = None  # if its owner has quotas
    is_reservable: bool = False  # its quotas are known to allow some start
    not_before: float = -math.inf  # its begin time, or the start of its Slurm reservation

    def check_quotas(self, now: float) -> Refusal | None:
        """Return a refusal if counts show that it would exceed a quota by starting at `now`."""
        span = TimeSpan(now, now + self.duration - 1e-6, True)
        excess = self.guard and self.guard.check_demand(self.demand, span)
        return Refusal("quota", excess.describe_use()) if excess else None


class _Profile(NamedTuple):
    refusal: Refusal | None
    demand: Amounts
    shape: object
    size: float
    exact_demand: ExactDemand | None = None


class PendingOrderFactory:
    """Analyses each distinct plan once. The statuses of `uow` must not change during its use."""

    def __init__(self, uow: UnitOfWork) -> None:
        self._uow = uow
        self._profiles: dict[Hashable, _Profile] = {}
        self._expiration = uow.ledger.catalog.expiration

    def create(self, order: Order) -> PendingOrder:
        try:
            pending = self._analyse_order(order)
        except InputError as error:
            return PendingOrder(order, Refusal("invalid", str(error)), {}, None, 0, None, 0)
        if self._uow.ledger.quotas and not order.within:
            guard = pending.guard = QuotaGuard.create(self._uow, order.owner)
            if guard and not pending.refusal and guard.exceeds_limits(pending.demand):
                pending.refusal = pending.check_quotas(self._uow.now)
        return pending

    def _analyse_order(self, order: Order) -> PendingOrder:
        request = order.request
        first = request.alternatives[0]
        plan = get_plan(self._uow, first)
        scope = (
            order.within,
            request.begin,
            request.deadline,
            request.reservation,
            request.owner_exclusive,
        )
        if len(request.alternatives) == 1 and not (
            first.work or first.min_duration or plan.phases or any(scope)
        ):
            if self._expiration and self._uow.now + (first.duration or 1e-6) > self._expiration:
                return PendingOrder(order, Refusal("impossible"), {}, None, 0, None, 0)
            profile = self._profiles.get(plan) or self._add_plan(order, plan)
            return PendingOrder(order, *profile, first.duration or math.inf)
        key = (request.alternatives, scope, order.owner if any(scope) else None)
        pending = PendingOrder(
            order, *(self._profiles.get(key) or self._add_request(order, key)), 0
        )
        if request.begin or request.reservation:
            pending.not_before = build_order_view(self._uow, order).windows[0][0]
        return pending

    def _add_plan(self, order: Order, plan: Plan) -> _Profile:
        """Add the profile of a request that only its plan and its duration describe."""
        cache, first = self._uow.connection_cache, order.request.alternatives[0]
        key = (plan, self._uow.ledger.status_stamp)
        profile: _Profile | None = cache.plan_profiles.get(key)
        if profile is None:
            shape, size = split_shape_and_size(plan, first)
            profile = _Profile(
                self._classify_idle_fit(order),
                self._uow.working_set.free_amounts.compute_demand(plan),
                cache.shape_tokens.get(shape) or cache.shape_tokens.put(shape, object()),
                size,
                None if first.routes else find_exact_demand(plan),
            )
            if not plan.reads_mutable_properties:
                cache.plan_profiles.put(key, profile)
        self._profiles[plan] = profile
        return profile

    def _add_request(self, order: Order, key: Hashable) -> _Profile:
        """Add the profile of a request that is comparable only with identical ones."""
        compute_demand = self._uow.working_set.free_amounts.compute_demand
        demands = [compute_demand(get_plan(self._uow, a)) for a in order.request.alternatives]
        demand = {name: min(each.get(name, 0) for each in demands) for name in demands[0]}
        refusal = self._classify_idle_fit(order)
        profile = self._profiles[key] = _Profile(
            refusal, {} if order.within else demand, object(), 0
        )
        return profile

    def _classify_idle_fit(self, order: Order) -> Refusal | None:
        reason = create_matcher(self._uow, order).classify_refusal()
        return Refusal(reason) if reason in ("down", "impossible") else None


class RefusedShapes:
    """The refusals of one pass. They remain valid, since a pass only adds holds."""

    def __init__(self, now: float, working_set: WorkingSet) -> None:
        self._now, self._working_set = now, working_set
        self._entries: dict[Hashable, Sequence[tuple[float, float, Refusal]]] = {}

    def add(self, pending: PendingOrder, last_start: float, refusal: Refusal) -> None:
        """Record `refusal`, to which no hold that starts after `last_start` contributed."""
        size, last_start = pending.size, last_start if pending.duration else -math.inf
        depends_on_owner = refusal.reason == "quota" or self._working_set.has_owner_exclusive_holds
        key = (pending.shape, pending.order.owner) if depends_on_owner else pending.shape
        entries = self._entries.get(key, ())
        kept = [entry for entry in entries if entry[0] < size or entry[1] < last_start]
        self._entries[key] = [*kept, (size, last_start, refusal)]

    def find(self, pending: PendingOrder) -> Refusal | None:
        """Return a refusal that implies that of `pending`, or None."""
        end = self._now + pending.duration - 1e-6  # less than the end after rounding
        entries = self._entries.get(pending.shape, ())
        if pending.guard or self._working_set.has_owner_exclusive_holds:
            entries = [*self._entries.get((pending.shape, pending.order.owner), ()), *entries]
        for size, last_start, refusal in entries:
            if size <= pending.size and last_start < end:
                return refusal
        return None


def create_matcher(uow: UnitOfWork, order: Order, among: int = -1) -> RequestMatcher:
    """Return a matcher for a start now. It may skip the nodes outside the mask `among`."""
    return create_order_matcher(uow, order, StepBudget(_STEP_LIMIT), among)


def create_reservation_matcher(uow: UnitOfWork, order: Order) -> RequestMatcher:
    """Return a matcher that takes the nodes in use first, which keeps idle ones for backfill."""
    view = replace(build_order_view(uow, order), starting=False)
    return RequestMatcher(
        uow, order.request, "pack", view, StepBudget(_STEP_LIMIT), owner=order.owner
    )


def build_refusal(matcher: RequestMatcher) -> Refusal:
    """Return the cause of the last failure of `matcher`."""
    reason = matcher.classify_refusal()
    excess = matcher.get_quota_excess() if reason == "quota" else None
    return Refusal(reason, excess.describe_use() if excess else None)
