"""The demo and the tutorial, which have servers of their own."""

import io
import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext

import psutil

from graphmatch.cli import main
from graphmatch.cli.commands import demo
from graphmatch.embedded import Server
from graphmatch.tutorial import Sandbox, get_lesson, load_lessons, sandbox


def start_demo(server, directory):
    """Start the demo in `directory` with NEO4J_URI set to `server`, which it must not use."""
    external_server_environment = {"NEO4J_URI": server.uri, "NEO4J_PASSWORD": server.password}
    return subprocess.Popen(
        [sys.executable, "-m", "graphmatch", "demo"],
        cwd=directory,
        env=os.environ | external_server_environment | {"TMPDIR": str(directory), "COLUMNS": "80"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for_demo_server(process, directory):
    while process.poll() is None:
        for home in directory.glob("graphmatch-demo-*"):
            if pid := Server(home).get_pid():
                return psutil.Process(pid)
        time.sleep(0.05)
    raise AssertionError(process.communicate())


def has_exited(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_the_demo_draws_every_example_and_cleans_up(small, server, tmp_path):
    job = small.allocate("node=8")
    with start_demo(server, tmp_path) as process:
        neo4j = wait_for_demo_server(process, tmp_path)
        stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    assert [f"Example {number} " in stdout for number in range(1, 11)] == [True] * 10
    assert "node1  44445555◇ 66667777◇  16 cores" in stdout
    assert "- (self)--[has-a]-->(Core: {count: 2})" in stdout
    assert (small.jobs(), len(small.events())) == ([job], 2)
    assert has_exited(neo4j)
    assert not list(tmp_path.glob("graphmatch-demo-*"))


def test_ctrl_c_stops_the_demos_server(server, tmp_path):
    with start_demo(server, tmp_path) as process:
        neo4j = wait_for_demo_server(process, tmp_path)
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("Interrupted.\n", 130)
    assert has_exited(neo4j)
    assert not list(tmp_path.glob("graphmatch-demo-*"))


def test_the_demo_as_json(cluster, capsys):
    demo.run_examples(cluster, as_json=True)
    assert capsys.readouterr().out.count('"state":"allocated"') == 12


def test_lessons_need_no_server(run_cli):
    assert [entry["title"] for entry in run_cli("tutorial --json").json] == [
        item.title for item in load_lessons()
    ]
    assert "core0  ◀" in run_cli("tutorial 1").stdout
    assert run_cli("tutorial 2 --json").json["task"] == get_lesson(2).task
    assert "no lesson 99" in run_cli("tutorial 99", status=2).stderr
    assert "^" in run_cli("tutorial 1 '{taks: 4, rspec: Core}'", status=2).stderr


def test_answers_are_checked(cluster, run_cli, monkeypatch, capsys):
    cluster.load(sandbox.CLUSTER_FILE)
    # Reuse the shared server, to avoid starting another one.
    monkeypatch.setattr(Sandbox, "use_cluster", lambda _: nullcontext(cluster))
    assert run_cli("tutorial 1 -", stdin=get_lesson(1).solution).stdout.endswith("Correct.\n")
    assert run_cli("tutorial 1 core --json", status=1).json["passed"] is False

    input_lines = ["hint", "tasks: [", "", "core", "", "tasks: 4", "rspec: Core", "", "", "skip"]
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(input_lines) + "\n"))
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert main(["tutorial"]) == 0
    stdout, stderr = capsys.readouterr()
    assert stdout.index("Not yet.") < stdout.index("Correct.") < stdout.index(get_lesson(2).title)
    assert stdout.endswith("graphmatch tutorial 3\n")
    assert stderr.startswith("Error: request:")
