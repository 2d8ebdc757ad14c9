"""Routes that book and release jobs."""

import time
from collections.abc import Sized
from functools import partial
from typing import Any

from fastapi import Request, Response

from graphmatch.api import Cluster
from graphmatch.model.jobs import Job
from graphmatch.model.refusals import NoMatch
from graphmatch.operations.allocate import OrderResult
from graphmatch.operations.arguments import validate_name
from graphmatch.operations.orders import Order
from graphmatch.service import bodies, documents
from graphmatch.service.auth import ServiceDependency, Submitter, create_router, get_service
from graphmatch.service.dispatcher import (
    LazyOrder,
    ReleaseRequest,
    require_ownership,
    resolve_owner,
)
from graphmatch.service.problems import (
    ServiceError,
    build_problem,
    make_json_response,
    make_problem_response,
    mask_internal_error,
)
from graphmatch.service.state import Service
from graphmatch.service.tokens import Caller

router = create_router(prefix="/v1/jobs", tags=["jobs"])

# A larger request is parsed before it is queued, so that it does not delay the batch.
_MAX_INLINE_BODY_BYTES = 8192
_NON_FREEING_EVENT_KINDS = ("allocated", "reserved", "renewed", "extended", "maintenance")
_RETRY_INTERVAL_SECONDS = 5  # a hold for a phase ends without an event


@router.post(
    "",
    name="allocate",
    status_code=201,
    response_model=documents.Job,
    responses={200: {"model": documents.Job, "description": "A dry run, or a repeat"}},
)
async def allocate_job(body: bodies.NewJob, caller: Submitter, request: Request) -> Response:
    """Allocate or reserve a job. Calls that arrive together share a transaction."""
    service = get_service(request)
    lazy_order = LazyOrder(partial(_create_order, service.cluster, caller, body))
    if len(await request.body()) > _MAX_INLINE_BODY_BYTES:
        await service.run_blocking(lazy_order.get_order)
    if body.wait:
        outcome = await _book_when_free(service, lazy_order, body.wait, request)
    else:
        [outcome] = await service.dispatcher.bookings.submit_items([lazy_order])
    if body.why and not isinstance(_get_result(outcome), Job):
        status, document = await service.run_blocking(_report_outcome, service, outcome, why=True)
    else:
        status, document = _report_outcome(service, outcome, why=False)
    return make_json_response(document, status) if status < 400 else make_problem_response(document)


@router.post("/batch", name="allocate_many", response_model=documents.Results)
async def allocate_jobs(
    body: bodies.Batch, caller: Submitter, service: ServiceDependency
) -> Response:
    """Book many jobs in order. Each result is a job or a problem."""
    _check_batch_size(service, body.jobs)
    lazy_orders = [
        LazyOrder(partial(_create_order, service.cluster, caller, job)) for job in body.jobs
    ]
    parsed_orders = await service.run_blocking(
        lambda: [lazy_order.get_order() for lazy_order in lazy_orders]
    )
    outcomes: list[OrderResult | Exception]
    if body.strict:
        orders = [_unwrap_order(order) for order in parsed_orders]
        outcomes = await service.run_blocking(_submit_strict_batch, service.cluster, orders)
    else:
        outcomes = await service.dispatcher.bookings.submit_items(lazy_orders)
    pairs = zip(outcomes, body.jobs, strict=True)
    return await service.run_and_respond(
        lambda: {
            "results": [_report_outcome(service, outcome, job.why)[1] for outcome, job in pairs]
        }
    )


@router.delete("/{id:name}", name="release", response_model=documents.Job)
async def release_job(id: bodies.JobId, caller: Submitter, request: Request) -> Response:
    """Release a job and the jobs nested in it. Idempotent."""
    release_request = ReleaseRequest(validate_name(id, "a job's id"), caller)
    [job] = await get_service(request).dispatcher.releases.submit_items([release_request])
    return (
        make_json_response(job)
        if isinstance(job, Job)
        else make_problem_response(build_problem(job))
    )


@router.post("/release", name="release_many", response_model=documents.Jobs)
async def release_jobs(body: bodies.Ids, caller: Submitter, service: ServiceDependency) -> Response:
    """Release many jobs. If one is unknown or another's, none is released."""
    _check_batch_size(service, body.ids)
    await service.run_blocking(require_ownership, service.cluster, caller, *body.ids)
    return await service.run_and_respond(lambda: {"jobs": service.cluster.release_many(body.ids)})


def _create_order(cluster: Cluster, caller: Caller, job: bodies.BatchJob) -> Order:
    owner = resolve_owner(caller, job.owner)
    if job.within:
        require_ownership(cluster, caller, job.within)
    return cluster.order(
        job.request,
        job_id=job.id,
        owner=owner,
        policy=job.policy,
        dry_run=job.dry_run,
        reserve=job.reserve,
        start=job.start,
        within=job.within,
        lease=job.lease,
    )


def _submit_strict_batch(cluster: Cluster, orders: list[Order]) -> list[OrderResult | Exception]:
    """The first transaction validates all `orders`. After its commit, no error is raised."""
    outcomes: list[OrderResult | Exception] = [*cluster.submit(orders, strict=True, once=True)]
    while remaining := orders[len(outcomes) :]:
        try:
            outcomes += cluster.submit(remaining, once=True)
        except Exception as error:
            outcomes += [mask_internal_error(error)] * len(remaining)
    return outcomes


async def _book_when_free(
    service: Service, lazy_order: LazyOrder, timeout: float, request: Request
) -> OrderResult | Exception:
    """Book `lazy_order`, retrying for `timeout` seconds while resources are busy or down."""
    deadline = time.monotonic() + timeout
    [outcome] = await service.dispatcher.bookings.submit_items([lazy_order])
    if not _is_temporary_refusal(outcome):
        return outcome
    with service.wait_limiter:
        last_event_id = await service.event_poller.fetch_last_event_id()
        next_retry_time = 0.0  # resources may have been freed before `last_event_id`
        while _is_temporary_refusal(outcome) and time.monotonic() < deadline:
            await service.event_poller.wait_for_poll()
            if service.is_stopping:
                raise ServiceError("stopping", "The service is stopping. Nothing was booked.")
            last_event_id, freed = await _poll_for_freed_resources(service, last_event_id)
            if await request.is_disconnected():  # the job would have no client to release it
                break
            if freed or time.monotonic() > next_retry_time:
                [outcome] = await service.dispatcher.bookings.submit_items([lazy_order])
                next_retry_time = time.monotonic() + _RETRY_INTERVAL_SECONDS
    return outcome


async def _poll_for_freed_resources(service: Service, last_event_id: int) -> tuple[int, bool]:
    """Return the newest event id read, and whether the new events may have freed resources."""
    try:
        events = (await service.event_poller.fetch_new_events(last_event_id)).events
    except ServiceError:  # the events were pruned, so assume that resources were freed
        return await service.event_poller.fetch_last_event_id(), True
    return events[-1].id if events else last_event_id, any(
        e.kind not in _NON_FREEING_EVENT_KINDS for e in events
    )


def _is_temporary_refusal(outcome: OrderResult | Exception) -> bool:
    result = _get_result(outcome)
    return isinstance(result, NoMatch) and result.reason in ("busy", "down", "quota")


def _get_result(outcome: OrderResult | Exception) -> Job | Exception:
    return outcome if isinstance(outcome, Exception) else outcome.result


def _report_outcome(
    service: Service, outcome: OrderResult | Exception, why: bool
) -> tuple[int, dict[str, Any]]:
    """Count `outcome` in the metrics, and return its HTTP status and response document."""
    result = _get_result(outcome)
    if isinstance(result, Job):
        booked = isinstance(outcome, OrderResult) and outcome.booked
        service.metrics.record_booking(result.state if booked else "unchanged")
        return 201 if booked else 200, result.to_dict()
    document = build_problem(result, why)
    service.metrics.record_booking(document.get("reason") or document["code"])
    return document["status"], document


def _unwrap_order(order: Order | Exception) -> Order:
    if isinstance(order, Exception):
        raise order
    return order


def _check_batch_size(service: Service, jobs: Sized) -> None:
    if len(jobs) > service.limits.batch:
        raise ServiceError("too-large", f"A batch has at most {service.limits.batch:,} jobs.")
