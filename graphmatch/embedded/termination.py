"""Terminate a server process, and wait until it has released its files and its port."""

import time
from contextlib import suppress

import psutil

from graphmatch.model.errors import Unavailable

STOP_TIMEOUT_SECONDS = 30
_KILL_TIMEOUT_SECONDS = 10


def terminate_process(pid: int, graceful: bool = True) -> None:
    """Send SIGTERM to `pid` if `graceful`, then SIGKILL if it has not exited."""
    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(pid)
        if graceful:
            server.terminate()
            if _wait_for_exit(server, STOP_TIMEOUT_SECONDS):
                return
        server.kill()
        if not _wait_for_exit(server, _KILL_TIMEOUT_SECONDS):
            raise Unavailable(
                f"Neo4j (process {pid}) is still running after SIGKILL, so it is probably "
                "waiting for a disk. Try again when the file system responds."
            )


def wait_for_killed_jvm(pid: int) -> None:
    """Wait if `pid` is an exiting JVM, whose command line is cleared before its store lock."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.name() == "java" and (
            process.status() == psutil.STATUS_ZOMBIE or not process.cmdline()
        ):
            _wait_for_exit(process, _KILL_TIMEOUT_SECONDS)


def has_exited(process: psutil.Process) -> bool:
    """Return whether `process` is gone, or is an unreaped zombie with no remaining threads."""
    try:
        if not process.is_running():
            return True
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def _wait_for_exit(process: psutil.Process, timeout_seconds: float) -> bool:
    deadline = time.monotonic() + timeout_seconds
    while not has_exited(process):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
