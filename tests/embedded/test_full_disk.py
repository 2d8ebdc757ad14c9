"""A file size limit on the test's own server makes writes fail as on a full disk."""

import json
import os
import resource
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from neo4j.exceptions import DatabaseError

import graphmatch
from graphmatch.embedded import Server
from graphmatch.embedded.log_repair import (
    CHECKPOINT_HEADER_BYTES,
    CHECKPOINT_RECORD_BYTES,
    find_duplicate_offset,
    find_partial_checkpoint_offset,
)
from tests.embedded.probe import run_query
from tests.service.harness import run_service

UNLIMITED = resource.RLIM_INFINITY


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("full_disk"))
    yield server
    server.stop()


@pytest.fixture
def connection(own_server):
    with graphmatch.connect(home=own_server.home) as cluster:
        cluster.reset()
        cluster.load({"resources": [{"type": "node", "contains": [{"type": "core", "count": 8}]}]})
        cluster.allocate("slot/core", job_id="committed")
        yield cluster


def read_log(server):
    return (server.home / "data/transactions/neo4j/neostore.transaction.db.0").read_bytes()


def limit_log_size(server):
    """Make the next commit fail after 568 bytes."""
    size_limit = len(read_log(server).rstrip(b"\0")) + 568
    resource.prlimit(server.get_pid(), resource.RLIMIT_FSIZE, (size_limit, UNLIMITED))


def fail_commit(server):
    """Fail one commit, then remove the file size limit."""
    limit_log_size(server)
    with pytest.raises(DatabaseError, match="Could not append"):
        run_query(
            server.get_address(), "UNWIND range(1, 100) AS i MATCH (l:Ledger) CREATE (:Job {id: i})"
        )
    resource.prlimit(server.get_pid(), resource.RLIMIT_FSIZE, (UNLIMITED, UNLIMITED))


def append_partial_checkpoint(server):
    log = server.home / "data/transactions/neo4j/checkpoint.0"
    content = log.read_bytes()
    assert find_partial_checkpoint_offset(content) is None
    offsets = range(CHECKPOINT_HEADER_BYTES, len(content.rstrip(b"\0")), CHECKPOINT_RECORD_BYTES)
    assert {content[offset + 1] for offset in offsets} == {9}, "the record size has changed"
    log.write_bytes(content[: offsets[-1] + CHECKPOINT_RECORD_BYTES] + content[offsets[-1] :][:10])


def get_status(server):
    environment = os.environ | {"GRAPHMATCH_HOME": str(server.home), "NEO4J_URI": ""}
    command = [sys.executable, "-m", "graphmatch", "db", "status", "--json"]
    result = subprocess.run(command, env=environment, capture_output=True, check=False)
    return result.returncode, json.loads(result.stdout)["healthy"]


def get_job_ids(cluster):
    return sorted(job.id for job in cluster.jobs())


def test_the_log_is_preallocated(own_server, connection):
    assert len(read_log(own_server)) == 16 << 20


def test_a_failed_commit_is_retried_after_a_restart(own_server, connection):
    old_pid = own_server.get_pid()
    limit_log_size(own_server)
    job = connection.allocate("slot/core=4")
    assert own_server.get_pid() != old_pid
    assert get_job_ids(connection) == sorted(["committed", job.id])
    assert connection.check() == []


def test_status_is_unhealthy_until_a_request_restarts_the_server(own_server, connection, tmp_path):
    fail_commit(own_server)
    assert get_status(own_server) == (3, False)
    with run_service(connection, tmp_path) as served, served.http() as http:
        assert http.get("/v1/jobs/committed").status_code == 200
    assert get_status(own_server) == (0, True)


def test_corrupted_transaction_and_checkpoint_logs_are_repaired(own_server, connection):
    fail_commit(own_server)
    own_server.stop()
    assert find_duplicate_offset(read_log(own_server))
    append_partial_checkpoint(own_server)
    assert get_job_ids(connection) == ["committed"]


def test_a_full_disk_is_reported_and_prevents_a_start(own_server, connection, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    assert "The disk is full" in own_server.describe_fault()
    own_server.stop()
    with pytest.raises(graphmatch.Unavailable, match=r"The disk is full.*16 MB"):
        connection.jobs()
    assert own_server.get_pid() is None
