"""A connection's snapshot never gives another answer than a new connection's."""

import io
import os
import random
import threading
from contextlib import ExitStack, suppress

import neo4j
import pytest
from neo4j.exceptions import IncompleteCommit

import graphmatch
from graphmatch import InputError, Job, NoMatch, Policy
from graphmatch.operations import allocate
from graphmatch.operations.backup import exporter
from graphmatch.search.policies import POLICIES
from graphmatch.search.timeline import Timeline
from graphmatch.search.working_set import WorkingSet
from graphmatch.store.audit import GraphAudit
from graphmatch.store.repositories.anchors import AnchorRepository
from tests.operations.admin.interruptions import export_bytes
from tests.operations.jobs.test_state_machine import PATHS, REQUESTS, build_cluster_description

SEEDS = range(int(os.environ.get("GRAPHMATCH_EXAMPLES", 3)))
PROBES = [
    {"tasks": 3, "rspec": "Core", "duration": 30},
    {"tasks": 2, "rspec": "Node", "duration": 30},
    {"tasks": 5, "rspec": "Node", "duration": 20},
    {"tasks": 4, "rspec": ["Core", {"type": "Memory", "count": 5}], "duration": 40},
    {"rspec": {"type": "Node", "where": "status = 'up' and free_core > 1"}, "duration": 10},
]


def describe_answers(cluster, now, probes):
    """Return the placement or the refusal of each probe: now, and at its earliest start."""
    results = [
        cluster.allocate_many([probe], now=now, dry_run=True, reserve=reserve, owner="ada")[0]
        for probe in probes
        for reserve in (False, True)
    ]
    return [result.to_dict() for result in results]


def test_a_filter_on_a_fork_sees_the_free_counts_after_a_lapse(small):
    small.allocate({"tasks": 8, "rspec": "Node"}, lease=20, now=0)
    small._transactions.snapshots.put(small._transactions.build_snapshot())
    probe = {"rspec": {"type": "Node", "where": "free_core > 1"}}
    results = [small.allocate_many([probe], now=now, dry_run=True)[0] for now in (30, 10)]
    assert [isinstance(result, Job) for result in results] == [True, False]


class Scenario:
    """Three connections that take turns at random operations."""

    def __init__(self, connections, seed, monkeypatch):
        self.connections, self.rng, self.monkeypatch = connections, random.Random(seed), monkeypatch
        self.now, self.backup = 0, None
        connections[0].reset()
        connections[0].load(build_cluster_description(0))

    def run_step(self):
        rng = self.rng
        self.now += rng.choice([0, 0, 10])
        cluster = rng.choice(self.connections)
        with self.monkeypatch.context() as patch, suppress(NoMatch, InputError):
            if rng.random() < 0.2:
                self.lose_next_commit_reply(patch, is_committed=rng.random() < 0.5)
            if rng.random() < 0.2:  # every search leaves the lock
                patch.setattr(allocate, "LOCK_STEP_LIMIT", 0)
            self.run_job_operation(cluster)
        if rng.random() < 0.15:
            with suppress(InputError):
                self.run_admin_operation(rng.choice(self.connections))

    def run_job_operation(self, cluster):
        rng, now = self.rng, self.now
        live_ids = [job.id for job in cluster.jobs(["allocated", "reserved"])]
        job, path = rng.choice(live_ids or ["none"]), rng.choice(PATHS)
        held = [hold.path for each in cluster.jobs(ids=job) for hold in each.holds] or [path]
        request = rng.choice(REQUESTS) | {"duration": rng.choice([20, 40, 90])}
        owner, lease = rng.choice([None, "ada", "bob"]), rng.choice([None, 20])
        queue = [
            cluster.order(each | {"duration": rng.choice([20, 40, 90])}, owner=owner)
            for each in rng.sample(REQUESTS, 3)
        ]
        limits = rng.choice([{"node": 3}, {"core": 7}, {"memory": 24, "rack": 1}])
        operations = [
            *[lambda: cluster.schedule(queue, release=live_ids[:1], now=now)] * 2,
            *[lambda: cluster.set_quota("lab", limits, ["ada", owner or "eve"])] * 2,
            lambda: cluster.delete_quota("lab"),
            *[lambda: cluster.allocate(request, lease=lease, owner=owner, now=now)] * 3,
            *[lambda: cluster.reserve(request, owner=owner, now=now)] * 2,
            *[lambda: cluster.release(job, now=now)] * 3,
            lambda: cluster.allocate_many([request, {"rspec": "Core", "work": "1h"}], now=now),
            lambda: cluster.allocate(request, dry_run=True, now=now + 500),
            lambda: cluster.allocate({"rspec": "Core"}, within=job, now=now),
            lambda: cluster.adopt(f"a{rng.random()}", [path], end=now + 30, now=now),
            lambda: cluster.maintain(path, now + 10, duration=20, owner=owner, now=now),
            lambda: cluster.start(job, now=now),
            lambda: cluster.extend(job, 20, now=now),
            lambda: cluster.renew(job, now=now),
            lambda: cluster.grow(job, 1, now=now),
            lambda: cluster.shrink(job, rng.choice(held), final=True, now=now),
            lambda: cluster.replace(job, rng.choice(held), now=now),
            lambda: cluster.set_status(path, "down", now=now),
            lambda: cluster.set_status(PATHS, "up", now=now),
        ]
        rng.choice(operations)()

    def run_admin_operation(self, cluster):
        match self.rng.choice(["prune", "prune", "load", "export", "import"]):
            case "prune":
                cluster.prune(0, now=self.now)
            case "load":
                cluster.load(build_cluster_description(self.rng.randint(0, 1)))
            case "import" if self.backup:  # event ids go back, and are then used again
                cluster.import_backup(io.BytesIO(self.backup.getvalue()), replace=True)
            case _:
                cluster.export_backup(backup := io.BytesIO())
                self.backup = backup

    def lose_next_commit_reply(self, patch, is_committed):
        commit = neo4j.Transaction.commit
        remaining = self.rng.randint(1, 4)

        def commit_without_reply(transaction):
            nonlocal remaining
            remaining -= 1
            if remaining:
                return commit(transaction)
            commit(transaction) if is_committed else transaction.rollback()
            raise IncompleteCommit("the reply was lost")

        patch.setattr(neo4j.Transaction, "commit", commit_without_reply)

    def assert_connections_agree(self):
        probes = self.rng.sample(PROBES, 2)
        with graphmatch.connect() as new_connection:
            expected = describe_answers(new_connection, self.now, probes)
            assert new_connection.check() == []
        # The last connection answers less often, so that it has more to catch up on.
        for connection in self.connections[: 3 if self.rng.random() < 0.3 else 2]:
            assert describe_answers(connection, self.now, probes) == expected


def run_scenario(seed, monkeypatch, step_count=40):
    with ExitStack() as stack:
        connections = [stack.enter_context(graphmatch.connect()) for _ in range(3)]
        scenario = Scenario(connections, seed, monkeypatch)
        for _ in range(step_count):
            scenario.run_step()
            scenario.assert_connections_agree()


@pytest.mark.parametrize("seed", SEEDS)
def test_every_connection_answers_as_a_new_one_does(cluster, monkeypatch, seed):
    run_scenario(seed, monkeypatch)


@pytest.mark.parametrize(
    ("owner", "method", "replacement"),
    [
        (AnchorRepository, "fetch_down_masks", lambda *_: {}),
        (WorkingSet, "rollback", WorkingSet.commit),
        (Timeline, "invalidate_job", lambda *_: None),
    ],
)
def test_the_scenario_fails_without_an_invalidation(
    cluster, monkeypatch, owner, method, replacement
):
    monkeypatch.setattr(owner, method, replacement)
    with pytest.raises((AssertionError, KeyError)):
        for seed in range(3):
            run_scenario(seed, monkeypatch)


@pytest.fixture
def paused_policy(monkeypatch):
    """Register the policy `paused`, whose searches leave the lock and then call `on_search`."""
    callbacks = []

    def share_nothing(offers, count):
        if callbacks:
            thread = threading.Thread(target=callbacks.pop(0))
            thread.start()
            thread.join(10)
            assert not thread.is_alive(), "the search holds the ledger's lock"
        return {}

    monkeypatch.setitem(POLICIES, "paused", Policy(share=share_nothing))
    return callbacks


def test_a_dry_run_on_a_snapshot_does_not_block_a_writer(small, paused_policy):
    small.allocate_many(["node=1", "node=1"], dry_run=True)
    paused_policy.append(lambda: small.allocate("node=1", job_id="writer"))
    small.allocate("node=1", policy="paused", dry_run=True)
    assert [job.id for job in small.jobs()] == ["writer"]


def test_a_search_outside_the_lock_is_repeated_after_a_conflict(small, paused_policy, monkeypatch):
    monkeypatch.setattr(allocate, "LOCK_STEP_LIMIT", 0)
    # The first search, under the lock, reaches the policy before its first step.
    paused_policy += [lambda: None, lambda: small.adopt("rival", ["node0"])]
    job = small.allocate({"rspec": "node", "duration": 60}, policy="paused")
    assert isinstance(job, Job) and job.holds[0].path.endswith("/node1")
    assert job.end - job.start == pytest.approx(60)
    assert job.start >= small.job("rival").start
    assert small.check() == []


@pytest.mark.parametrize("operation", ["check", "export"])
def test_whole_graph_reads_include_the_writes_that_overlap_them(small, monkeypatch, operation):
    first, second = small.allocate_many(["node=2", "slot=3/core"])
    reader_class = GraphAudit if operation == "check" else exporter.StateReader
    scan, scan_count = reader_class.scan, 0

    def scan_between_writes(reader, transaction, ledger):
        nonlocal scan_count
        scan_count += 1
        small.release(first)  # each of these would wait for a lock that the scan held
        small.allocate("node=3")
        scan(reader, transaction, ledger)
        small.grow(second, 2)
        small.allocate("slot/core")

    with monkeypatch.context() as patch:
        patch.setattr(reader_class, "scan", scan_between_writes)
        result = small.check() if operation == "check" else export_bytes(small)
    assert scan_count == 1
    assert result == ([] if operation == "check" else export_bytes(small))
