"""Launch a home's server, and wait until it accepts queries."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from graphmatch.embedded.failure import StartFailed, read_failure_cause
from graphmatch.embedded.home import Address, Home, ServerRecord
from graphmatch.embedded.jvm import run_java
from graphmatch.embedded.ports import find_free_port, is_listening
from graphmatch.embedded.process import PORT_OPTION, build_server_arguments
from graphmatch.embedded.settings import write_settings
from graphmatch.embedded.termination import has_exited, terminate_process
from graphmatch.model.errors import Unavailable

LISTEN_TIMEOUT_SECONDS = 600  # includes crash recovery
QUERY_TIMEOUT_SECONDS = 30
_POLL_INTERVAL_SECONDS = 0.02

type ReadinessProbe = Callable[[Address], bool]


def launch_server(
    home: Home, jars: Sequence[Path], options: Sequence[str], port: int
) -> ServerRecord:
    """Start the JVM, on `port` if it is free, and return once the server listens."""
    port = find_free_port(port)
    arguments = [
        *options,
        *write_settings(home, port),
        f"{PORT_OPTION}{port}",
        *build_server_arguments(home),
    ]
    child = run_java(arguments, jars, home.log)
    record = ServerRecord(child.pid, port)
    home.write_record(record)
    # Until Neo4j logs this, another process may own the port, and must not receive the password.
    listening_message = b"Bolt enabled on"
    if not _wait_until(
        home, record, LISTEN_TIMEOUT_SECONDS, lambda: listening_message in home.log.read_bytes()
    ):
        raise _make_timeout_error(home)
    return record


def wait_for_port(home: Home, record: ServerRecord) -> None:
    """Wait for a server that another process launched."""
    if not _wait_until(home, record, LISTEN_TIMEOUT_SECONDS, lambda: is_listening(record.port)):
        raise _make_timeout_error(home)


def wait_until_ready(home: Home, record: ServerRecord, is_ready: ReadinessProbe) -> None:
    """Wait until `is_ready` is true. On a timeout, stop the server and raise `Unavailable`."""
    address = home.get_address(record)
    if not _wait_until(home, record, QUERY_TIMEOUT_SECONDS, lambda: is_ready(address)):
        raise Unavailable(
            f"Neo4j started, but answered no query in {QUERY_TIMEOUT_SECONDS} s and was "
            f"stopped. If its password was changed, write the new one in {home.password}. "
            f"Otherwise its data may be damaged: see the errors in {home.debug_log}."
        )


def _wait_until(
    home: Home, record: ServerRecord, timeout_seconds: float, condition: Callable[[], bool]
) -> bool:
    """Return whether `condition` became true in `timeout_seconds`. If not, stop the server."""
    deadline = time.monotonic() + timeout_seconds
    try:
        server = psutil.Process(record.pid)
    except psutil.NoSuchProcess:
        raise StartFailed(home, read_failure_cause(home.log)) from None
    while not condition():
        if has_exited(server):
            raise StartFailed(home, read_failure_cause(home.log))
        if time.monotonic() > deadline:
            terminate_process(record.pid)
            return False
        time.sleep(_POLL_INTERVAL_SECONDS)
    return True


def _make_timeout_error(home: Home) -> Unavailable:
    return Unavailable(
        f"Neo4j was not ready after {LISTEN_TIMEOUT_SECONDS} s and was stopped. "
        f"See {home.debug_log}, or set GRAPHMATCH_HOME to a directory on a faster disk."
    )
