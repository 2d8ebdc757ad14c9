"""The clusters that a trace is replayed on. Each is in a Neo4j, which a replay only reads."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from graphmatch.api import Cluster, connect
from graphmatch.embedded import Server
from graphmatch.embedded.home import Home
from graphmatch.embedded.settings import JVM_OPTION
from graphmatch.embedded.watchdog import watch_server
from graphmatch.model.errors import Conflict, InputError, Position
from graphmatch.model.resources import Inventory
from graphmatch.operations.recovery import finish_pending_load
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.readers import read_cluster
from graphmatch.simulation.trace import Trace
from graphmatch.store.database import LONG_TIMEOUT, ConnectionConfig, Database, Transaction
from graphmatch.store.ledger import Ledger, read_ledger

# The server runs each statement only a few times, so the JVM's optimizing compiler would double its
# CPU time for nothing. Its data need not survive a crash.
_TEMPORARY_SETTINGS = f"""\
{JVM_OPTION}=-XX:TieredStopAtLevel=1
db.checkpoint.interval.time=24h
db.tx_log.preallocate=false
"""


def build_header_inventory(trace: Trace) -> Inventory:
    """Return the machine of `MaxNodes` and `MaxProcs`. Without one, each node has one core."""
    core_count = trace.core_count or trace.node_count
    if not core_count:
        message = "it has no header MaxProcs or MaxNodes to describe the machine."
        raise InputError(message, Position(trace.source))
    node_count = min(trace.node_count or core_count, core_count)
    size, larger_count = divmod(core_count, node_count)
    nodes = [
        {"type": "node", "count": count, "contains": [{"type": "core", "count": cores}]}
        for count, cores in ((larger_count, size + 1), (node_count - larger_count, size))
        if count
    ]
    try:
        return read_cluster({"resources": [{"type": "cluster", "contains": nodes}]})
    except InputError as error:
        raise InputError(f"its header's machine: {error.message}", Position(trace.source)) from None


@contextmanager
def open_databases(machines: Sequence[Cluster | Inventory]) -> Iterator[list[ConnectionConfig]]:
    """Yield a database for each of `machines`. An inventory is loaded into a temporary server."""
    with ExitStack() as stack:
        homes = {}
        for index, machine in enumerate(machines):
            if isinstance(machine, Inventory):
                home = Path(stack.enter_context(TemporaryDirectory(prefix="graphmatch-replay-")))
                Home(home).user_settings.write_text(_TEMPORARY_SETTINGS, encoding="utf-8")
                stack.enter_context(watch_server(home))
                stack.callback(Server(home).stop, graceful=False)  # its data is deleted anyway
                homes[index] = home

        def prepare_database(index: int) -> ConnectionConfig:
            machine = machines[index]
            if isinstance(machine, Cluster):
                return machine.connection_config
            with connect(home=homes[index]) as cluster:
                cluster.load(machine)
                return cluster.connection_config

        with ThreadPoolExecutor(len(machines)) as executor:
            configs = list(executor.map(prepare_database, range(len(machines))))
        yield configs


@contextmanager
def open_idle_fork(config: ConnectionConfig) -> Iterator[UnitOfWork]:
    """Yield a private, complete working set of the cluster in `config`, without its jobs."""
    database = Database(lambda: config)
    try:
        transactions = TransactionManager(database, finish_pending_load)
        snapshot = transactions.build_snapshot()
        reader = _StatementReader(transactions, snapshot.stamp)
        uow = UnitOfWork(reader, reader.read_ledger(), 0, transactions.cache)
        uow.use_working_set(snapshot.working_set)
        uow.ledger.catalog.expiration = None  # it is on another clock than the trace
        uow.working_set.remove_holds(list(uow.working_set.holds_by_job))
        uow.working_set.commit()
        yield uow
    finally:
        database.close()


class _StatementReader(Transaction):
    """Runs each statement in a read-only transaction of its own, since a replay may take hours."""

    def __init__(self, transactions: TransactionManager, stamp: str) -> None:
        self._transactions, self._stamp = transactions, stamp

    def read_ledger(self) -> Ledger:
        return self._transactions.database.run_transaction(self._read_same_ledger, read=True)

    def run(self, text: str, parameters: Mapping[str, Any]) -> list[Any]:
        def run_statement(transaction: Transaction) -> list[Any]:
            rows = transaction.run(text, parameters)
            self._read_same_ledger(transaction)
            return rows

        return self._transactions.database.run_transaction(run_statement, LONG_TIMEOUT, read=True)

    def _read_same_ledger(self, transaction: Transaction) -> Ledger:
        ledger = read_ledger(transaction, self._transactions.ledger, lock=False)
        if ledger.stamp != self._stamp:
            raise Conflict("the cluster was reloaded during the replay. Replay it again.")
        self._transactions.ledger = ledger
        return ledger
