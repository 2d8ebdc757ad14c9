"""Allocates, reserves and releases jobs. A single call is a batch of one order."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from graphmatch.model.errors import Conflict, GraphmatchError, InputError, NoCluster
from graphmatch.model.jobs import Job, sort_holds
from graphmatch.model.refusals import NoMatch, Reason, Shortfall
from graphmatch.operations.arguments import get_job_id
from graphmatch.operations.base_view import build_base_view
from graphmatch.operations.matching import MatchResult
from graphmatch.operations.orders import Order, create_order_matcher
from graphmatch.operations.planning import get_plan
from graphmatch.operations.requests import parse_stored_request
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import LocatedHolds, UnitOfWork
from graphmatch.search.holds import iter_holds
from graphmatch.search.placement import build_placement
from graphmatch.search.policies import DEFAULT_POLICY
from graphmatch.search.solver import STEP_LIMIT, LockLimitError, StepBudget
from graphmatch.store.ledger import Ledger
lazy from graphmatch.operations.forks import run_on_fork
lazy from graphmatch.operations.optimistic import revalidate_job

MAX_BATCH_ORDERS = 2048
MAX_BATCH_STEPS = 500_000  # bounds a transaction's time and memory, however large its jobs are
LOCK_STEP_LIMIT = 20_000  # a longer search continues on a fork, outside the lock
MAX_FORK_ATTEMPTS = 3  # after this many conflicts, a search keeps the lock


class OrderResult(NamedTuple):
    result: Job | GraphmatchError
    booked: bool = False  # False for a dry run, a repeated id or an error

    def unwrap(self) -> Job:
        """Return the job, or raise the error."""
        if isinstance(self.result, GraphmatchError):
            raise self.result
        return self.result


def submit_orders(
    transactions: TransactionManager,
    orders: Sequence[Order],
    now: float | None,
    strict: bool = False,
    once: bool = False,
) -> list[OrderResult]:
    """Book `orders` in as few transactions as the batch limits allow, or with `once` in one.

    With `strict`, an input error is raised unless something has been booked. After the first
    commit, a failed transaction's error becomes the result of every remaining order.
    """
    results: list[OrderResult] = []
    while len(results) < len(orders) and not (once and results):
        batch = orders[len(results) : len(results) + MAX_BATCH_ORDERS]
        to_validate = orders if strict and not results else ()
        try:
            results += _submit_batch(transactions, batch, to_validate, now)
        except BaseException as error:
            booked_ids = [result.unwrap().id for result in results if result.booked]
            if booked_ids and isinstance(error, GraphmatchError):
                return results + [OrderResult(error)] * (len(orders) - len(results))
            if booked_ids:
                error.add_note(f"These jobs had been booked already: {', '.join(booked_ids)}")
            raise
    if strict and not any(result.booked for result in results):
        for result, _ in results:
            if isinstance(result, InputError):
                raise result
    return results


def release_jobs(
    transactions: TransactionManager, jobs: Iterable[Job | str], now: float | None
) -> list[Job]:
    """Release `jobs` and return them, or raise UnknownJob and release none."""
    if isinstance(jobs, str):
        raise InputError("release_many takes a list of job ids.")
    ids = list(map(get_job_id, jobs))

    def release_all(uow: UnitOfWork) -> list[Job]:
        # `get_job` resolves an alias, or raises UnknownJob.
        job_ids = [i if i in uow.ledger.existing_job_ids else uow.get_job(i).id for i in ids]
        released = uow.release_jobs(job_ids)
        if missing_ids := [job_id for job_id in job_ids if job_id not in released]:
            released |= {job.id: job for job in uow.jobs.get_many(missing_ids)}
        return [released[job_id] for job_id in job_ids]

    if not ids:
        return []
    return transactions.run_write_transaction(release_all, now, inherit_clock=True, ids=ids)


def build_job(
    order: Order, job_id: str, match: MatchResult, is_storable: bool = True
) -> tuple[Job, LocatedHolds]:
    """Return the job that `match` gives to `order`, and its located holds.

    If `is_storable` is False, the job has no `matches`, and the located holds are empty.
    """
    request, lease = order.request, order.lease or order.request.lease
    fields, holds = _build_job_fields(match, lease, is_storable)
    job = Job(
        job_id,
        owner=order.owner,
        parent=order.within,
        policy=order.policy or request.policy or DEFAULT_POLICY,
        request=request.text,
        lease=lease,
        attributes=request.attributes,
        warnings=request.warnings,
        owner_exclusive=request.owner_exclusive or None,
        reservation=request.reservation,
        requested_start=order.requested_start,
        **fields,
    )
    return job, holds


def apply_match(job: Job, match: MatchResult) -> tuple[Job, LocatedHolds]:
    """Return `job` with the times and the resources of `match`, and its located holds."""
    fields, holds = _build_job_fields(match, job.lease)
    return replace(job, **fields), holds


def require_unreleased(job: Job) -> None:
    """Raise Conflict if `job`, whose id a booking repeats, no longer holds anything."""
    if job.state == "released":
        raise Conflict(f'the id "{job.id}" belongs to a job that has been released. Use a new id.')


def _submit_batch(
    transactions: TransactionManager,
    orders: Sequence[Order],
    to_validate: Sequence[Order],
    now: float | None,
) -> list[OrderResult]:
    """Return the results of the first of `orders` and of as many more as fit its transaction."""
    ids = [order.id for order in to_validate or orders if order.id]
    allocate = partial(_allocate_batch, transactions, orders, to_validate)
    is_dry_run = all(order.dry_run for order in orders)
    # A lone dry run without a snapshot is quicker under the lock, where it reads only one page.
    if not (is_dry_run and (orders[1:] or transactions.snapshots.has_idle_snapshot)) and (
        results := transactions.run_write_transaction(
            partial(allocate, LOCK_STEP_LIMIT), now, ids=ids
        )
    ):
        return results
    if is_dry_run or orders[0].dry_run:

        def simulate_batch(uow: UnitOfWork) -> list[OrderResult]:
            uow.ledger.existing_job_ids = frozenset(ids)
            batch = orders if is_dry_run else orders[:1]
            return _allocate_batch(transactions, batch, to_validate, math.inf, uow)

        return run_on_fork(transactions, simulate_batch, now)
    for _ in range(0 if orders[0].within else MAX_FORK_ATTEMPTS):
        if result := _allocate_optimistically(transactions, orders[0], now):
            return [result]
    return transactions.run_write_transaction(partial(allocate, math.inf), now, ids=ids)


def _allocate_optimistically(
    transactions: TransactionManager, order: Order, now: float | None
) -> OrderResult | None:
    """Match `order` on a fork, then lock, validate and book. Return None after a conflict."""

    def match_order(uow: UnitOfWork) -> tuple[OrderResult, Ledger]:
        budget = StepBudget(STEP_LIMIT)
        return _allocate_order(transactions, uow, order, budget, is_deferred=True), uow.ledger

    def book_job(uow: UnitOfWork) -> OrderResult | None:
        if uow.ledger.existing_job_ids:
            return _allocate_batch(transactions, [order], (), math.inf, uow)[0]
        job = replace(result.unwrap(), id=order.id or uow.generate_job_id())
        validated = revalidate_job(uow, job, fork_ledger)
        if validated and not uow.find_quota_excess(*validated):
            uow.add_job(*validated)
            return OrderResult(validated[0], booked=True)
        return None

    try:
        result, fork_ledger = run_on_fork(transactions, match_order, now)
    except NoCluster:
        raise
    except InputError as error:
        return OrderResult(error)
    if not isinstance(result.result, Job):
        return result
    return transactions.run_write_transaction(book_job, now, ids=[order.id] if order.id else [])


def _allocate_batch(
    transactions: TransactionManager,
    orders: Sequence[Order],
    to_validate: Sequence[Order],
    lock_limit: float,
    uow: UnitOfWork,
) -> list[OrderResult]:
    """Return the results of `orders` up to a batch limit, or to one that exceeds `lock_limit`."""
    existing_ids = uow.ledger.existing_job_ids
    existing_jobs = {job.id: job for job in uow.jobs.get_many(existing_ids)} if existing_ids else {}
    _validate_orders(uow, to_validate, existing_jobs)
    results: list[OrderResult] = []
    step_count, deadline = 0, time.monotonic() + transactions.database.timeout / 10
    for order in orders:
        budget = StepBudget(STEP_LIMIT, lock_limit)
        try:
            if job := order.id and (existing_jobs.get(order.id) or uow.new_jobs.get(order.id)):
                require_same_order(uow, job, order)
                results.append(OrderResult(job))
            else:
                results.append(_allocate_order(transactions, uow, order, budget))
        except LockLimitError:
            break  # the order starts the next transaction, so that earlier ones commit first
        except InputError as error:
            if to_validate:
                raise
            results.append(OrderResult(error))
        step_count += budget.steps
        if step_count > MAX_BATCH_STEPS or time.monotonic() > deadline:
            break
    uow.transaction.should_commit &= not all(order.dry_run for order in orders[: len(results)])
    return results


def _allocate_order(
    transactions: TransactionManager,
    uow: UnitOfWork,
    order: Order,
    budget: StepBudget,
    is_deferred: bool = False,
) -> OrderResult:
    """Match `order`, and add its job to `uow` unless it is refused or a dry run.

    If `is_deferred`, the caller adds the job.
    """
    is_storable = not order.dry_run
    if is_deferred:
        order = replace(order, dry_run=True)
    matcher = create_order_matcher(uow, order, budget)
    start = _get_start(order, uow.now)
    is_earliest = order.reserve and order.start is None
    match = matcher.match_earliest(start) if is_earliest else matcher.match_at(start)
    if match is None:
        reason = matcher.classify_refusal()
        if reason == "quota":
            return OrderResult(NoMatch(reason, matcher.explain_refusal(start, reason)))
        explain = partial(
            _compute_shortfall, transactions, order, uow.ledger.simulated_time, reason
        )
        return OrderResult(NoMatch(reason, explain))
    job, holds = build_job(order, order.id or uow.generate_job_id(), match, is_storable)
    if not order.dry_run:
        uow.add_job(job, holds)
    return OrderResult(job, booked=not order.dry_run)


def _validate_orders(
    uow: UnitOfWork, orders: Sequence[Order], existing_jobs: Mapping[str, Job]
) -> None:
    """Raise the first input error of `orders` that shows before any of them is booked."""
    earlier_ids: set[str | None] = set()
    for order in orders:
        for alternative in order.request.alternatives:
            get_plan(uow, alternative)
        if order.id and order.id in existing_jobs:
            require_same_order(uow, existing_jobs[order.id], order)
        else:
            _get_start(order, uow.now)
            if order.within and order.within not in earlier_ids:
                build_base_view(uow, order.within)
        earlier_ids.update((order.id, order.within))


def _get_start(order: Order, now: float) -> float:
    if order.start is not None and order.start < now:
        raise InputError(f"the start, {order.start:.15g}, has passed: it is now {now:.15g}.")
    return now if order.start is None else order.start


def _build_job_fields(
    match: MatchResult, lease: float | None, is_storable: bool = True
) -> tuple[dict[str, Any], LocatedHolds]:
    slots, ranges, spares, records = build_placement(match.search, with_records=is_storable)
    located_holds = iter_holds(match.search.candidates)
    holds = list(located_holds) if is_storable else []
    starts_now = match.view.starting
    return {
        "state": "allocated" if starts_now else "reserved",
        "start": match.start,
        "end": None if match.end == math.inf else match.end,
        "expires": match.start + lease if starts_now and lease else None,
        "alternative": match.alternative,
        "layout": match.search.candidates.plan.layout,
        "holds": sort_holds([hold for _, hold in holds or located_holds]),
        "slots": slots,
        "ranges": tuple(ranges),
        "spares": tuple(spares),
        "routes": match.search.candidates.plan.routes,
        "matches": records,
    }, holds


def _compute_shortfall(
    transactions: TransactionManager, order: Order, now: float | None, reason: Reason
) -> Shortfall:
    def explain_refusal(uow: UnitOfWork) -> Shortfall:
        start = uow.now if order.start is None else max(order.start, uow.now)
        return create_order_matcher(uow, order, StepBudget()).explain_refusal(start, reason)

    return run_on_fork(transactions, explain_refusal, now)


def require_same_order(uow: UnitOfWork, job: Job, order: Order) -> None:
    """Raise Conflict unless `order` repeats the call that booked the live `job`."""
    is_same_request = job.request == order.request.text or (
        job.request is not None and parse_stored_request(uow, job.request) == order.request
    )
    if not is_same_request or (job.owner, job.parent) != (order.owner, order.within):
        raise Conflict(f'the id "{job.id}" belongs to a job with another request or owner.')
    require_unreleased(job)
    if order.start is not None:
        is_same_start = order.requested_start == job.requested_start or order.start == job.start
    else:
        is_same_start = job.state == "allocated" or (order.reserve and not job.requested_start)
    if not is_same_start or job.lease != (order.lease or order.request.lease):
        raise Conflict(f'the id "{job.id}" belongs to a job with another start or lease.')
