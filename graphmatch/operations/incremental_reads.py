"""Reads the whole graph as of one moment, while holding the ledger's lock only briefly."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

from graphmatch.operations.transactions import TransactionManager
from graphmatch.store.database import LONG_TIMEOUT, Transaction
from graphmatch.store.ledger import Ledger, read_ledger
from graphmatch.store.repositories.events import EventRepository


class IncrementalReader(Protocol):
    def scan(self, transaction: Transaction, ledger: Ledger) -> None:
        """Read the bulk of the graph anew. Jobs that change after `ledger` may be inconsistent."""

    def update(self, transaction: Transaction, ledger: Ledger, changed_ids: list[str]) -> bool:
        """Under the lock, reread the jobs `changed_ids`. Return False if that does not suffice."""


def read_incrementally(transactions: TransactionManager, reader: IncrementalReader) -> Ledger:
    """Run `reader`, and return the ledger as of its result.

    If a load or a prune overlaps the scan, the scan is repeated under the lock.
    """

    def run_rolled_back[T](work: Callable[[Transaction], T]) -> T:
        def run_work(transaction: Transaction) -> T:
            transaction.should_commit = False
            return work(transaction)

        return transactions.run_transaction(run_work, LONG_TIMEOUT)

    def update_reader(transaction: Transaction) -> Ledger | None:
        ledger = read_ledger(transaction, initial)
        event_count = ledger.last_event_id - initial.last_event_id
        if ledger.stamp != initial.stamp:
            return None
        events = EventRepository(transaction).list_after(initial.last_event_id, event_count)
        if any(event.kind == "pruned" for event in events):
            return None
        changed_ids = list(dict.fromkeys(event.job for event in events if event.job))
        return ledger if reader.update(transaction, ledger, changed_ids) else None

    def read_locked(transaction: Transaction) -> Ledger:
        ledger = read_ledger(transaction, initial)
        reader.scan(transaction, ledger)
        reader.update(transaction, ledger, [])
        return ledger

    initial = run_rolled_back(lambda transaction: read_ledger(transaction, transactions.ledger))
    # An error may come from a half-visible commit. If it does not, it recurs under the lock.
    with suppress(Exception):
        run_rolled_back(partial(reader.scan, ledger=initial))
        if ledger := run_rolled_back(update_reader):
            return ledger
    return run_rolled_back(read_locked)
