"""The middleware that limits, counts and logs every HTTP request."""

import logging
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphmatch.service.problems import build_problem, make_problem_response
from graphmatch.service.state import Service

_PROBE_PATHS = ("/healthz", "/readyz", "/metrics")
_NAMED_PATH_PREFIXES = (b"/v1/jobs/", b"/v1/pending/", b"/v1/subscribers/", b"/v1/quotas/")
_SECURITY_HEADERS = [(b"x-content-type-options", b"nosniff")]

log = logging.getLogger("graphmatch.service")


class RequestMiddleware:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start_time, status = time.perf_counter(), 0
        if scope["raw_path"].startswith(
            _NAMED_PATH_PREFIXES
        ):  # their `{id:name}` is decoded after routing
            scope["path"] = scope["raw_path"].decode(errors="replace")

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        try:
            if scope["path"] in _PROBE_PATHS:
                await self._app(scope, receive, send_with_headers)
            else:
                with self._service.request_limiter:
                    await self._app(scope, receive, send_with_headers)
        except Exception as error:
            document = build_problem(error)
            if not status:
                await make_problem_response(document)(scope, receive, send_with_headers)
        finally:
            self._record_request(scope, status, time.perf_counter() - start_time)

    def _record_request(self, scope: Scope, status: int, seconds: float) -> None:
        # Record the route's template, since the path may contain secrets or arbitrary text.
        route, method = getattr(scope.get("route"), "path_format", ""), scope["method"]
        self._service.metrics.record_request(method if route else "", route, status, seconds)
        if method != "GET" and status < 300:
            self._service.event_poller.notify_change()
        level = logging.DEBUG if route in _PROBE_PATHS and status == 200 else logging.INFO
        if log.isEnabledFor(level):
            fields = {
                "method": method,
                "route": route,
                "status": status,
                "ms": round(seconds * 1000, 2),
                "caller": scope["caller"].name if "caller" in scope else None,
                "client": scope["client"] and scope["client"][0],
            }
            log.log(level, "Answered.", extra={"fields": fields})
