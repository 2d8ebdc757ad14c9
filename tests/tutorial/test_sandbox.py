"""The sandbox is isolated from the user's cluster, and its server stops with its last client."""

import os
import subprocess
import sys
import time

import pytest

from graphmatch import InputError, Unavailable
from graphmatch.embedded import Server
from graphmatch.tutorial import Sandbox, get_lesson

CLIENT_SCRIPT = """
import sys
from graphmatch.tutorial import Sandbox, get_lesson
print(Sandbox().check(1, get_lesson(1).solution).explanation.job.holds[0].path, flush=True)
sys.stdin.read()
"""


def test_input_errors_are_reported_without_a_server(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHMATCH_HOME", str(tmp_path))
    with Sandbox() as sandbox:
        with pytest.raises(InputError, match=r'request:1:2: .*Did you mean "tasks"'):
            sandbox.check(1, "{taks: 4, rspec: Core}")
        with pytest.raises(InputError, match="no lesson 10"):
            sandbox.check(10, "rspec: Core")
    assert list(tmp_path.iterdir()) == []


def test_the_server_is_separate_and_stops_with_its_last_client(small, server):
    user_environment = {"NEO4J_URI": server.uri, "NEO4J_PASSWORD": server.password}
    before = small.inventory(), small.events()
    sandbox = Sandbox(idle_timeout_seconds=0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", CLIENT_SCRIPT], env=os.environ | user_environment, **pipes
    ) as other_client:
        try:
            assert other_client.stdout.readline() == "/practice/rack0/node0/socket0/core0\n"
            with sandbox.use_cluster() as connection:
                assert sandbox.check(2, get_lesson(2).solution).passed
            wait_until(lambda: not sandbox.is_open)
            sandbox.close()
            with pytest.raises(Unavailable, match="closed"):
                connection.jobs()
            assert Server(sandbox.home).get_pid(), "the other client still uses the server"
        finally:
            other_client.kill()
    wait_until(lambda: Server(sandbox.home).get_pid() is None)
    assert (small.inventory(), small.events()) == before


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
