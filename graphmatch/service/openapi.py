"""Extends FastAPI's OpenAPI document with each route's role and problem responses."""

from collections import defaultdict
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute, iter_route_contexts

from graphmatch.service.auth import get_role_requirement
from graphmatch.service.problems import MEDIA_TYPE, STATUS_BY_CODE

_PROBLEM_CONTENT = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}


def build_openapi_document(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, summary=app.summary, routes=app.routes
    )
    for route in iter_route_contexts(app.routes):
        if isinstance(route.original_route, APIRoute) and route.include_in_schema:
            requirement = get_role_requirement(route)
            for method in route.methods or ():
                operation = document["paths"][route.path_format][method.lower()]
                operation["responses"] |= (
                    _build_problem_responses()
                    if requirement
                    else {"503": _build_problem_responses()["503"]}
                )
                if requirement:
                    operation["x-role"] = requirement.role
                    description = operation.get("description", "")
                    operation["description"] = f"{description}\n\nRole: {requirement.role}.".strip()
    for unused in ("HTTPValidationError", "ValidationError"):
        document["components"]["schemas"].pop(unused, None)
    return document


def _build_problem_responses() -> dict[str, Any]:
    codes = defaultdict(list)
    for code, status in STATUS_BY_CODE.items():
        if status not in (405, 500):
            codes[str(status)].append(code)
    return {
        status: {"description": ", ".join(names), "content": _PROBLEM_CONTENT}
        for status, names in codes.items()
    }
