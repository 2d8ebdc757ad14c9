"""Route dependencies: authentication, role checks and the service's shared state.

A route declares its role with a parameter annotated `Reader`, `Submitter` or `Admin`. On this
module's routers, the role is checked before the body is read.
"""

from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, Callable, Coroutine
from json import JSONDecodeError
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.openapi.models import HTTPBearer
from fastapi.routing import APIRoute
from fastapi.security.base import SecurityBase
from starlette.convertors import StringConvertor, register_url_convertor
from starlette.requests import ClientDisconnect

from graphmatch.formats.json_codec import MAX_JSON_DEPTH, parse_json
from graphmatch.service.problems import ServiceError
from graphmatch.service.state import Service
from graphmatch.service.tokens import Caller


class RoleRequirement(SecurityBase):
    """A dependency that resolves to the caller, if its token has at least `role`."""

    def __init__(self, role: str) -> None:
        self.role = role
        self.model, self.scheme_name = HTTPBearer(), "token"

    async def __call__(self, request: Request) -> Caller:
        caller: Caller = request.scope.get("caller") or self.authorize_request(request)
        return caller

    def authorize_request(self, request: Request) -> Caller:
        """Return the caller of `request`, or raise `unauthorized` or `forbidden`."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        tokens = get_service(request).tokens
        caller = tokens.authenticate(secret.strip()) if scheme.lower() == "bearer" else None
        if caller is None:
            raise ServiceError(
                "unauthorized", "Send a valid token, as Authorization: Bearer TOKEN."
            )
        request.scope["caller"] = caller
        if not caller.has_role(self.role):
            raise ServiceError(
                "forbidden", f"This needs the {self.role} role; yours is {caller.role}."
            )
        return caller


def get_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _provide_service(request: Request) -> Service:
    return get_service(request)


Reader = Annotated[Caller, Depends(RoleRequirement("read"))]
Submitter = Annotated[Caller, Depends(RoleRequirement("submit"))]
Admin = Annotated[Caller, Depends(RoleRequirement("admin"))]
ServiceDependency = Annotated[Service, Depends(_provide_service)]


def get_role_requirement(route: Any) -> RoleRequirement | None:
    """Return the role dependency of `route`, or None if it needs no token."""
    calls = (dependency.call for dependency in route.dependant.dependencies)
    return next((call for call in calls if isinstance(call, RoleRequirement)), None)


class _NameConvertor(StringConvertor):
    """Decodes `{id:name}` after routing, so that an id may contain a slash, as %2F."""

    def convert(self, value: str) -> str:
        return unquote(value)


register_url_convertor("name", _NameConvertor())


class _SizeLimitedRequest(Request):
    """A request whose body may have at most `max_body_bytes` bytes."""

    max_body_bytes = 0

    async def stream(self) -> AsyncGenerator[bytes]:
        size = 0
        self._check_body_size(int(self.headers.get("content-length", 0)))
        try:
            async for chunk in super().stream():
                self._check_body_size(size := size + len(chunk))
                yield chunk
        except ClientDisconnect:
            raise ServiceError(
                "bad-json", "The client disconnected before the end of the body."
            ) from None

    async def json(self) -> Any:
        return self.scope["json"]

    def _check_body_size(self, size: int) -> None:
        if size > self.max_body_bytes:
            raise ServiceError(
                "too-large", f"The body is too large: the limit is {self.max_body_bytes:,} bytes."
            )


class _AuthorizedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, requirement = super().get_route_handler(), get_role_requirement(self)

        async def authorize_and_handle(request: Request) -> Response:
            # Content-Type is ignored, so that `curl -d` works without a header.
            headers = request.scope["headers"]
            request.scope["headers"] = [
                header for header in headers if header[0] != b"content-type"
            ]
            limited_request, limits = (
                _SizeLimitedRequest(request.scope, request.receive),
                get_service(request).limits,
            )
            if requirement:
                requirement.authorize_request(limited_request)
                limited_request.max_body_bytes = (
                    limits.upload if requirement.role == "admin" else limits.body
                )
            if self.body_field and (body := await limited_request.body()):
                limited_request.scope["json"] = _parse_body(body)
            return await handle(limited_request)

        return authorize_and_handle


def _parse_body(body: bytes) -> Any:
    try:
        # The limit exceeds a job request's, so that the request parser reports that error.
        return parse_json(body.removeprefix(BOM_UTF8), 2 * MAX_JSON_DEPTH)
    except JSONDecodeError as error:
        position = f"line {error.lineno}, column {error.colno}"
        raise ServiceError(
            "bad-json", f"The body is not JSON at {position}: {error.msg}."
        ) from None


def create_router(**options: Any) -> APIRouter:
    return APIRouter(route_class=_AuthorizedRoute, strict_content_type=False, **options)
