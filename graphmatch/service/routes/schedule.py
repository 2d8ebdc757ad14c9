"""The route that runs one scheduling pass."""

from fastapi import Response

from graphmatch.formats.json_codec import encode_json
from graphmatch.model.decisions import Decision, require_distinct_ids
from graphmatch.model.errors import InputError, NoCluster
from graphmatch.model.request import Request
from graphmatch.operations.orders import Order
from graphmatch.service import bodies, documents
from graphmatch.service.auth import ServiceDependency, Submitter, create_router
from graphmatch.service.dispatcher import get_authorization_error, require_ownership, resolve_owner
from graphmatch.service.problems import ServiceError
from graphmatch.service.state import Service
from graphmatch.service.tokens import Caller

router = create_router(prefix="/v1/jobs", tags=["jobs"])


@router.post("/schedule", name="schedule", response_model=documents.Decisions)
async def schedule_jobs(
    body: bodies.Pass, caller: Submitter, service: ServiceDependency
) -> Response:
    """Release jobs, then start those of `pending` that may start. Safe to repeat."""
    limits = service.limits
    if len(body.pending) > limits.queue or len(body.release) > limits.batch:
        raise ServiceError(
            "too-large",
            f"A pass takes at most {limits.queue:,} pending jobs and {limits.batch:,} releases.",
        )
    content = await service.run_blocking(_run_pass, service, caller, body)
    return Response(content, media_type="application/json")


def _run_pass(service: Service, caller: Caller, body: bodies.Pass) -> bytes:
    require_distinct_ids(job.id for job in body.pending)
    if body.release:
        require_ownership(service.cluster, caller, *body.release)
    entries = _create_orders(service, caller, body.pending)
    orders = [entry for entry in entries if isinstance(entry, Order)]
    results = iter(service.cluster.schedule(orders, backfill=body.backfill, release=body.release))
    decisions = [next(results) if isinstance(entry, Order) else entry for entry in entries]
    service.metrics.record_batch("schedule", len(decisions))
    return encode_json({"decisions": [decision.to_dict() for decision in decisions]})


def _create_orders(
    service: Service, caller: Caller, pending: list[bodies.QueuedRequest]
) -> list[Order | Decision]:
    """Return the order of each of `pending`, or its decision if it is malformed."""
    cluster = service.cluster
    parent_ids = {job.within for job in pending if job.within and caller.required_owner}
    parents = {job.id: job for job in cluster.jobs(ids=parent_ids)} if parent_ids else {}
    call_cache: dict[str | bytes, Request] = {}
    entries: list[Order | Decision] = []
    for job in pending:
        owner = resolve_owner(caller, job.owner)
        try:
            if job.within in parent_ids and (
                error := get_authorization_error(caller, job.within, parents.get(job.within))
            ):
                raise error
            request = service.request_cache.parse_request(job.request, call_cache)
            order = cluster.order(
                request,
                job_id=job.id,
                owner=owner,
                policy=job.policy,
                within=job.within,
                lease=job.lease,
            )
        except NoCluster:
            raise
        except InputError as input_error:
            entries.append(Decision(job.id, reason="invalid", message=str(input_error)))
        else:
            entries.append(order)
    return entries
