"""The transaction of `schedule`: it releases jobs, runs one pass and stores the started jobs."""

import time
from collections.abc import Iterable, Sequence
from functools import partial

from graphmatch.model.decisions import (
    Backfill,
    Decision,
    get_reservation_limit,
    require_distinct_ids,
)
from graphmatch.model.errors import Conflict, InputError, UnknownJob
from graphmatch.model.jobs import Job
from graphmatch.operations.allocate import (
    MAX_BATCH_ORDERS,
    build_job,
    require_same_order,
)
from graphmatch.operations.arguments import get_job_id
from graphmatch.operations.job_ids import register_job_id
from graphmatch.operations.orders import Order
from graphmatch.operations.scheduling.pending_orders import PendingOrder
from graphmatch.operations.scheduling.scheduler import PassLimits, PassResult, Scheduler
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import UnitOfWork

# The ids of this many orders are looked up with the lock. Later ones only if their jobs start.
_EAGER_ID_COUNT = 256
_MAX_STARTED_HOLDS = 100_000  # bounds the time and the memory of the write


def schedule_orders(
    transactions: TransactionManager,
    pending: Iterable[Order],
    backfill: Backfill,
    release: Iterable[Job | str],
    now: float | None,
) -> list[Decision]:
    """Release the jobs of `release`, then return a decision for each of `pending`."""
    get_reservation_limit(backfill)
    if isinstance(release, str | Job):
        raise InputError("release takes a list of job ids.")
    orders, release_ids = list(pending), list(map(get_job_id, release))
    order_ids = _validate_orders(orders)
    time_limit = transactions.database.timeout / 10
    return transactions.run_write_transaction(
        partial(_run_stored_pass, orders, backfill, release_ids, time_limit),
        now,
        ids=[*order_ids[:_EAGER_ID_COUNT], *release_ids],
    )


def _validate_orders(orders: Sequence[Order]) -> list[str]:
    """Return the ids of `orders`, or raise InputError if one of them cannot be in a queue."""
    for index, order in enumerate(orders):
        if not isinstance(order, Order):
            raise InputError(f"pending[{index}] is not an order. Create it with `order(request)`.")
        if order.dry_run or order.reserve:
            raise InputError(f"pending[{index}] cannot have the options dry_run, reserve or start.")
    require_distinct_ids(order.id for order in orders)
    return [order.id for order in orders if order.id]


def _run_stored_pass(
    orders: Sequence[Order],
    backfill: Backfill,
    release_ids: Sequence[str],
    time_limit: float,
    uow: UnitOfWork,
) -> list[Decision]:
    if unknown_ids := set(release_ids).difference(uow.ledger.existing_job_ids):
        raise UnknownJob(f'there is no job "{min(unknown_ids)}".')
    if release_ids:
        uow.release_jobs(release_ids)
    if not orders:
        return []
    scheduler = Scheduler(uow, backfill)
    order_ids = [order.id for order in orders if order.id]
    if len(order_ids) < len(orders):
        for job_id in order_ids:  # a generated id must not be that of a later order
            register_job_id(uow.ledger, job_id)
    known_ids = uow.working_set.holds_by_job.keys() | uow.ledger.existing_job_ids
    stored_ids = known_ids.intersection(order_ids)
    queue = _prepare_queue(scheduler, [order for order in orders if order.id not in stored_ids])
    limits = PassLimits(time.monotonic() + time_limit, MAX_BATCH_ORDERS, _MAX_STARTED_HOLDS)
    result = scheduler.run_pass(queue, uow.now, limits=limits)
    if _has_stored_id(uow, queue, result, order_ids[:_EAGER_ID_COUNT]):
        scheduler.release(start.job_id for start in result.started)
        stored_ids = uow.jobs.select_existing(order_ids)
        queue = [pending for pending in queue if pending.order.id not in stored_ids]
        result = scheduler.run_pass(queue, uow.now, limits=limits)
    decisions = iter(_store_result(uow, queue, result))
    stored_jobs = {job.id: job for job in uow.jobs.get_many(stored_ids)} if stored_ids else {}
    return [
        _decide_repeated_order(uow, order, stored_jobs[order.id])
        if order.id in stored_jobs
        else next(decisions)
        for order in orders
    ]


def _prepare_queue(scheduler: Scheduler, orders: Sequence[Order]) -> list[PendingOrder]:
    """Prepare the largest orders first: smaller ones then need no search of the idle cluster."""
    requests = (order.request.alternatives[0].resources for order in orders)
    sizes = [resources[0].count.min if resources else 0 for resources in requests]
    by_size = sorted(range(len(orders)), key=sizes.__getitem__, reverse=True)
    prepared = {index: scheduler.prepare(orders[index]) for index in by_size}
    return [prepared[index] for index in range(len(orders))]


def _has_stored_id(
    uow: UnitOfWork, queue: Sequence[PendingOrder], result: PassResult, checked_ids: Sequence[str]
) -> bool:
    """Return whether an order that affected the pass has the id of a released job."""
    indexes = [*(start.queue_index for start in result.started), *result.estimates]
    job_ids = {job_id for index in indexes if (job_id := queue[index].order.id)}
    unchecked_ids = list(job_ids.difference(checked_ids))
    return bool(unchecked_ids and uow.jobs.select_existing(unchecked_ids))


def _store_result(
    uow: UnitOfWork, queue: Sequence[PendingOrder], result: PassResult
) -> list[Decision]:
    """Add the started jobs to `uow`, and return the decision for each of `queue`."""
    decisions = [Decision(pending.order.id, None, "busy") for pending in queue]
    for index, estimate in result.estimates.items():
        decisions[index] = decisions[index]._replace(estimated_start=estimate)
    for index, (reason, message) in result.refusals.items():
        decisions[index] = Decision(queue[index].order.id, None, reason, None, message)
    while result.started:  # frees each search as its job is built, which spares garbage collections
        index, pending, job_id, match, _ = result.started.pop(0)
        job, holds = build_job(pending.order, job_id, match)
        uow.add_job(job, holds)
        decisions[index] = Decision(job_id, job)
    return decisions


def _decide_repeated_order(uow: UnitOfWork, order: Order, job: Job) -> Decision:
    try:
        require_same_order(uow, job, order)
    except Conflict as error:
        return Decision(job.id, reason="invalid", message=str(error))
    return Decision(job.id, job)
