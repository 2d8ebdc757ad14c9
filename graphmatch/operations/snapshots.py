"""Complete working sets that outlive their transaction, validated by the ledger."""

import math
from dataclasses import dataclass
from threading import BoundedSemaphore, Condition

from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.working_set import WorkingSet
from graphmatch.store.ledger import Ledger

MAX_FORKS = 2  # at a time. With the writers' snapshot, this bounds a connection's memory.
MAX_CATCH_UP_EVENTS = 10_000  # more would keep the lock for too long
_HANDOVER_TIMEOUT_SECONDS = 1


@dataclass
class Snapshot:
    """The cluster and its live holds as of the event `event_id` of the load `stamp`."""

    working_set: WorkingSet
    stamp: str
    event_id: int
    status_stamp: str | None
    is_new: bool = False  # just read, so that reading it again would not shorten the catch-up

    @staticmethod
    def from_ledger(working_set: WorkingSet, ledger: Ledger, is_new: bool = False) -> Snapshot:
        return Snapshot(
            working_set, ledger.stamp, ledger.last_event_id, ledger.status_stamp, is_new
        )

    def is_current(self, ledger: Ledger) -> bool:
        return (self.stamp, self.event_id) == (ledger.stamp, ledger.last_event_id)

    def catch_up(self, uow: UnitOfWork) -> bool:
        """Apply the changes up to `uow.ledger`, which must be locked, or return False."""
        ledger, working_set = uow.ledger, self.working_set
        limit, self.is_new = math.inf if self.is_new else MAX_CATCH_UP_EVENTS, False
        if self.is_current(ledger):
            return True
        event_count = ledger.last_event_id - self.event_id
        if self.stamp != ledger.stamp or not 0 <= event_count <= limit:
            return False
        changes = uow.anchors.fetch_job_changes(self.event_id, working_set.anchors)
        if changes.event_count != event_count:  # some were pruned
            return False
        working_set.remove_holds(changes.holds_by_job)
        for job_id, holds in changes.holds_by_job.items():
            if holds:
                working_set.add_holds(job_id, holds)
        if self.status_stamp != ledger.status_stamp:
            down_masks = uow.anchors.fetch_down_masks(working_set.anchors)
            for anchor in working_set.anchors.values():
                if anchor.down != (mask := down_masks.get(anchor, 0)):
                    working_set.set_down(anchor, mask)
        working_set.commit()
        self.event_id, self.status_stamp = ledger.last_event_id, ledger.status_stamp
        return True


class SnapshotPool:
    """A connection's snapshots. Each is used by one thread at a time, through a `SnapshotLease`."""

    def __init__(self) -> None:
        self.fork_limiter = BoundedSemaphore(MAX_FORKS)
        self._condition = Condition()
        self._idle: list[Snapshot] = []  # the most recently used one is last
        self._writer_count = 0  # of the snapshots that write transactions have leased
        self._fetch_cost = 0  # of the transactions that had no snapshot

    @property
    def has_idle_snapshot(self) -> bool:
        return bool(self._idle)

    def take(self, is_writer: bool) -> Snapshot | None:
        """Remove and return an idle snapshot, if there is one.

        A writer waits for another writer's: that one has lost the ledger's lock, so it is done.
        """
        with self._condition:
            if is_writer:
                self._condition.wait_for(lambda: not self._writer_count, _HANDOVER_TIMEOUT_SECONDS)
            if not self._idle:
                return None
            self._writer_count += is_writer
            return self._idle.pop()

    def put(self, snapshot: Snapshot | None, ends_writer_lease: bool = False) -> None:
        with self._condition:
            self._writer_count -= ends_writer_lease
            if snapshot:
                same_load = [idle for idle in self._idle if idle.stamp == snapshot.stamp]
                by_age = sorted([*same_load, snapshot], key=lambda idle: idle.event_id)
                self._idle = by_age[-MAX_FORKS - 1 :]
            self._condition.notify_all()

    def add_fetch_cost(self, cost: int) -> None:
        with self._condition:
            self._fetch_cost += cost

    def claim_build(self, anchor_count: int) -> bool:
        """Return True, to one caller, once fetching pages has cost as much as a snapshot would."""
        with self._condition:
            if self._idle or self._fetch_cost < anchor_count:
                return False
            self._fetch_cost = 0
            return True


class SnapshotLease:
    """One call's use of a snapshot. Leaving the block undoes whatever was not committed."""

    def __init__(self, pool: SnapshotPool) -> None:
        self._pool = pool
        self._is_writer_lease = False
        self.snapshot: Snapshot | None = None

    def __enter__(self) -> SnapshotLease:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # An asynchronous exception, such as Ctrl-C, may have interrupted an update of the set.
        snapshot = self.snapshot if error is None or isinstance(error, Exception) else None
        self.snapshot = None
        try:
            if snapshot:
                snapshot.working_set.rollback()
                self.snapshot = snapshot
        finally:
            self._pool.put(self.snapshot, self._is_writer_lease)

    def attach(self, uow: UnitOfWork) -> None:
        """Give `uow`, which holds the lock, an up-to-date snapshot if there is one."""
        if self.snapshot is None and not self._is_writer_lease:
            self.snapshot = self._pool.take(is_writer=True)
            self._is_writer_lease = self.snapshot is not None
        self.update(uow)

    def update(self, uow: UnitOfWork) -> None:
        """Bring the leased snapshot up to `uow`, which holds the lock, or else drop it."""
        snapshot, self.snapshot = self.snapshot, None  # dropped if catching up fails
        if snapshot:
            snapshot.working_set.rollback()  # of an attempt that was retried
            if snapshot.catch_up(uow):
                self.snapshot = snapshot
                uow.use_working_set(snapshot.working_set)

    def commit(self, uow: UnitOfWork) -> None:
        """Keep the working set of `uow`, whose changes are stored, if it is complete."""
        working_set, self.snapshot = uow.working_set, None
        if working_set.index:
            working_set.commit()
            self.snapshot = Snapshot.from_ledger(working_set, uow.ledger)
        else:
            self._pool.add_fetch_cost(working_set.fetch_cost)
