"""Read-only routes for jobs and the graph."""

from typing import Annotated

from fastapi import Path, Query, Response

from graphmatch.model.errors import InputError, format_suggestion
from graphmatch.model.jobs import State
from graphmatch.operations.query.cookbook import find_named_query, load_named_queries
from graphmatch.service import bodies, documents, reports
from graphmatch.service.auth import Reader, ServiceDependency, create_router
from graphmatch.service.bodies import JobId
from graphmatch.service.limits import MAX_PAGE_SIZE
from graphmatch.service.problems import ServiceError, make_json_response
from graphmatch.service.tokens import Caller
from graphmatch.service.visibility import redact_job
from graphmatch.store.queries import MAX_ROWS, TIMEOUT
from graphmatch.writers.formats import FORMATS, JSON_FORMATS, write_cluster

router = create_router(prefix="/v1", tags=["looking"])


@router.get("/jobs", name="jobs", response_model=documents.Jobs)
async def list_jobs(
    caller: Reader,
    service: ServiceDependency,
    state: Annotated[list[State] | None, Query()] = None,
    owner: str | None = None,
    after: Annotated[str | None, Query(description="The `next` of the last page.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 500,
) -> Response:
    """A page of jobs, in the order of their arrival."""

    def build_page() -> object:
        jobs = service.cluster.jobs(state, owner=owner, after=after, limit=limit + 1)
        visible_jobs = [redact_job(job, caller) for job in jobs[:limit]]
        return {"jobs": visible_jobs, "next": jobs[limit - 1].id if jobs[limit:] else None}

    return await service.run_and_respond(build_page)


@router.get("/jobs/{id:name}", name="job", response_model=documents.Job)
async def get_job(id: JobId, caller: Reader, service: ServiceDependency) -> Response:
    """One job, live or released. Only its owner and admins see text from its request."""
    return await service.run_and_respond(lambda: redact_job(service.cluster.job(id), caller))


@router.get("/jobs/{id:name}/tasks", name="tasks", response_model=documents.Tasks)
async def list_tasks(id: JobId, _: Reader, service: ServiceDependency) -> Response:
    """Each task's own nodes, cores and GPUs, by rank."""
    return await service.run_and_respond(lambda: {"tasks": service.cluster.tasks(id)})


@router.get(
    "/jobs/{id:name}/formats/{format}",
    name="write",
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
async def write_job(
    id: JobId,
    format: Annotated[str, Path(json_schema_extra={"enum": [*FORMATS]})],
    caller: Reader,
    service: ServiceDependency,
) -> Response:
    """The job as Flux's R, JGF or task map, which are JSON, or as a launcher's file."""
    if format not in FORMATS:
        advice = format_suggestion(format, FORMATS) or f" There are: {', '.join(FORMATS)}."
        raise InputError(f"unknown format {format!r:.40}.{advice}")

    def render_job() -> str:
        cluster = service.cluster
        job = cluster.job(id)
        visible_job = redact_job(job, caller)
        return FORMATS[format](visible_job, cluster.inventory(job), cluster.tasks(job))

    media_type = "application/json" if format in JSON_FORMATS else "text/plain"
    return Response(await service.run_blocking(render_job), media_type=media_type)


@router.get("/cluster", name="inventory", response_model=reports.Graph)
async def get_inventory(
    _: Reader,
    service: ServiceDependency,
    job: Annotated[str | None, Query(description="Only the part that this job is on.")] = None,
) -> Response:
    """The cluster as JGF, which loads back without loss."""
    text = await service.run_blocking(lambda: write_cluster(service.cluster.inventory(job)))
    return Response(text, media_type="application/json")


@router.post("/explain", name="explain", response_model=documents.Explanation)
async def explain_request(body: bodies.Question, _: Reader, service: ServiceDependency) -> Response:
    """The request's tree, its Cypher, and its placement or shortfall. It books nothing."""
    return await service.run_and_respond(service.cluster.explain, **dict(body))


@router.post("/find", name="find", response_model=documents.Rows)
async def find_pattern(body: bodies.Search, caller: Reader, service: ServiceDependency) -> Response:
    """One row for each match of a link pattern."""
    _check_query_limits(caller, body.limit)
    return await service.run_and_respond(service.cluster.find, **dict(body))


@router.post("/query", name="query", response_model=documents.Rows)
async def run_query(body: bodies.Query, caller: Reader, service: ServiceDependency) -> Response:
    """Run a named query or, with the admin role, Cypher that only reads the graph."""
    if not caller.has_role("admin") and find_named_query(body.query) is None:
        raise ServiceError("forbidden", "Cypher needs the admin role; named queries do not.")
    _check_query_limits(caller, body.max_rows, body.timeout)
    return await service.run_and_respond(service.cluster.query, **dict(body))


@router.get("/queries", name="queries", response_model=documents.Queries)
async def list_queries(_: Reader) -> Response:
    """The named queries, with their parameters."""
    return make_json_response(
        {"queries": [named_query.to_dict() for named_query in load_named_queries().values()]}
    )


def _check_query_limits(caller: Caller, max_rows: int | None, timeout: float | None = None) -> None:
    if not caller.has_role("admin") and ((max_rows or 0) > MAX_ROWS or (timeout or 0) > TIMEOUT):
        default_limits = f"{MAX_ROWS:,} rows or {TIMEOUT:g} seconds"
        raise ServiceError("forbidden", f"A limit above {default_limits} needs the admin role.")
