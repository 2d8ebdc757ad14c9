"""Runs read-only work on a snapshot, outside the ledger's lock."""

from collections.abc import Callable

from graphmatch.model.errors import Unavailable
from graphmatch.operations.snapshots import SnapshotLease
from graphmatch.operations.transactions import TransactionManager, resolve_current_time
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.store.database import LONG_TIMEOUT, Transaction
from graphmatch.store.ledger import Ledger, read_ledger


def run_on_fork[T](
    transactions: TransactionManager, work: Callable[[UnitOfWork], T], now: float | None
) -> T:
    """Call `work` on a private, up-to-date snapshot whose changes are undone afterwards.

    The lock is taken only to catch up, and not at all if nothing has changed.
    """
    while True:
        with transactions.snapshots.fork_limiter, SnapshotLease(transactions.snapshots) as lease:
            lease.snapshot = transactions.snapshots.take(is_writer=False)
            result = _try_fork(transactions, lease, work, now, None)
            if result is None:
                ledger = _update_snapshot(transactions, lease, now)
                result = _try_fork(transactions, lease, work, now, ledger)
            if result:
                return result[0]


def _try_fork[T](
    transactions: TransactionManager,
    lease: SnapshotLease,
    work: Callable[[UnitOfWork], T],
    now: float | None,
    snapshot_ledger: Ledger | None,
) -> tuple[T] | None:
    """Return the result of `work`, or None if the snapshot is out of date or a load overlapped.

    Without `snapshot_ledger`, the snapshot must match the stored ledger.
    """
    snapshot = lease.snapshot
    if snapshot is None:
        return None

    def run_unlocked(transaction: Transaction) -> tuple[T] | None:
        transaction.should_commit = False
        ledger = snapshot_ledger or read_ledger(transaction, transactions.ledger, lock=False)
        current_time = resolve_current_time(now)
        is_due = ledger.next_expiry is not None and ledger.next_expiry <= current_time
        if not snapshot_ledger and (is_due or not snapshot.is_current(ledger)):
            return None
        ledger.simulated_time = now
        uow = UnitOfWork(transaction, ledger, current_time, transactions.cache)
        uow.use_working_set(snapshot.working_set)
        try:  # `work` reads edges, names and properties, which a load may be replacing
            result = (work(uow),)
        except Unavailable:
            raise
        except Exception:
            if read_ledger(transaction, ledger, lock=False).stamp == ledger.stamp:
                raise
            return None
        return (
            result if read_ledger(transaction, ledger, lock=False).stamp == ledger.stamp else None
        )

    return transactions.run_transaction(run_unlocked, LONG_TIMEOUT)


def _update_snapshot(
    transactions: TransactionManager, lease: SnapshotLease, now: float | None
) -> Ledger:
    """Give `lease` a snapshot without the jobs that have lapsed at `now`; return its ledger."""

    def catch_up(transaction: Transaction) -> Ledger:
        transaction.should_commit = False
        ledger = transactions.ledger = read_ledger(transaction, transactions.ledger)
        uow = UnitOfWork(transaction, ledger, resolve_current_time(now), transactions.cache)
        lease.update(uow)
        if lease.snapshot:
            uow.release_lapsed_jobs()
            uow.working_set.override_stored_counts()
        return ledger

    if lease.snapshot:
        ledger = transactions.run_transaction(catch_up)
    while not lease.snapshot:
        lease.snapshot = transactions.build_snapshot()
        ledger = transactions.run_transaction(catch_up)
    return ledger
