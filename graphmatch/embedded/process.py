"""Identify a home's server among the processes of this machine."""

import os
import sys
from pathlib import Path

lazy import psutil

from graphmatch.embedded.home import Home, ServerRecord

MAIN_CLASS = "org.neo4j.server.Neo4jCommunity"
PORT_OPTION = "-Dgraphmatch.port="  # ignored by Neo4j; used to rebuild a lost record


def build_server_arguments(home: Home) -> list[str]:
    """Return the last arguments of the server's command line, which are unique to `home`."""
    return [
        MAIN_CLASS,
        f"--home-dir={home.root}",
        f"--config-dir={home.generated_settings.parent}",
        "--console-mode",
    ]


def find_recorded_server(home: Home) -> ServerRecord | None:
    """Return the stored record, or None if its pid is not the server of `home`."""
    record = home.read_record()
    return record if record and _is_server_command(home, _read_command_line(record.pid)) else None


def find_unrecorded_server(home: Home) -> ServerRecord | None:
    """Search all processes for the server of `home`, whose record may be missing."""
    for pid in psutil.pids():
        command = _read_command_line(pid)
        ports = [
            argument.removeprefix(PORT_OPTION)
            for argument in command
            if argument.startswith(PORT_OPTION)
        ]
        if ports and _is_server_command(home, command):
            return ServerRecord(pid, int(ports[-1]))
    return None


def _is_server_command(home: Home, command: list[str]) -> bool:
    expected = build_server_arguments(home)
    return command[-len(expected) :] == expected


def _read_command_line(pid: int) -> list[str]:
    """Return the arguments of `pid`, or [] if it has exited or is unreadable.

    On Linux, another user's process also gives []: it could imitate the server to get the password.
    """
    # Every command calls this, and importing psutil takes 40 ms or more of CPU time (measured).
    if sys.platform == "linux":
        file = Path(f"/proc/{pid}/cmdline")
        try:
            if file.stat().st_uid != os.geteuid():
                return []
            return os.fsdecode(file.read_bytes()).split("\0")[:-1]
        except OSError:
            return []
    try:
        return psutil.Process(pid).cmdline()
    except psutil.Error, ValueError:
        return []
