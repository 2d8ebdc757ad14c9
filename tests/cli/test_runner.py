"""Help, exit statuses, the `db` commands, and behavior that requires a subprocess."""

import json
import os
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from graphmatch.cli.commands import COMMANDS
from graphmatch.embedded import Server

GRAPHMATCH = [sys.executable, "-m", "graphmatch"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def test_help(run_cli):
    overview = run_cli("--help").stdout
    assert run_cli("").stdout == run_cli("-h").stdout == run_cli("help").stdout == overview
    for name in COMMANDS:
        assert f" {name} " in overview
        assert f"Usage: graphmatch {name}" in run_cli(f"{name} -h").stdout
    for name in ("db", "flux", "quota", "token"):
        assert run_cli(name).stdout == run_cli(f"{name} -h").stdout
    assert run_cli("--version").stdout.startswith("graphmatch 0.")


def test_usage_errors(run_cli):
    assert "Did you mean 'allocate'?" in run_cli("alocate", status=2).stderr
    assert "graphmatch jobs --help" in run_cli("jobs --limit many", status=2).stderr
    assert run_cli("jobs --nothing --json", status=2).json["code"] == "usage"
    assert "UTF-8" in run_cli("show", "\udcff", status=2).stderr


def test_an_unreachable_database(run_cli, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.delenv("NEO4J_URI", raising=False)
    monkeypatch.setenv("GRAPHMATCH_HOME", str(tmp_path / "file" / "home"))
    assert "GRAPHMATCH_HOME" in run_cli("jobs", status=3).stderr
    assert run_cli("allocate core --json", status=3).json["code"] == "unavailable"


def test_db_finds_the_server(server, run_cli):
    assert run_cli("db url").stdout == f"{server.uri}\n"
    assert server.password not in run_cli("db start").stdout + run_cli("db url --json").stdout
    assert f"password: {server.password}" in run_cli("db url --password").stdout
    assert run_cli("db status --json").json["uri"] == server.uri


def test_db_stop_ignores_an_external_server(server, run_cli, monkeypatch, tmp_path):
    monkeypatch.delenv("NEO4J_URI", raising=False)
    monkeypatch.setenv("GRAPHMATCH_HOME", str(tmp_path))
    assert run_cli("db status --json", status=3).json["running"] is False
    monkeypatch.setenv("NEO4J_URI", server.uri)
    monkeypatch.setenv("NEO4J_PASSWORD", server.password)
    assert run_cli("db stop --json").json["stopped"] is False
    assert run_cli("db start --json").json == {
        "running": True,
        "embedded": False,
        "uri": server.uri,
    }
    assert Server(tmp_path).get_pid() is None


def test_common_commands_import_no_slow_libraries(small):
    script = """
import sys
from graphmatch.cli import main
for line in ("allocate -N2 --id a", "jobs", "release a"):
    assert main(line.split()) == 0
print({"rich", "lark", "fastapi", "yaml", "psutil", "requests", "numpy"} & sys.modules.keys())
"""
    process = subprocess.run([sys.executable, "-c", script], check=True, **PIPES)
    assert process.stdout.endswith("set()\n")


def test_a_command_imports_only_its_own_handler_module():
    script = """
import sys
from graphmatch.cli.commands import build_root_command
build_root_command("release")
print(*sorted(name for name in sys.modules if name.startswith("graphmatch.cli.commands.")))
"""
    process = subprocess.run([sys.executable, "-c", script], check=True, **PIPES)
    assert process.stdout.split() == [
        "graphmatch.cli.commands.jobs",
        "graphmatch.cli.commands.jobs.lifecycle",
    ]


@pytest.mark.parametrize("line", ["show a", "show --format jgf", "export -"])
def test_a_broken_pipe_exits_without_a_message(small, line):
    small.allocate("core", job_id="a")
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    process = subprocess.run([*GRAPHMATCH, *line.split()], stdout=write_fd, stderr=subprocess.PIPE)
    os.close(write_fd)
    assert (process.returncode, process.stderr) == (141, b"")


def test_a_full_disk_is_reported():
    with Path("/dev/full").open("w") as full_device:
        process = subprocess.run([*GRAPHMATCH, "query"], **PIPES | {"stdout": full_device})
    assert (process.returncode, process.stderr) == (2, "Error: No space left on device.\n")


def test_a_terminal_without_unicode(small):
    small.allocate("core", job_id="a")
    ascii_environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    process = subprocess.run([*GRAPHMATCH, "show", "a"], env=ascii_environment, check=True, **PIPES)
    assert "node0  0" in process.stdout


def test_following_events_until_ctrl_c(small):
    with subprocess.Popen([*GRAPHMATCH, "events", "--follow", "--json"], **PIPES) as process:
        try:
            assert json.loads(process.stdout.readline())["kind"] == "loaded"
            small.allocate("core", job_id="a")
            assert json.loads(process.stdout.readline())["job"] == "a"
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("Interrupted.\n", 130)


def test_serve(small):
    command = [*GRAPHMATCH, "serve", "--port", "0", "--log-level", "error", "--json"]
    with subprocess.Popen(command, **PIPES) as process:
        try:
            url = json.loads(process.stdout.readline())["url"].rstrip("/")
            assert url.startswith("http://127.0.0.1:")
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert opener.open(f"{url}/readyz").status == 200
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("", 0)
