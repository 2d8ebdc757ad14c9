"""An order: a parsed request with the validated options of one call."""

from dataclasses import dataclass

from graphmatch.formats import times
from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Job
from graphmatch.model.request import Request
from graphmatch.operations.admission import build_request_view, resolve_moments
from graphmatch.operations.arguments import (
    Duration,
    Time,
    get_job_id,
    validate_id_and_owner,
    validate_now,
)
from graphmatch.operations.matching import RequestMatcher
from graphmatch.operations.requests import RequestLike, parse_request
from graphmatch.operations.transactions import TransactionManager, resolve_current_time
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.policies import get_policy
from graphmatch.search.solver import StepBudget
from graphmatch.search.tenants import Tenant
from graphmatch.search.views import AvailabilityView


@dataclass(frozen=True, slots=True)
class Order:
    request: Request
    id: str | None = None
    owner: str | None = None
    policy: str | None = None
    dry_run: bool = False
    reserve: bool = False
    start: float | None = None
    within: str | None = None
    lease: float | None = None
    requested_start: str | None = None  # `start` as text; an offset such as "+7200" if it was one

    @property
    def tenant(self) -> Tenant:
        return Tenant(self.owner, self.request.owner_exclusive)


def build_order_view(uow: UnitOfWork, order: Order) -> AvailabilityView:
    return build_request_view(uow, order.request, order.owner, order.within)


def create_order(
    transactions: TransactionManager,
    source: RequestLike,
    job_id: str | None,
    owner: str | None,
    policy: str | None,
    dry_run: bool,
    reserve: bool,
    start: Time,
    within: Job | str | None,
    lease: Duration,
    now: float | None,
) -> Order:
    """Parse `source` and validate the options, or raise InputError."""
    now = validate_now(now)
    current_time = resolve_current_time(now)
    request = resolve_moments(parse_request(transactions, source, now), current_time)
    validate_id_and_owner(job_id, owner)
    get_policy(policy or request.policy)
    if start is not None and not reserve:
        raise InputError("only a reservation can be given a start.")
    if isinstance(start, str) and start.strip().lower() == "now":
        start, reserve = None, False
    return Order(
        request,
        job_id,
        owner,
        policy,
        dry_run,
        reserve,
        None if start is None else times.parse_timestamp(start, current_time),
        None if within is None else get_job_id(within),
        None if lease is None else times.parse_duration(lease),
        None if start is None else times.normalize_timestamp(start),
    )


def create_order_matcher(
    uow: UnitOfWork, order: Order, budget: StepBudget, among: int = -1
) -> RequestMatcher:
    """Return a matcher for `order`. It may skip the nodes outside the mask `among`."""
    view, policy = build_order_view(uow, order), order.policy or order.request.policy
    view.among = among
    return RequestMatcher(uow, order.request, policy, view, budget, owner=order.owner)
