"""A client or a server that crashes during a load, an import, a reset, a sync or a prune."""

import io
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from threading import Event

import pytest

import graphmatch
from graphmatch import Conflict, NoCluster, Unavailable
from graphmatch.embedded import Server
from graphmatch.operations.query import cypher
from graphmatch.store import paging, staging
from graphmatch.store.repositories.jobs import JobRepository
from graphmatch.store.statements import read_statement
from tests.operations.admin.interruptions import (
    SCENARIOS,
    ClientCrash,
    ScenarioRunner,
    connect_with_hook,
    create_history,
    describe_cluster,
    export_bytes,
    read_state,
    run_until_crash,
)

TIMEOUT = 120
COUNT_CHUNKS = "MATCH (c:LedgerBackupChunk) RETURN count(c)"
READERS = {
    "jobs": lambda cluster: cluster.jobs(),
    "job": lambda cluster: cluster.job("restored"),
    "events": lambda cluster: cluster.events(),
    "event_span": lambda cluster: cluster.event_span(),
    "subscribers": lambda cluster: cluster.subscribers(),
    "acknowledged": lambda cluster: cluster.acknowledged("audit"),
    "check": lambda cluster: cluster.check(),
    "query": lambda cluster: list(cluster.query("MATCH (r:Resource) RETURN count(r)")),
    "find": lambda cluster: len(cluster.find("(m1)")),
    "survey": lambda cluster: cluster.survey(),
    "timeline": lambda cluster: cluster.timeline(),
    "export": export_bytes,
}


def run_and_crash_at(operation, statement_name):
    """Run `operation` in a client that crashes in its first statement `statement_name`."""
    crashed = Event()

    def raise_at_statement(point):
        if crashed.is_set() or point == read_statement(statement_name):
            crashed.set()
            raise ClientCrash

    with pytest.raises(ClientCrash), connect_with_hook(raise_at_statement) as client:
        operation(client)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_client_that_crashes_at_any_point_loses_nothing(cluster, monkeypatch, name):
    if name == "replacing import":
        monkeypatch.setattr(staging, "CHUNK_BYTES", 700)
    if not SCENARIOS[name].is_atomic:
        monkeypatch.setattr(paging, "BATCH_SIZE", 4)
    runner, outcomes = ScenarioRunner(cluster, name), set()
    for point_index in count():
        if not run_until_crash(runner.operation, point_index):
            break
        outcomes.add(runner.verify_state())
    assert outcomes == {"old", "new"} | (set() if SCENARIOS[name].is_atomic else {"partial"})
    assert read_state(cluster) == runner.new_state


def test_a_recovery_that_crashes_is_recovered(cluster, read):
    runner = ScenarioRunner(cluster, "replacing import")
    run_and_crash_at(runner.operation, "sweep_parts")
    for name in ("backup_chunk", "begin_load", "sweep_records", "create_edges", "restore_jobs"):
        run_and_crash_at(READERS["jobs"], name)
    assert (read_state(cluster), cluster.check()) == (runner.new_state, [])
    assert read(COUNT_CHUNKS) == [[0]]


def test_every_reader_completes_an_abandoned_import(cluster, read):
    runner = ScenarioRunner(cluster, "replacing import")
    runner.operation(cluster)
    for name, reader in READERS.items():
        expected = reader(cluster)
        run_and_crash_at(runner.operation, "create_anchors")
        assert reader(cluster) == expected, name
        assert read("MATCH (l:Ledger) RETURN l.loading") == [[None]], name


@pytest.mark.parametrize("name", ["replacing import", "first load", "reset"])
def test_readers_wait_for_a_live_loader_or_report_it(cluster, name):
    runner, paused, resumed = ScenarioRunner(cluster, name), Event(), Event()

    def pause_midway(point):
        if point == read_statement("create_edges" if name == "first load" else "sweep_records"):
            paused.set()
        elif point == "end of transaction" and paused.is_set():
            assert resumed.wait(TIMEOUT)

    with (
        connect_with_hook(pause_midway) as client,
        graphmatch.connect(timeout=3) as short_timeout_client,
        ThreadPoolExecutor(2 + len(READERS)) as threads,
    ):
        try:
            loading = threads.submit(runner.operation, client)
            assert paused.wait(TIMEOUT)
            waiting = threads.submit(read_state, cluster)
            readers = READERS.values() if name == "replacing import" else ()
            for future in [threads.submit(reader, short_timeout_client) for reader in readers]:
                with pytest.raises(Unavailable, match="has not finished"):
                    future.result()
            with pytest.raises(TimeoutError):
                waiting.result(0.5)
        finally:
            resumed.set()
        loading.result()
        assert waiting.result() == runner.new_state


@pytest.mark.parametrize("name", ["jobs", "query"])
def test_a_read_that_an_import_overlaps_is_repeated(cluster, monkeypatch, name):
    runner = ScenarioRunner(cluster, "replacing import")
    owner, function = (JobRepository, "list_page") if name == "jobs" else (cypher, "run_user_query")
    original, call_numbers = getattr(owner, function), count()

    def read_during_import(*arguments, **keywords):
        if next(call_numbers) == 0:
            run_and_crash_at(runner.operation, "create_anchors")
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, function, read_during_import)
    assert READERS[name](cluster) == READERS[name](cluster)
    assert read_state(cluster) == runner.new_state


@pytest.mark.parametrize("name", ["prune", "load", "import", "reset"])
def test_staged_chunks_are_harmless_and_are_deleted_later(cluster, read, name):
    runner = ScenarioRunner(cluster, "replacing import")
    backup = export_bytes(cluster)
    run_and_crash_at(runner.operation, "begin_load")
    assert read(COUNT_CHUNKS) == [[1]]
    assert (export_bytes(cluster), cluster.check()) == (backup, [])
    assert len(cluster.query("MATCH (c:LedgerBackupChunk) RETURN c")) == 1
    {
        "prune": lambda: cluster.prune("1d"),
        "load": lambda: cluster.load(cluster.inventory()),
        "import": lambda: runner.operation(cluster),
        "reset": cluster.reset,
    }[name]()
    assert read(COUNT_CHUNKS) == [[0]]


def test_an_import_whose_chunks_were_deleted_keeps_the_old_cluster(cluster, read):
    runner = ScenarioRunner(cluster, "replacing import")

    def delete_chunks(point):
        if point == "end of transaction":
            read("MATCH (c:LedgerBackupChunk) DELETE c")

    with connect_with_hook(delete_chunks) as client, pytest.raises(Unavailable, match="staged"):
        runner.operation(client)
    assert runner.verify_state() == "old"


def test_an_abandoned_import_counts_as_a_cluster(cluster):
    runner = ScenarioRunner(cluster, "replacing import")
    backup = export_bytes(cluster)
    run_and_crash_at(runner.operation, "create_anchors")
    with pytest.raises(Conflict, match="replace"):
        cluster.import_backup(io.BytesIO(backup))
    cluster.load(describe_cluster("rack9", "m[1-3]"))
    assert [job.id for job in cluster.jobs()] == ["restored"]


def test_reset_and_import_discard_a_restore_that_cannot_complete(cluster, read, stored):
    runner = ScenarioRunner(cluster, "replacing import")
    for discard, expected in ((runner.operation, runner.new_state), (type(cluster).reset, None)):
        run_and_crash_at(runner.operation, "create_anchors")
        read("MATCH (c:LedgerBackupChunk) DELETE c")
        with pytest.raises(Unavailable, match="could not be completed"):
            cluster.jobs()
        discard(cluster)
        assert read_state(cluster) == expected
    assert stored() == ([], [])


def test_an_interrupted_reset_ends_with_an_empty_database(cluster, stored):
    create_history(cluster)
    run_and_crash_at(type(cluster).reset, "sweep_records")
    with pytest.raises(NoCluster, match="no cluster is loaded"):
        cluster.allocate("node=1")
    assert stored() == ([], [])


def run_and_kill_self(name, backup, statement_name):
    def kill_self(point):
        if point == read_statement(statement_name):
            os.kill(os.getpid(), signal.SIGKILL)

    with connect_with_hook(kill_self) as client:
        if name == "replacing import":
            client.import_backup(io.BytesIO(backup), replace=True)
        else:
            client.load(describe_cluster("rack1", "n[2-4]"))


@pytest.mark.parametrize(
    ("name", "statement_name", "expected"),
    [
        ("replacing import", "begin_load", "old"),
        ("replacing import", "restore_jobs", "new"),
        ("reload", "put_catalog", "old"),
    ],
)
def test_sigkill_of_a_client_loses_nothing(cluster, name, statement_name, expected):
    runner = ScenarioRunner(cluster, name)
    runner.operation(cluster)
    arguments = name, export_bytes(cluster), statement_name
    runner.restore_old_state()
    child = multiprocessing.get_context("spawn").Process(target=run_and_kill_self, args=arguments)
    child.start()
    child.join(TIMEOUT)
    assert child.exitcode == -signal.SIGKILL
    assert runner.verify_state() == expected


@pytest.fixture(scope="module")
def disposable_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("disposable") / "home")
    yield server
    server.stop()


@pytest.mark.parametrize(
    ("name", "statement_name", "client_crashes"),
    [("replacing import", "restore_jobs", True), ("sync", "set_status", False)],
)
def test_sigkill_of_the_server_loses_nothing(
    cluster, disposable_server, name, statement_name, client_crashes
):
    runner, killed_pids = ScenarioRunner(cluster, name), []

    def kill_server(point):
        if point == read_statement(statement_name) and not killed_pids:
            killed_pids.append(disposable_server.get_pid())
            os.kill(killed_pids[0], signal.SIGKILL)
        if killed_pids and client_crashes:
            raise ClientCrash

    with graphmatch.connect(home=disposable_server.home) as client:
        client.import_backup(io.BytesIO(export_bytes(cluster)), replace=True)
    with (
        suppress(ClientCrash, Unavailable),
        connect_with_hook(kill_server, home=disposable_server.home) as client,
    ):
        runner.operation(client)
    assert len(killed_pids) == 1
    with graphmatch.connect(home=disposable_server.home) as client:
        if not client_crashes:
            runner.operation(client)
        assert (read_state(client), client.check()) == (runner.new_state, [])
