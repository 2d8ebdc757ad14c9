"""Routes that modify a job. Each modification is atomic."""

from collections.abc import Callable
from typing import Any

from fastapi import Response

from graphmatch.api import Cluster
from graphmatch.model.errors import Conflict, InputError
from graphmatch.model.jobs import Job
from graphmatch.service import bodies, documents
from graphmatch.service.auth import Admin, ServiceDependency, Submitter, create_router
from graphmatch.service.bodies import JobId
from graphmatch.service.dispatcher import require_ownership
from graphmatch.service.problems import ServiceError
from graphmatch.service.state import Service
from graphmatch.service.tokens import Caller
from graphmatch.service.visibility import has_redacted_descendant

router = create_router(prefix="/v1/jobs", tags=["jobs"])

# These may plan a nested job's request again, and an error from the planner quotes that request.
_CHANGES_AFFECTING_NESTED_JOBS = (Cluster.extend, Cluster.set_end, Cluster.shrink, Cluster.replace)


@router.put("/{id:name}", name="adopt", response_model=documents.Job)
async def adopt_job(
    id: JobId, body: bodies.Adoption, _: Admin, service: ServiceDependency
) -> Response:
    """Record a job that was placed elsewhere. It ignores status, but not other jobs."""
    return await service.run_and_respond(
        service.cluster.adopt, id, body.holds, body.start, body.end, owner=body.owner
    )


@router.post("/{id:name}/start", name="start", response_model=documents.Job)
async def start_job(id: JobId, caller: Submitter, service: ServiceDependency) -> Response:
    """Convert a reservation to an allocation. Idempotent."""
    return await _modify_job(service, caller, Cluster.start, id)


@router.post("/{id:name}/renew", name="renew", response_model=documents.Job)
async def renew_job(id: JobId, caller: Submitter, service: ServiceDependency) -> Response:
    """Restart the job's lease."""
    return await _modify_job(service, caller, Cluster.renew, id)


@router.post("/{id:name}/extend", name="extend", response_model=documents.Job)
async def extend_job(
    id: JobId, body: bodies.Extension, caller: Submitter, service: ServiceDependency
) -> Response:
    """Move the job's end by `duration`."""
    return await _modify_job(service, caller, Cluster.extend, id, body.duration)


@router.post("/{id:name}/end", name="set_end", response_model=documents.Job)
async def set_job_end(
    id: JobId, body: bodies.Ending, caller: Submitter, service: ServiceDependency
) -> Response:
    """Set or remove the job's end."""
    if body.force and not caller.has_role("admin"):
        raise ServiceError("forbidden", "Only an admin may force an end over reservations.")
    return await _modify_job(service, caller, Cluster.set_end, id, body.end, force=body.force)


@router.post("/{id:name}/grow", name="grow", response_model=documents.Job)
async def grow_job(
    id: JobId, body: bodies.Growth, caller: Submitter, service: ServiceDependency
) -> Response:
    """Add resources to the job."""
    return await _modify_job(service, caller, Cluster.grow, id, body.request)


@router.post("/{id:name}/shrink", name="shrink", response_model=documents.Job)
async def shrink_job(
    id: JobId, body: bodies.Shrinking, caller: Submitter, service: ServiceDependency
) -> Response:
    """Release some of the job's resources."""
    return await _modify_job(service, caller, Cluster.shrink, id, body.resources, final=body.final)


@router.post("/{id:name}/replace", name="replace", response_model=documents.Job)
async def replace_resource(
    id: JobId, body: bodies.Replacement, caller: Submitter, service: ServiceDependency
) -> Response:
    """Replace `resource` with a spare, or with a free resource that satisfies the request."""
    return await _modify_job(service, caller, Cluster.replace, id, body.resource)


async def _modify_job(
    service: Service,
    caller: Caller,
    change: Callable[..., Job],
    job_id: str,
    *arguments: Any,
    **options: Any,
) -> Response:
    """Apply `change` to a job of `caller`, masking errors that may quote another's request."""

    def apply_change() -> Job:
        require_ownership(service.cluster, caller, job_id)
        try:
            return change(service.cluster, job_id, *arguments, **options)
        except InputError as error:
            if (
                error.code == InputError.code
                and change in _CHANGES_AFFECTING_NESTED_JOBS
                and has_redacted_descendant(service.cluster, caller, job_id)
            ):
                raise Conflict(
                    f"the arguments are invalid, or the request of another owner's job within "
                    f'"{job_id}" is no longer valid on this cluster. An admin token gets the cause.'
                ) from None
            raise

    return await service.run_and_respond(apply_change)
