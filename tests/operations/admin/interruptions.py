"""Operations to interrupt, and a client that crashes or pauses at a chosen point of one."""

import io
from collections.abc import Callable
from contextlib import contextmanager
from itertools import count
from threading import Lock
from typing import NamedTuple

from graphmatch import NoCluster
from graphmatch.api import Cluster
from graphmatch.config import DATA_DIRECTORY
from tests.operations.admin.databases import open_database

SLURM_FILES = [
    DATA_DIRECTORY / f"fixtures/slurm/{name}.txt" for name in ("nodes", "jobs", "reservations")
]
SLURM_TIME = 1748856600  # 2025-06-02T09:30 in UTC


class ClientCrash(BaseException):
    pass


@contextmanager
def connect_with_hook(hook, **options):
    """Connect a client that calls `hook(point)` after each statement and each transaction."""
    database = open_database(**options)
    with Cluster(database) as client:
        run_transaction = database.run_transaction

        def run_transaction_with_hook(work, *arguments, **keywords):
            def run_work_with_hook(transaction):
                run = transaction.run

                def run_with_hook(text, parameters):
                    rows = run(text, parameters)
                    hook(text)
                    return rows

                transaction.run = run_with_hook
                return work(transaction)

            result = run_transaction(run_work_with_hook, *arguments, **keywords)
            hook("end of transaction")
            return result

        database.run_transaction = run_transaction_with_hook
        yield client


def run_until_crash(operation, point_index):
    """Return whether the client crashed, which it does at hook call `point_index`.

    Every later call fails too, so its cleanup commits nothing, as after SIGKILL.
    """
    calls, lock = count(), Lock()

    def raise_at_index(_):
        with lock:
            if next(calls) >= point_index:
                raise ClientCrash

    try:
        with connect_with_hook(raise_at_index) as client:
            operation(client)
    except ClientCrash:
        return True
    return False


def describe_cluster(rack, nodes):
    node = {"type": "node", "names": nodes, "contains": [{"type": "core", "count": 2}]}
    spare = {"type": "node", "name": "spare", "contains": [{"type": "core"}]}
    return {"resources": [{"type": "rack", "name": rack, "contains": [node]}, spare]}


def export_bytes(cluster):
    stream = io.BytesIO()
    cluster.export_backup(stream)
    return stream.getvalue()


def read_state(cluster):
    """Return the resources, jobs and subscribers, or None if there is no cluster."""
    jobs = cluster.jobs()  # first, since an empty list must not hide an unfinished import
    try:
        return cluster.inventory(), jobs, cluster.subscribers()
    except NoCluster:
        assert jobs == []
        return None


def create_history(cluster):
    cluster.load(describe_cluster("rack0", "n[1-3]"))
    cluster.adopt("retired", ["n3"], now=0)
    cluster.adopt("parent", ["n1"], now=0)
    cluster.allocate("core=1", job_id="child", within="parent", now=0)
    cluster.release_many(["retired", "parent"], now=5)
    cluster.load(describe_cluster("rack0", "n[1-2]"))
    cluster.adopt("live", ["spare"], now=10)
    cluster.set_status("n2", "down")
    cluster.acknowledge("billing", 6)


class Scenario(NamedTuple):
    """`prepare(cluster)` creates the old state, and returns the operation to interrupt."""

    prepare: Callable
    is_atomic: bool = True


def prepare_import(cluster):
    cluster.load(describe_cluster("rack9", "m[1-2]"))
    cluster.adopt("restored", ["m1"], now=0)
    cluster.acknowledge("audit", 1)
    backup = export_bytes(cluster)
    cluster.reset()
    return lambda client: client.import_backup(io.BytesIO(backup), replace=True)


def prepare_replacing_import(cluster):
    operation = prepare_import(cluster)
    create_history(cluster)
    return operation


def prepare_first_load(_):
    return lambda client: client.load(describe_cluster("rack0", "n[1-2]"))


def prepare_reload(cluster):
    create_history(cluster)
    return lambda client: client.load(describe_cluster("rack1", "n[2-4]"))


def prepare_reset(cluster):
    create_history(cluster)
    return lambda client: client.reset()


def prepare_prune(cluster):
    create_history(cluster)
    return lambda client: client.prune(0, now=20)


def prepare_first_sync(_):
    return lambda client: client.sync(SLURM_FILES, timezone="UTC", now=SLURM_TIME)


def prepare_sync(cluster):
    """The sync releases, changes and adopts jobs, changes nodes, and sets a status."""
    nodes, jobs, _ = (path.read_text() for path in SLURM_FILES)
    nodes = nodes.replace("+DRAIN", "").replace("cpu04", "cpu09")
    jobs = jobs.replace("JobId=101", "JobId=901").replace("user2(", "user9(")
    cluster.sync([(nodes, "nodes"), (jobs, "jobs")], timezone="UTC", now=SLURM_TIME)
    return prepare_first_sync(cluster)


SCENARIOS = {
    "replacing import": Scenario(prepare_replacing_import),
    "first import": Scenario(prepare_import),
    "first load": Scenario(prepare_first_load),
    "reload": Scenario(prepare_reload),
    "reset": Scenario(prepare_reset),
    "prune": Scenario(prepare_prune, is_atomic=False),
    "first sync": Scenario(prepare_first_sync, is_atomic=False),
    "sync": Scenario(prepare_sync, is_atomic=False),
}


class ScenarioRunner:
    """Runs a scenario once without interruption, to learn its old and its new state."""

    def __init__(self, cluster, name):
        self._cluster, self._scenario = cluster, SCENARIOS[name]
        cluster.reset()
        self.operation = self._scenario.prepare(cluster)
        self.old_state = read_state(cluster)
        self._old_backup = self.old_state and export_bytes(cluster)
        self.operation(cluster)
        self.new_state = read_state(cluster)
        assert self.new_state != self.old_state
        self.restore_old_state()

    def restore_old_state(self):
        if self._old_backup:
            self._cluster.import_backup(io.BytesIO(self._old_backup), replace=True)
        else:
            self._cluster.reset()

    def verify_state(self):
        """Assert that an interruption lost nothing. Return "old", "new" or "partial"."""
        cluster = self._cluster
        state = read_state(cluster)
        assert cluster.check() == []
        if state == self.old_state:
            return "old"
        if state != self.new_state:
            assert not self._scenario.is_atomic
            old_jobs = self.old_state[1] if self.old_state else []
            assert all(job in state[1] for job in old_jobs if job in self.new_state[1])
            self.operation(cluster)
            assert (read_state(cluster), cluster.check()) == (self.new_state, [])
        self.restore_old_state()
        return "new" if state == self.new_state else "partial"
