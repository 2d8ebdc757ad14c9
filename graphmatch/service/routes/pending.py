"""Routes for the jobs that wait in Slurm's queue."""

from typing import Annotated

from fastapi import Query, Response

from graphmatch.service import documents
from graphmatch.service.auth import Reader, ServiceDependency, create_router
from graphmatch.service.bodies import JobId
from graphmatch.service.problems import ServiceError
from graphmatch.service.visibility import may_read_request, redact_pending_job

router = create_router(prefix="/v1", tags=["looking"])


@router.get("/pending", name="pending_jobs", response_model=documents.PendingJobs)
async def list_pending_jobs(
    caller: Reader,
    service: ServiceDependency,
    job: Annotated[str | None, Query(description="An id, also as squeue prints it.")] = None,
    owner: str | None = None,
) -> Response:
    """The jobs that were pending at the last sync, with Slurm's reasons, oldest first."""

    def build_list() -> object:
        jobs = service.cluster.pending_jobs(job, owner=owner)
        return {"jobs": [redact_pending_job(pending, caller).to_dict() for pending in jobs]}

    return await service.run_and_respond(build_list)


@router.get(
    "/pending/{id:name}", name="explain_pending", response_model=documents.PendingExplanation
)
async def explain_pending_job(id: JobId, caller: Reader, service: ServiceDependency) -> Response:
    """Why a job is pending. It shows the request, so it is for the job's owner and admins."""

    def explain_job() -> object:
        result = service.cluster.explain_pending(id)
        if not may_read_request(caller, result.pending):
            raise ServiceError("forbidden", f'Job "{id}" is not one of {caller.name}\'s.')
        return result.to_dict()

    return await service.run_and_respond(explain_job)
