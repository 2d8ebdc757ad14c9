"""The service as a site runs it: two `graphmatch serve` processes, HTTPS and an external Neo4j."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
import trustme

from graphmatch import Job
from graphmatch.client import Client
from graphmatch.service.tokens import generate_secret
from tests.service.workbench.browser import WorkbenchPage, start_chromium


class Replica(NamedTuple):
    process: subprocess.Popen
    url: str
    tokens: dict  # as `RunningService.tokens`
    home: Path


@contextmanager
def run_replica(directory, name, environment):
    home = directory / name
    command = [sys.executable, "-m", "graphmatch", "serve", "--port", "0", "--log-level", "info"]
    command += ["--certificate", directory / "site.pem", "--key", directory / "site.key"]
    environment = environment | {"GRAPHMATCH_HOME": str(home)}
    with (
        subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process,
        ThreadPoolExecutor(1) as log_reader,
    ):
        try:
            url = json.loads(process.stderr.readline())["url"]
            log_reader.submit(process.stderr.read)  # a full pipe would block the replica
            yield Replica(process, url, {"admin": environment["GRAPHMATCH_TOKEN"]}, home)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory, issuer = tmp_path_factory.mktemp("deployment"), trustme.CA()
    issued = issuer.issue_cert("127.0.0.1")
    issuer.cert_pem.write_to_path(directory / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(directory / "site.pem")
    issued.private_key_pem.write_to_path(directory / "site.key")
    return directory


@pytest.fixture(scope="module")
def environment(server, directory):
    """The replicas have empty homes, and know the tests' Neo4j only by its address."""
    return os.environ | {
        "NEO4J_URI": server.uri,
        "NEO4J_USERNAME": server.username,
        "NEO4J_PASSWORD": server.password,
        "GRAPHMATCH_TOKEN": generate_secret(),
        "GRAPHMATCH_TOKENS": str(directory / "tokens"),
    }


@pytest.fixture(scope="module")
def replicas(directory, environment):
    with ExitStack() as stack:
        yield [stack.enter_context(run_replica(directory, name, environment)) for name in "ab"]


@pytest.fixture
def connect_client(directory, environment):
    with ExitStack() as stack:
        yield lambda *replicas, token=environment["GRAPHMATCH_TOKEN"]: stack.enter_context(
            Client([replica.url for replica in replicas], token, authority=directory / "ca.pem")
        )


def test_replicas_share_one_cluster_and_start_no_database(small, replicas, connect_client):
    first, second = map(connect_client, replicas)
    assert all(replica.url.startswith("https://127.0.0.1:") for replica in replicas)
    events = second.follow(after=small.event_span()[1])
    job = first.allocate("rspec: Node", job_id="a")
    assert next(events).job == "a"
    assert second.allocate("rspec: Node", job_id="a") == job == small.job("a")
    assert second.release("a").state == first.job("a").state == "released"
    assert [path for replica in replicas for path in replica.home.rglob("neo4j*")] == []


def test_racing_replicas_respect_capacity_and_quotas(small, replicas, connect_client):
    clients = list(map(connect_client, replicas))
    clients[0].set_quota("chemistry", {"gpu": 5}, owners=["ada"])

    def count_grants(request, **options):
        def allocate(index):
            return clients[index % 2].allocate_many([request], **options)[0]

        with ThreadPoolExecutor(8) as executor:
            return sum(isinstance(result, Job) for result in executor.map(allocate, range(24)))

    assert count_grants("rspec: GPU", owner="ada") == 5
    assert count_grants("rspec: GPU") == 11
    assert not small.check()


def test_a_client_outlives_a_killed_replica(
    small, replicas, directory, environment, connect_client
):
    with run_replica(directory, "killed", environment) as replica:
        client = connect_client(replica, replicas[0])
        events = client.follow(after=small.event_span()[1])
        client.allocate("rspec: Core", job_id="before")
        assert next(events).job == "before"
    client.allocate("rspec: Core", job_id="after")
    assert next(events).job == "after"


def test_the_workbench_follows_another_replica_over_https(small, replicas, connect_client):
    with start_chromium(accepts_any_certificate=True) as browser:
        page = WorkbenchPage(browser, replicas[0]).open_view("Timeline")
        connect_client(replicas[1]).allocate("rspec: Node", job_id="elsewhere")
        page.wait_for_text(".row", "elsewhere")
        assert page.get_console_errors() == []
