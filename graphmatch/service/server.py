"""Runs the service under uvicorn until it receives a stop signal."""

import gc
import ipaddress
import logging
import resource
import socket
import ssl
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from types import FrameType

import uvicorn
from fastapi import FastAPI

from graphmatch.api import Cluster, connect
from graphmatch.model.errors import InputError
from graphmatch.service.app import create_app
from graphmatch.service.browser import open_in_browser
from graphmatch.service.connection import HeaderLimitProtocol
from graphmatch.service.limits import Limits
from graphmatch.service.logs import configure_logging
from graphmatch.service.tokens import ADMIN, TokenFile, Tokens, load_main_token

SHUTDOWN_TIMEOUT_SECONDS = 60  # for accepted requests to finish

log = logging.getLogger("graphmatch.service")


def serve(
    host: str = "127.0.0.1",
    port: int = 8474,
    certificate: Path | str | None = None,
    key: Path | str | None = None,
    open_browser: bool = False,
    *,
    cluster: Cluster | None = None,
    tokens: Path | str | None = None,
    limits: Limits | None = None,
    log_level: str = "info",
    on_ready: Callable[[str, Path | None], None] | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM. Port 0 takes a free one.

    `tokens` is the file of named tokens. `on_ready` is given the service's address and the main
    token's file, which is None if `GRAPHMATCH_TOKEN` sets the token.
    """
    if log_level.lower() not in ("debug", "info", "warning", "error"):
        raise InputError(f"the log level is debug, info, warning or error, not {log_level!r:.40}.")
    if tokens and not Path(tokens).expanduser().is_file():
        raise InputError(f"there is no file of tokens at {tokens}.")
    _check_certificate(certificate, key)
    secret, token_file = load_main_token()
    accepted_tokens = Tokens(secret, TokenFile(tokens))
    with ExitStack() as stack:
        listener = stack.enter_context(open_listener(host, port))
        app = create_app(cluster or stack.enter_context(connect()), accepted_tokens, limits)
        server = HttpServer(app, listener, certificate, key)
        configure_logging(log_level)
        fields = {"url": server.url, "token_file": token_file and str(token_file)}
        log.info("Serving.", extra={"fields": fields})
        if not (certificate or ipaddress.ip_address(listener.getsockname()[0]).is_loopback):
            log.warning("Without a certificate, tokens cross the network as plain text.")
        if on_ready:
            on_ready(server.url, token_file)
        if open_browser:
            stack.enter_context(open_in_browser(server.url, accepted_tokens.issue(ADMIN)))
        _raise_open_file_limit(2 * app.state.service.limits.calls)
        gc.freeze()  # excludes the imported modules from every full garbage collection
        server.run([listener])
        log.info("Stopped.")


class HttpServer(uvicorn.Server):
    def __init__(
        self,
        app: FastAPI,
        listener: socket.socket,
        certificate: Path | str | None = None,
        key: Path | str | None = None,
    ) -> None:
        config = uvicorn.Config(
            app,
            http=HeaderLimitProtocol,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
        super().__init__(config)
        self._service = app.state.service
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        host = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if certificate else 'http'}://{host}:{port}"

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Request a shutdown. Unlike uvicorn, do not re-raise `sig`: the exit status must be 0."""
        self.force_exit, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.begin_shutdown()
        await super().shutdown(sockets)
        if self.force_exit:  # uvicorn would skip this, and leave the practice server running
            await self.lifespan.shutdown()


def open_listener(host: str, port: int) -> socket.socket:
    if not (host and 0 <= port < 65536):
        raise InputError("the service needs a host, and a port from 0 to 65535.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {cause}.") from error


def _raise_open_file_limit(count: int) -> None:
    """Raise the open file limit to `count`; 1,024 would drop connections before any 429."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, hard) if hard > 0 else count, hard))


def _check_certificate(certificate: Path | str | None, key: Path | str | None) -> None:
    if key and not certificate:
        raise InputError("a key needs its certificate.")
    if certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        except OSError as error:
            raise InputError(
                f"cannot use the certificate {certificate}: {error.strerror}. "
                "It and its key must be PEM files that match, and the key must have no password."
            ) from error
