"""Routes that serve the data of the map, the timeline and the playground."""

from typing import Any

import tzlocal
from fastapi import Response
from pydantic import BaseModel

from graphmatch.formats.hostlists import compress_hostlist
from graphmatch.formats.json_codec import encode_json
from graphmatch.formats.rows import Rows
from graphmatch.model.errors import InputError
from graphmatch.model.sorting import get_shortlex_sort_key
from graphmatch.service.auth import Reader, ServiceDependency, create_router
from graphmatch.service.problems import make_json_response
from graphmatch.service.visibility import redact_job
from graphmatch.service.workbench.drawing import describe_match
from graphmatch.service.workbench.holds import fold_holds

router = create_router(prefix="/v1/workbench", include_in_schema=False)


class PlaygroundRequest(BaseModel):
    request: str
    policy: str | None = None
    reserve: bool = False


class ResultTable(BaseModel):
    columns: list[str]
    rows: list[dict[str, Any]]


@router.get("/revision")
async def get_revision(caller: Reader, service: ServiceDependency) -> Response:
    """Return what the page polls: a value that differs after every change of the database."""
    revision = await service.run_blocking(service.cluster.revision)
    time_zone = tzlocal.get_localzone_name() or "UTC"
    return make_json_response({"revision": revision, "zone": time_zone, "caller": caller})


@router.get("/job")
async def get_job(caller: Reader, service: ServiceDependency, id: str) -> Response:
    def describe_job() -> object:
        job = redact_job(service.cluster.job(id), caller)
        return {"job": job, "holds": fold_holds(service.cluster, job)}

    return await service.run_and_respond(describe_job)


@router.post("/csv")
async def convert_to_csv(_: Reader, service: ServiceDependency, table: ResultTable) -> Response:
    return await service.run_and_respond(lambda: {"text": Rows(table.rows, table.columns).to_csv()})


@router.get("/map")
async def get_map(_: Reader, service: ServiceDependency) -> Response:
    # The survey has no records, and searching its many lists for them would triple the time.
    text = await service.run_blocking(lambda: encode_json(service.cluster.survey()))
    return Response(text, media_type="application/json")


@router.get("/timeline")
async def get_timeline(_: Reader, service: ServiceDependency) -> Response:
    return await service.run_and_respond(service.cluster.timeline)


@router.get("/resource")
async def get_resource(_: Reader, service: ServiceDependency, path: str) -> Response:
    neighborhood = (await service.run_blocking(service.cluster.surroundings, [path])).get(path)
    if neighborhood is None:
        raise InputError("the cluster no longer has this resource.")
    names = {
        key: compress_hostlist(
            sorted({neighbor.rpartition("/")[2] for neighbor in paths}, key=get_shortlex_sort_key)
        )
        for key, paths in neighborhood.items()
        if key != "properties"
    }
    return make_json_response(neighborhood | {"names": names})


@router.post("/playground")
async def explain_playground_request(
    _: Reader, service: ServiceDependency, body: PlaygroundRequest
) -> Response:
    def run_explain() -> Response:
        cluster = service.cluster
        explanation = cluster.explain(body.request, policy=body.policy, reserve=body.reserve)
        return make_json_response(explanation.to_dict() | describe_match(cluster, explanation.job))

    return await service.run_blocking(run_explain)
