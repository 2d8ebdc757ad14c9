import json
import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from threading import Event

import pytest

import graphmatch
from graphmatch import Unavailable
from graphmatch.config import DATA_DIRECTORY
from graphmatch.embedded import Server
from graphmatch.model.resources import is_within_path
from graphmatch.operations.adopt import adopt_job
from graphmatch.operations.recovery import finish_pending_load
from graphmatch.operations.transactions import TransactionManager
from tests.operations.admin.databases import open_database
from tests.operations.admin.sample_cluster import NODE0, SMALL

TIMEOUT_SECONDS = 300  # bounds the duration of a failing test


def test_eight_processes_never_allocate_a_resource_twice(small):
    with ExitStack() as stack:
        clients = []
        for client_index in range(8):
            command = [
                sys.executable,
                Path(__file__).with_name("concurrent_client.py"),
                str(client_index),
            ]
            client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            clients.append(stack.enter_context(client))
            stack.callback(client.kill)
        assert [client.stdout.readline() for client in clients] == [b"ready\n"] * 8
        for client in clients:
            client.stdin.write(b"go\n")
            client.stdin.flush()
        jobs_by_client = [
            json.loads(client.communicate(timeout=TIMEOUT_SECONDS)[0]) for client in clients
        ]

    jobs = [job for client_jobs in jobs_by_client for job in client_jobs]
    holds = [hold for job in jobs for hold in job["holds"]]
    cores = [resource.path for resource in SMALL.resources if resource.type == "core"]
    owned = [hold["path"] for hold in holds if hold["exclusive"]]
    assert Counter(sum(is_within_path(core, path) for path in owned) for core in cores) == {1: 128}
    assert sum(hold["amount"] for hold in holds if hold["type"] == "license") == 10
    assert sorted(job["id"] for job in jobs) == sorted(job.id for job in small.jobs("allocated"))
    assert sum(map(bool, jobs_by_client)) > 1
    assert small.check() == []


def test_a_client_that_hangs_loses_the_lock_and_its_allocation(small):
    blocked, resumed = Event(), Event()

    def adopt_and_block(uow):
        job = adopt_job(uow, "hung", [NODE0], None, None, None)
        blocked.set()
        resumed.wait(TIMEOUT_SECONDS)
        return job

    with closing(open_database(timeout=1)) as database, ThreadPoolExecutor(1) as threads:
        transactions = TransactionManager(database, finish_pending_load)
        hung = threads.submit(transactions.run_write_transaction, adopt_and_block)
        try:
            assert blocked.wait(TIMEOUT_SECONDS)
            small.adopt("waiting", [NODE0])
        finally:
            resumed.set()
        with pytest.raises((Unavailable, graphmatch.NoMatch)):
            hung.result()
    assert ([job.id for job in small.jobs()], small.check()) == (["waiting"], [])


def test_every_acknowledged_job_survives_sigkill_of_the_server(tmp_path):
    server = Server(tmp_path / "home")
    allocated, released = [], []
    threshold_reached, killed = Event(), Event()

    def run_allocations(cluster):
        with suppress(Unavailable):
            while not killed.is_set():
                allocated.append(job := cluster.allocate({"tasks": 2, "rspec": "Core"}))
                if len(allocated) % 2:
                    released.append(cluster.release(job).id)
                if len(allocated) >= 60:
                    threshold_reached.set()

    try:
        with graphmatch.connect(home=server.home) as cluster, ThreadPoolExecutor(3) as threads:
            cluster.load(DATA_DIRECTORY / "fixtures/clusters/site.yaml")
            futures = [threads.submit(run_allocations, cluster) for _ in range(3)]
            try:
                assert threshold_reached.wait(TIMEOUT_SECONDS)
                os.kill(killed_pid := server.get_pid(), signal.SIGKILL)
            finally:
                killed.set()
            for future in futures:
                future.result()
            stored = {job.id: job for job in cluster.jobs()}
            assert server.get_pid() != killed_pid
            assert len({job.id for job in allocated}) == len(allocated) >= 60
            assert [stored[job.id].holds for job in allocated] == [job.holds for job in allocated]
            assert {stored[job].state for job in released} == {"released"}
            assert len(stored) <= len(allocated) + len(futures)
            assert cluster.check() == []
    finally:
        server.stop()
