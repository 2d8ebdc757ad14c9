"""JSON responses, and errors as RFC 9457 problem documents with a stable code."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from graphmatch.formats.json_codec import encode_json
from graphmatch.model.errors import GraphmatchError, InputError, Position
from graphmatch.model.refusals import NoMatch

MEDIA_TYPE = "application/problem+json"
STATUS_BY_CODE = {
    "bad-json": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not-found": 404,
    "unknown-job": 404,
    "wrong-method": 405,
    "conflict": 409,
    "no-cluster": 409,
    "no-match": 409,
    "events-gone": 410,
    "too-large": 413,
    "bad-input": 422,
    "too-many": 429,
    "internal": 500,
    "stopping": 503,
    "unavailable": 503,
}
_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}
_SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})
_UNION_MEMBER_NAME = re.compile(r"str|float|constrained-\w+|(list|dict|union)\[.*")
_FRAMEWORK_CODES = {400: "bad-json", 404: "not-found", 405: "wrong-method", 413: "too-large"}

log = logging.getLogger("graphmatch.service")


class ServiceError(GraphmatchError):
    """An error that is specific to the service. `code` is a key of `STATUS_BY_CODE`."""

    def __init__(self, code: str, detail: str, **members: Any) -> None:
        super().__init__(detail)
        self.code, self.members = code, members


def make_json_response(document: object, status: int = 200) -> Response:
    """Return `document` as JSON, unvalidated: a route's `response_model` only documents it."""
    return Response(encode_document(document), status, media_type="application/json")


def encode_document(document: object) -> bytes:
    """Encode `document` as JSON, converting records by their `to_dict` or their fields."""
    return encode_json(_to_document(document))


def mask_internal_error(error: Exception) -> GraphmatchError:
    """Log an unexpected `error` and replace it, since its message may quote any caller's data."""
    if isinstance(error, GraphmatchError):
        return error
    log.error("A call failed.", exc_info=error)
    return ServiceError("internal", "The service failed. Its log has the cause.")


def build_problem(error: Exception, why: bool = False) -> dict[str, Any]:
    """Return the problem document of `error`. `why` adds a shortfall, which costs a search."""
    error = mask_internal_error(error)
    members: dict[str, Any]
    if isinstance(error, NoMatch):
        try:
            members = error.to_dict(why)
        except Exception:  # the refusal is still valid, as are the other results of its batch
            log.exception("Computing a shortfall failed.")
            members = error.to_dict(why=False)
        members["detail"] = members.pop("message")
    else:
        members = {"detail": str(error), **getattr(error, "members", {})}
    if isinstance(error, InputError) and error.position:
        members |= {"message": error.message, "position": asdict(error.position)}
    status = STATUS_BY_CODE.get(error.code, 422 if isinstance(error, InputError) else 500)
    return {"title": HTTPStatus(status).phrase, "status": status, "code": error.code, **members}


def make_problem_response(
    document: Mapping[str, Any], headers: Mapping[str, str] | None = None
) -> Response:
    status = document["status"]
    return Response(
        encode_document(document), status, headers or _HEADERS_BY_STATUS.get(status), MEDIA_TYPE
    )


def register_error_handlers(app: FastAPI) -> None:
    async def handle_graphmatch_error(_: Request, error: Any) -> Response:
        return make_problem_response(build_problem(error))

    def handle_refusal(_: Request, error: Any) -> Response:
        # FastAPI runs a synchronous handler in a thread; computing the shortfall blocks.
        return make_problem_response(build_problem(error, why=True))

    async def handle_validation_error(_: Request, error: Any) -> Response:
        return make_problem_response(build_problem(_convert_validation_errors(error.errors())))

    async def handle_http_error(_: Request, error: Any) -> Response:
        service_error = ServiceError(
            _FRAMEWORK_CODES.get(error.status_code, "bad-input"), f"{error.detail}."
        )
        return make_problem_response(build_problem(service_error), error.headers)

    app.add_exception_handler(GraphmatchError, handle_graphmatch_error)
    app.add_exception_handler(NoMatch, handle_refusal)
    app.add_exception_handler(RequestValidationError, handle_validation_error)
    app.add_exception_handler(HTTPException, handle_http_error)


def _convert_validation_errors(errors: Sequence[Mapping[str, Any]]) -> InputError:
    """Merge pydantic's `errors` for the first invalid value: a union has one for each member."""
    locations = [
        [s for s in entry["loc"] if not _UNION_MEMBER_NAME.fullmatch(str(s))]
        for entry in errors[:8]
    ]
    source, *steps = locations[0]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step:.100}" for step in steps)
    first, *others = (
        f["msg"] for f, location in zip(errors, locations, strict=False) if location == locations[0]
    )
    message = ", or ".join([first, *(entry.removeprefix("Input should be ") for entry in others)])
    return InputError(f"{message[:1].lower()}{message[1:]}.", Position(source, key=key.lstrip(".")))


def _to_document(value: Any) -> object:
    """Convert the records in `value` to documents; msgspec would write a named tuple as a list."""
    if type(value) in _SCALAR_TYPES:
        return value
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _to_document(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) in _SCALAR_TYPES else _to_document(item) for item in value]
    return value
