"""Routes for the health, the metrics and the caller of the service."""

import asyncio

from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from graphmatch.model.errors import Unavailable
from graphmatch.service import documents
from graphmatch.service.auth import Reader, ServiceDependency, create_router
from graphmatch.service.problems import ServiceError, make_json_response

router = create_router(tags=["service"])

_READINESS_TIMEOUT_SECONDS = 3


@router.get("/healthz", name="health", response_model=documents.Health)
async def get_health() -> Response:
    """Succeeds while the process is running."""
    return make_json_response({"status": "ok"})


@router.get("/readyz", name="readiness", response_model=documents.Health)
async def get_readiness(service: ServiceDependency) -> Response:
    """Succeeds if the database responds, whether or not a cluster is loaded."""
    try:
        await asyncio.wait_for(
            service.event_poller.fetch_last_event_id(), _READINESS_TIMEOUT_SECONDS
        )
    except Unavailable, TimeoutError:
        # The cause names the database's address, which unauthenticated callers must not see.
        raise ServiceError("unavailable", "The database does not answer.") from None
    return make_json_response({"status": "ok"})


@router.get("/metrics", name="metrics", response_class=PlainTextResponse)
async def get_metrics(_: Reader, service: ServiceDependency) -> Response:
    """This replica's metrics, for Prometheus."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/v1/caller", name="caller", response_model=documents.Caller)
async def get_caller(caller: Reader) -> Response:
    """The name and the role of the token."""
    return make_json_response(caller)
