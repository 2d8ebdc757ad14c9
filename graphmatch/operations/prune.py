"""Deletes old history in batches of one transaction each, so that other operations can proceed."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from operator import attrgetter
from typing import Any

from graphmatch.formats import times
from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import Conflict, InputError
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.store import paging
from graphmatch.store.loader_lock import delete_abandoned_chunks


@dataclass(frozen=True)
class PruneReport:
    """The number of deleted records of each kind."""

    jobs: int = 0
    holds: int = 0
    events: int = 0
    resources: int = 0  # retired resources, which a load had removed
    waiting_for: tuple[str, ...] = ()  # the subscribers that have not acknowledged old events

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"waiting_for": list(self.waiting_for)}


def prune_history(
    transactions: TransactionManager, older_than: object, now: float | None
) -> PruneReport:
    """Delete released jobs and events older than `older_than`, and unused retired resources."""
    age = times.parse_offset(older_than)
    if age < 0:
        raise InputError(f"an age must be 0 or more, not {describe_value(older_than)}.")
    if now is not None and transactions.run_read_transaction(_is_on_real_clock):
        raise Conflict(
            "this cluster's jobs ran on the real clock, so they cannot be pruned at a simulated "
            "time (now). Leave now out, and give a shorter age."
        )
    timestamp, ledger = transactions.run_write_transaction(
        lambda uow: (uow.now, uow.ledger), now, inherit_clock=True
    )
    cutoff = timestamp - age
    delete_abandoned_chunks(transactions.database)

    def run_step[T](work: Callable[[UnitOfWork], T]) -> T:
        def run_on_same_cluster(uow: UnitOfWork) -> T:
            if uow.ledger.stamp != ledger.stamp:
                raise Conflict("the cluster was loaded meanwhile. Prune again.")
            return work(uow)

        return transactions.run_write_transaction(run_on_same_cluster, now, inherit_clock=True)

    jobs = holds = events = resources = 0
    before_number: int | None = ledger.last_event_id + 1
    while before_number:
        before_number, hold_counts = run_step(partial(_prune_jobs, cutoff, before_number))
        jobs, holds = jobs + len(hold_counts), holds + sum(hold_counts)
    while count := run_step(_prune_retired_resources):
        resources += count
    while True:
        count, waiting_for = run_step(partial(_prune_events, cutoff, ledger.last_event_id))
        events += count
        if not count:
            return PruneReport(jobs, holds, events, resources, tuple(waiting_for))


def _is_on_real_clock(uow: UnitOfWork) -> bool:
    return uow.ledger.simulated_time is None and uow.ledger.real_clock_event > 0


def _prune_jobs(cutoff: float, before_number: int, uow: UnitOfWork) -> tuple[int | None, list[int]]:
    """Delete one batch of jobs released by `cutoff` and numbered below `before_number`.

    Return the next `before_number` (None at the end) and the hold count of each deleted job.
    """
    next_number = uow.jobs.find_number_before(before_number, paging.BATCH_SIZE // 4)
    minimum_number = max(next_number or before_number, _get_protected_event(uow) + 1)
    prunable = uow.jobs.list_prunable(minimum_number, before_number, cutoff)
    batch = next(paging.iter_batches(prunable, attrgetter("hold_count")), [])
    if batch:
        uow.jobs.delete([job.id for job in batch])
        uow.record_event("pruned", jobs=len(batch))
    return next_number if batch == prunable else batch[-1].number, [job.hold_count for job in batch]


def _get_protected_event(uow: UnitOfWork) -> int:
    """Return the last event up to which a simulated time must not remove jobs or events."""
    return 0 if uow.ledger.simulated_time is None else uow.ledger.real_clock_event


def _prune_retired_resources(uow: UnitOfWork) -> int:
    count = uow.jobs.delete_retired_resources(paging.BATCH_SIZE)
    if count:
        uow.record_event("pruned", resources=count)
    return count


def _prune_events(cutoff: float, newest_id: int, uow: UnitOfWork) -> tuple[int, list[str]]:
    """Delete one batch of acknowledged events up to the time `cutoff` and the id `newest_id`.

    Only a prefix of the log is deleted, so that the remaining ids are contiguous. Return the number
    of deleted events and the names of the lagging subscribers.
    """
    last_pruned_id = uow.events.get_last_pruned_id()
    if _get_protected_event(uow) > last_pruned_id:
        return 0, []
    rows = uow.events.list_times(last_pruned_id, min(newest_id, last_pruned_id + paging.BATCH_SIZE))
    # Skip events after `uow.now`: a simulation's first load has a wall-clock time, and must not
    # block the pruning of all later events.
    last_old_id = last_pruned_id
    for event_id, timestamp in rows:
        if timestamp <= cutoff:
            last_old_id = event_id
        elif timestamp <= uow.now:
            break
    lagging_cursors = {
        name: cursor
        for name, cursor in uow.subscribers.get_cursors().items()
        if max(cursor, last_pruned_id) < last_old_id
    }
    last_id = max(last_pruned_id, min([last_old_id, *lagging_cursors.values()]))
    if last_id > last_pruned_id:
        uow.events.delete_through(last_id)
        uow.record_event("pruned", events=last_id - last_pruned_id)
    return last_id - last_pruned_id, sorted(lagging_cursors)
