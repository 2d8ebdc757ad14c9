"""Runs the command line inside the test's process, against the test run's server."""

import io
import json
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from graphmatch.cli import main


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def run_cli(capsys, monkeypatch):
    """Return a function that runs a `graphmatch` command line and asserts its exit `status`."""
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def run_command(command_line, *arguments, stdin=b"", status=0):
        content = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        result = CommandResult(
            main([*shlex.split(command_line), *map(str, arguments)]), *capsys.readouterr()
        )
        assert status in (None, result.status), result
        return result

    return run_command
