"""Admin routes that operate on the whole cluster."""

import tempfile
from collections.abc import AsyncIterator
from typing import Annotated, Any, BinaryIO, cast

from fastapi import Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from graphmatch.readers.dispatch import decode_cluster
from graphmatch.service import bodies, reports
from graphmatch.service.auth import Admin, ServiceDependency, create_router

router = create_router(prefix="/v1", tags=["upkeep"])

_BACKUP_MEDIA_TYPE = "application/jsonl"
_EXAMPLE_CLUSTER = "resources:\n  - {type: node, count: 8, contains: [{type: core, count: 16}]}\n"


def _describe_file_body(media_type: str, **extra_fields: str) -> dict[str, Any]:
    content = {media_type: {"schema": {"type": "string"}, **extra_fields}}
    return {"requestBody": {"required": True, "content": content}}


async def _open_spool_file() -> AsyncIterator[BinaryIO]:
    """Yield a temporary file for a backup, so that a slow client keeps no transaction open."""
    with tempfile.TemporaryFile() as file:
        yield cast(BinaryIO, file)


Spool = Annotated[BinaryIO, Depends(_open_spool_file)]


@router.put(
    "/cluster",
    name="load",
    response_model=reports.LoadReport,
    openapi_extra=_describe_file_body("text/plain", example=_EXAMPLE_CLUSTER),
)
async def load_cluster(
    _: Admin,
    service: ServiceDependency,
    request: Request,
    hosts: Annotated[str | None, Query(description="A hostlist, for an hwloc file.")] = None,
    overlay: Annotated[str | None, Query(description="Add the file as this overlay.")] = None,
    dry_run: bool = False,
) -> Response:
    """Load a cluster, or the difference from the one that is there. The body is the file."""
    text = await service.run_blocking(decode_cluster, await request.body(), "cluster")
    return await service.run_and_respond(
        service.cluster.load, "cluster", text=text, hosts=hosts, overlay=overlay, dry_run=dry_run
    )


@router.delete("/cluster", name="reset", status_code=204)
async def reset_cluster(_: Admin, service: ServiceDependency) -> None:
    """Remove the cluster, its jobs, its events and its subscribers."""
    await service.run_blocking(service.cluster.reset)


@router.post("/status", response_model=reports.StatusChange)
async def set_status(body: bodies.Status, _: Admin, service: ServiceDependency) -> Response:
    """Set resources up, down or drained."""
    return await service.run_and_respond(service.cluster.set_status, body.resources, body.status)


@router.post("/maintenance", name="maintain", response_model=reports.Maintenance)
async def schedule_maintenance(
    body: bodies.Window, _: Admin, service: ServiceDependency
) -> Response:
    """Exclude new jobs from `resources` for a time window. Release it to end it early."""
    options = dict(body)
    return await service.run_and_respond(
        service.cluster.maintain, job_id=options.pop("id"), **options
    )


@router.post("/sync", name="sync", response_model=reports.SyncReport)
async def sync_cluster(body: bodies.Snapshot, _: Admin, service: ServiceDependency) -> Response:
    """Update the graph from the output of Slurm's scontrol, squeue and sacct."""
    files = [(file.text, file.name) for file in body.files]
    return await service.run_and_respond(
        service.cluster.sync,
        files,
        timezone=body.timezone,
        partial=body.partial,
        dry_run=body.dry_run,
    )


@router.post("/check", name="check", response_model=reports.Audit)
async def audit_cluster(_: Admin, service: ServiceDependency) -> Response:
    """Audit the stored graph. Bookings wait meanwhile."""
    return await service.run_and_respond(lambda: {"violations": service.cluster.check()})


@router.post("/prune", name="prune", response_model=reports.Pruned)
async def prune_history(body: bodies.Pruning, _: Admin, service: ServiceDependency) -> Response:
    """Delete the history that is older than `older_than`, but no live job."""
    return await service.run_and_respond(service.cluster.prune, body.older_than)


@router.get(
    "/backup",
    response_class=StreamingResponse,
    responses={200: {"content": {_BACKUP_MEDIA_TYPE: {"schema": {"type": "string"}}}}},
)
async def export_backup(_: Admin, service: ServiceDependency, file: Spool) -> Response:
    """The whole state, jobs and history included. The header Graphmatch-Backup counts it."""
    report = await service.run_and_respond(service.cluster.export_backup, file)
    headers = {"Content-Length": str(file.tell()), "Graphmatch-Backup": bytes(report.body).decode()}
    file.seek(0)
    return StreamingResponse(iter(lambda: file.read(2**20), b""), 200, headers, _BACKUP_MEDIA_TYPE)


@router.put(
    "/backup",
    response_model=reports.BackupReport,
    openapi_extra=_describe_file_body("application/octet-stream"),
)
async def import_backup(
    _: Admin, service: ServiceDependency, request: Request, file: Spool, replace: bool = False
) -> Response:
    """Restore a backup. An existing cluster is overwritten only with `replace`."""
    async for chunk in request.stream():
        await service.run_blocking(file.write, chunk)
    file.seek(0)
    return await service.run_and_respond(service.cluster.import_backup, file, replace=replace)
