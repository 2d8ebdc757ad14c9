"""Assembles the ASGI application from the routers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI

from graphmatch.api import Cluster
from graphmatch.service import workbench
from graphmatch.service.limits import Limits
from graphmatch.service.middleware import RequestMiddleware
from graphmatch.service.openapi import build_openapi_document
from graphmatch.service.problems import register_error_handlers
from graphmatch.service.routes import (
    admin,
    allocate,
    events,
    health,
    modify,
    pending,
    query,
    quotas,
    schedule,
)
from graphmatch.service.state import Service
from graphmatch.service.tokens import Tokens


def create_app(cluster: Cluster, tokens: Tokens, limits: Limits | None = None) -> FastAPI:
    """Create the ASGI application. Its shutdown does not close `cluster`."""
    service = Service(cluster, tokens, limits or Limits())

    @asynccontextmanager
    async def manage_lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    app = FastAPI(
        title="graphmatch",
        summary="Matches requests to the resources of a cluster, and records who holds what.",
        version=version("graphmatch"),
        docs_url=None,  # FastAPI's pages load their scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=manage_lifespan,
    )
    app.state.service = service
    app.add_middleware(RequestMiddleware, service=service)
    register_error_handlers(app)
    for module in (
        allocate,
        schedule,
        modify,
        query,
        pending,
        events,
        quotas,
        admin,
        health,
        workbench,
    ):
        app.include_router(module.router)
    app.openapi = cache(partial(build_openapi_document, app))  # type: ignore[method-assign]
    return app
