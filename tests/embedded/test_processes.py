"""Distinguish the server from other processes, and terminate it."""

import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from graphmatch.embedded import Address, Server, termination
from graphmatch.embedded.health import has_panicked
from graphmatch.embedded.home import Home, ServerRecord


@contextmanager
def spawn_idle_process(setup_code="pass"):
    program = f"import signal, time; {setup_code}; print(flush=True); time.sleep(60)"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        try:
            yield child
        finally:
            child.kill()


def test_a_reused_pid_is_not_terminated(tmp_path):
    home, server = Home(tmp_path), Server(tmp_path)
    home.create()
    with spawn_idle_process() as unrelated_process:
        home.write_record(ServerRecord(unrelated_process.pid, 1, ready=True))
        assert (server.get_pid(), server.get_address(), server.stop()) == (None, None, False)
        assert unrelated_process.poll() is None


@pytest.mark.parametrize("text", ["", "{", "[]", '{"pid": -1, "port": 1, "ready": true}'])
def test_a_corrupt_record_is_ignored(tmp_path, text):
    Home(tmp_path).record_file.write_text(text)
    assert Home(tmp_path).read_record() is None


def test_inspecting_a_new_home_creates_nothing(tmp_path):
    server = Server(tmp_path / "new")
    assert (server.get_pid(), server.get_address(), server.stop()) == (None, None, False)
    assert not server.home.exists()


def test_a_nonempty_directory_keeps_its_permissions(tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    Home(tmp_path).create()
    assert tmp_path.stat().st_mode & 0o777 == 0o755
    assert Home(tmp_path).data.stat().st_mode & 0o777 == 0o700


def test_a_zombie_counts_as_stopped():
    with spawn_idle_process() as child:
        termination.terminate_process(child.pid)
        assert child.poll() == -signal.SIGTERM


def test_a_process_that_ignores_sigterm_is_killed(monkeypatch):
    monkeypatch.setattr(termination, "STOP_TIMEOUT_SECONDS", 0.1)
    with spawn_idle_process("signal.signal(signal.SIGTERM, signal.SIG_IGN)") as child:
        termination.terminate_process(child.pid)
        assert child.poll() == -signal.SIGKILL


@pytest.mark.timeout(30)
def test_an_unresponsive_server_times_out_and_has_not_panicked():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = Address(f"bolt://127.0.0.1:{listener.getsockname()[1]}", "neo4j", "password")
        assert not has_panicked(address)
