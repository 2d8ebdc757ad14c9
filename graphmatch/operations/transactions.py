"""Runs each operation's work in a transaction, on a new `UnitOfWork`."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from graphmatch.model.errors import Conflict, NoCluster, Unavailable
from graphmatch.model.units import round_amount
from graphmatch.operations.caches import ConnectionCache
from graphmatch.operations.snapshots import Snapshot, SnapshotLease, SnapshotPool
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.store.database import LONG_TIMEOUT, Database, Transaction
from graphmatch.store.ledger import Ledger, LoadPending, read_ledger


class TransactionManager:
    """The state of one connection: its database, its caches and the last ledger that it read."""

    def __init__(self, database: Database, finish_pending_load: Callable[[Database], None]) -> None:
        self._finish_pending_load = finish_pending_load
        self.database = database
        self.cache = ConnectionCache()
        self.snapshots = SnapshotPool()
        self.ledger: Ledger | None = None

    def run_transaction[T](
        self, work: Callable[[Transaction], T], timeout: float | None = None
    ) -> T:
        """Run `work`, which reads the ledger, once no load, import or reset is unfinished."""
        while True:
            try:
                return self.database.run_transaction(work, timeout)
            except LoadPending:
                self._finish_pending_load(self.database)

    def run_write_transaction[T](
        self,
        work: Callable[[UnitOfWork], T],
        now: float | None = None,
        *,
        inherit_clock: bool = False,
        ids: Sequence[str] = (),
        timeout: float | None = None,
    ) -> T:
        """Lock the ledger, release the lapsed jobs, call `work`, and commit its changes.

        `now` is a simulated time. Without it, `inherit_clock` keeps the ledger's simulated time,
        if it has one, in place of the wall clock. While a job on the real clock is live, work at a
        simulated time must roll back, or else Conflict is raised. `Ledger.taken` gets the `ids`
        that exist.
        """

        def run_locked(transaction: Transaction) -> tuple[T, UnitOfWork, bool]:
            ledger = self.ledger = read_ledger(transaction, self.ledger, ids)
            last_event = ledger.last_event_id
            clock = ledger.simulated_time if inherit_clock and now is None else now
            uow = UnitOfWork(transaction, ledger, resolve_current_time(clock), self.cache)
            lease.attach(uow)
            real_clock_job = None
            if clock is not None and ledger.simulated_time is None:
                real_clock_job = uow.jobs.find_real_clock_job(ledger.real_clock_event)
            ledger.simulated_time = clock
            uow.release_lapsed_jobs()
            result = work(uow)
            if transaction.should_commit:
                if real_clock_job is not None:
                    raise Conflict(
                        f'job "{real_clock_job}" runs on the real clock, so nothing can be written '
                        "at a simulated time (now). Make it a dry run, or simulate on a copy: "
                        "load the cluster with another GRAPHMATCH_HOME, or connect(home=...)."
                    )
                uow.flush()
            return result, uow, transaction.should_commit or uow.ledger.last_event_id == last_event

        with SnapshotLease(self.snapshots) as lease:
            if self.ledger and self.snapshots.claim_build(self.ledger.catalog.anchor_count):
                lease.snapshot = self.build_snapshot()
            result, uow, is_stored = self.run_transaction(run_locked, timeout)
            if is_stored:
                lease.commit(uow)
        return result

    def build_snapshot(self) -> Snapshot:
        """Read every anchor without the lock.

        Writers may change jobs meanwhile. Their events follow the snapshot's `event_id`, so its
        first catch-up, which always precedes its use, replaces whatever was read of those jobs.
        """

        def read_locked_ledger(transaction: Transaction) -> Ledger:
            transaction.should_commit = False
            return read_ledger(transaction, self.ledger)

        def read_anchors(ledger: Ledger | None, transaction: Transaction) -> Snapshot:
            ledger = ledger or read_locked_ledger(transaction)
            working_set = UnitOfWork(transaction, ledger, 0, self.cache).working_set
            working_set.complete(ledger.catalog)
            return Snapshot.from_ledger(working_set, ledger, is_new=True)

        ledger = self.run_transaction(read_locked_ledger)
        try:
            return self.run_transaction(partial(read_anchors, ledger), LONG_TIMEOUT)
        except Exception:
            # A row of a half-visible commit or of a replaced graph may be inconsistent.
            return self.run_transaction(partial(read_anchors, None), LONG_TIMEOUT)

    def run_read_transaction[T](
        self,
        work: Callable[[UnitOfWork], T],
        now: float | None = None,
        *,
        timeout: float | None = None,
    ) -> T:
        """Call `work` without the lock; if a writer committed meanwhile, again with the lock.

        The final check takes the lock, to wait for a commit of which `work` may have seen a part.
        `now` defaults to the ledger's simulated time, or else the wall clock.
        """
        stamp = None

        def call_work(transaction: Transaction, ledger: Ledger) -> T:
            current_time = resolve_current_time(ledger.simulated_time if now is None else now)
            return work(UnitOfWork(transaction, ledger, current_time, self.cache))

        def run_unlocked(transaction: Transaction) -> tuple[T] | None:
            nonlocal stamp
            stamp = None
            ledger = self.ledger = read_ledger(transaction, self.ledger, lock=False)
            if (
                ledger.simulated_time is None
                and ledger.next_expiry is not None
                and ledger.next_expiry <= get_wall_clock_time()
            ):
                return None
            stamp = ledger.stamp
            result = call_work(transaction, ledger)
            latest = read_ledger(transaction, ledger)
            return (
                (result,)
                if (latest.stamp, latest.last_event_id) == (stamp, ledger.last_event_id)
                else None
            )

        try:
            if validated := self.run_transaction(run_unlocked, timeout):
                return validated[0]
        except Unavailable:
            raise
        except Exception:
            # `work` may have failed on a graph that a load, import or reset was replacing.
            if stamp is None or self._read_stamp() == stamp:
                raise
        return self.run_write_transaction(
            lambda uow: call_work(uow.transaction, uow.ledger), inherit_clock=True, timeout=timeout
        )

    def retry_across_loads[T](self, read: Callable[[], T]) -> T:
        """Call `read`, which takes no lock, again if a load, import or reset overlapped it."""
        stamp = self._read_stamp()
        while True:
            previous_stamp = stamp
            try:
                result = read()
            except LoadPending:
                stamp = self._read_stamp()
            except Unavailable:
                raise
            except Exception:
                if (stamp := self._read_stamp()) == previous_stamp:
                    raise
            else:
                if (stamp := self._read_stamp()) == previous_stamp:
                    return result

    def _read_stamp(self) -> str | None:
        """Return the ledger's stamp, or None if there is no cluster."""
        try:
            self.ledger = ledger = self.run_transaction(
                lambda transaction: read_ledger(transaction, self.ledger, lock=False)
            )
        except NoCluster:
            return None
        return ledger.stamp


def resolve_current_time(simulated_time: float | None) -> float:
    return get_wall_clock_time() if simulated_time is None else simulated_time


def get_wall_clock_time() -> float:
    return round_amount(round(time.time(), 3))
