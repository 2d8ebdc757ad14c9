"""Choose the server's port."""

import socket

from graphmatch.embedded.home import LOOPBACK


def find_free_port(preferred: int = 0) -> int:
    """Return `preferred` if it is free, so that clients can reconnect, or else any free port."""
    try:
        return _probe_port(preferred)
    except OSError, OverflowError:
        return _probe_port(0)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


def _probe_port(port: int) -> int:
    with socket.create_server((LOOPBACK, port)) as listener:
        return int(listener.getsockname()[1])
