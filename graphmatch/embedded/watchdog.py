"""Stops a temporary server after the last process that uses it exits or is killed.

Each client process holds a shared file lock, which the kernel releases when the process ends. Run
as a program, this module waits for the exclusive lock and then stops the server.
"""

import fcntl
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from graphmatch.embedded.server import Server
from graphmatch.model.errors import Unavailable


@contextmanager
def watch_server(home: Path) -> Iterator[None]:
    """Stop the server in `home` once no process is inside this context, even after a crash."""
    with _open_lock_file(home) as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_SH)
        watchdog = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(home)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # so that closing the terminal does not kill it
        )
        try:
            yield
        finally:
            with suppress(BlockingIOError):  # another client remains, with its own watchdog
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                Server(home).stop()
            watchdog.kill()
            watchdog.wait()


def _open_lock_file(home: Path) -> IO[str]:
    try:
        for directory in (home.parent, home):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        return (home / "users.lock").open("a+", encoding="utf-8")
    except OSError as error:
        raise Unavailable(
            f"Cannot keep a temporary database in {home}: {error.strerror}. "
            "Set GRAPHMATCH_HOME to a writable directory."
        ) from error


def _stop_server_when_unused(home: Path) -> None:
    with _open_lock_file(home) as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        Server(home).stop()


if __name__ == "__main__":
    _stop_server_when_unused(Path(sys.argv[1]))
