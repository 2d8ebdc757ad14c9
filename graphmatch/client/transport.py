"""Sends requests to the service, and retries them on each replica in turn when that is safe."""

import json
import os
import ssl
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import msgspec
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    wait_exponential,
    wait_random_exponential,
)

from graphmatch.client.responses import parse_problem
from graphmatch.config import get_default_home
from graphmatch.formats.documents import describe_value, normalize_newlines, read_text
from graphmatch.model.errors import InputError, Unavailable

DEFAULT_URL = "http://127.0.0.1:8474"
TIMEOUT = 120.0
LONG_TIMEOUT = 1000.0  # for work on the whole graph
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_NOT_SENT_ERRORS = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_NO_EFFECT_CODES = ("too-many", "stopping")
# From 10-20 ms, doubling up to 0.5-1 s.
_BACKOFF = wait_exponential(0.01, max=0.5) + wait_random_exponential(0.01, max=0.5)


class _TransientError(Exception):
    """A failed attempt. `had_no_effect` is True if the service certainly changed nothing."""

    def __init__(self, message: str, had_no_effect: bool) -> None:
        super().__init__(message)
        self.had_no_effect = had_no_effect


class Transport:
    def __init__(
        self,
        url: str | Sequence[str] | None,
        token: str | None,
        ca_file: Path | str | None,
        retry_timeout: float,
    ) -> None:
        url = url or os.environ.get("GRAPHMATCH_URL") or DEFAULT_URL
        self._urls = [
            _validate_url(address) for address in (url.split(",") if isinstance(url, str) else url)
        ]
        self._replica_index, self._retry_timeout = 0, retry_timeout
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {_resolve_token(token, self._urls)}"},
            verify=_create_ssl_context(ca_file),
            trust_env=False,  # the token must not pass through an environment's proxy
            limits=httpx.Limits(max_connections=None, keepalive_expiry=60),
        )

    def close(self) -> None:
        self._http.close()

    def request_json(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        """Send `body` as JSON with the `options` of `send`, and return the decoded response."""
        content = None if body is None else lambda: encode_body(body)
        response_body = self.send(method, path, content, **options).content
        return msgspec.json.decode(response_body) if response_body else None

    def send(
        self,
        method: str,
        path: str,
        content: Callable[[], bytes | Iterator[bytes]] | None = None,
        *,
        idempotent: bool = True,
        timeout: float = TIMEOUT,
        stream: bool = False,
        **parameters: Any,
    ) -> httpx.Response:
        """Return the successful response to a request, or raise its error.

        `content` builds the body for each attempt, and `parameters` form the query string. A
        request that is not `idempotent` is retried only if it certainly had no effect.
        """
        parameters = {name: value for name, value in parameters.items() if value is not None}
        deadline: float | None = None

        def should_stop(_: RetryCallState) -> bool:
            # The timeout starts at the first failure, since an attempt may wait for resources.
            nonlocal deadline
            deadline = deadline or time.monotonic() + self._retry_timeout
            return time.monotonic() >= deadline

        def attempt_request() -> httpx.Response:
            index = self._replica_index
            request = self._http.build_request(
                method,
                f"{self._urls[index]}{path}",
                params=parameters,
                content=content() if content else None,
                timeout=httpx.Timeout(timeout, connect=5),
            )
            try:
                return self._send_once(request, self._urls[index], stream)
            except _TransientError as error:
                self._replica_index = (index + 1) % len(self._urls)
                if idempotent or error.had_no_effect:
                    raise
                message = f"{error} The change may have been made: check before repeating it."
                raise Unavailable(message) from None

        is_transient = retry_if_exception_type(_TransientError)
        retrying = Retrying(retry=is_transient, stop=should_stop, wait=_BACKOFF, reraise=True)
        try:
            return retrying(attempt_request)
        except _TransientError as error:
            raise Unavailable(str(error)) from None

    def _send_once(self, request: httpx.Request, url: str, stream: bool) -> httpx.Response:
        try:
            response = self._http.send(request, stream=stream)
            if response.is_success:
                return response
            problem = _read_problem(response)
        except httpx.TransportError as error:
            message = f"Cannot reach the service at {url}: {error or type(error).__name__}."
            if "CERTIFICATE_VERIFY_FAILED" in message:
                raise Unavailable(message) from error
            raise _TransientError(message, isinstance(error, _NOT_SENT_ERRORS)) from error
        if problem["status"] in (429, 503):
            raise _TransientError(problem["detail"], problem["code"] in _NO_EFFECT_CODES)
        raise parse_problem(problem)


def encode_body(body: object) -> bytes:
    try:  # msgspec would encode NaN as null instead of rejecting it
        return json.dumps(body, default=_to_json_value, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"this is not plain data: {error}.") from None


def quote_path_segment(name: object) -> str:
    """Percent-encode `name` as one path segment, including dots, since it may be `..`."""
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise InputError(f"a name must be printable text, and not empty: got {name!r:.60}.")
    return quote(name, safe="").replace(".", "%2E")


def _to_json_value(value: object) -> object:
    if isinstance(value, datetime):
        return value.timestamp()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds {describe_value(value)}")


def _read_problem(response: httpx.Response) -> dict[str, Any]:
    """Return the problem document of `response`, or synthesize one for a proxy's error."""
    content, status = response.read(), response.status_code
    if response.headers.get("content-type") == "application/problem+json":
        return dict(msgspec.json.decode(content))
    detail = f"{response.url.host} returned status {status} without a graphmatch problem document."
    return {"code": "", "status": 503 if status in (502, 503, 504) else 500, "detail": detail}


def _validate_url(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise InputError(f"the service's address should look like {DEFAULT_URL}.")
    return str(url).rstrip("/")


def _resolve_token(explicit_token: str | None, urls: list[str]) -> str:
    """Return `explicit_token`, `GRAPHMATCH_TOKEN`, or for loopback `urls` the home's token."""
    token = explicit_token or os.environ.get("GRAPHMATCH_TOKEN")
    if not token:
        file = get_default_home().expanduser() / "token"
        if not (file.is_file() and all(httpx.URL(url).host in _LOOPBACK_HOSTS for url in urls)):
            raise InputError("the service needs a token. Pass one, or set GRAPHMATCH_TOKEN.")
        token = read_text(file)
    token = normalize_newlines(token).strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("a token is one word of printable ASCII.")
    return token


def _create_ssl_context(ca_file: Path | str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"cannot use the certificate {ca_file}: {error.strerror}.") from error
