"""Reads and prunes the event log. `LedgerRepository.write` appends to it."""

from typing import NamedTuple

import msgspec

from graphmatch.model.jobs import Event
from graphmatch.store.database import Transaction


class EventSpan(NamedTuple):
    first: int  # the next event's id, if none is stored
    last: int
    due: float | None  # when a job on the real clock may next lapse


class EventRepository:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def list_after(self, after: int, limit: int) -> list[Event]:
        rows = self._transaction.fetch_value("events", after=after, limit=limit)
        return [
            Event(event_id, time, kind, job_id, owner, msgspec.json.decode(details or "{}"))
            for event_id, time, kind, job_id, owner, details in rows
        ]

    def list_times(self, after: int, last: int) -> list[tuple[int, float]]:
        """Return the id and the time of each event in `(after, last]`, in order."""
        return list(
            map(tuple, self._transaction.fetch_value("event_times", after=after, last=last))
        )

    def get_span(self) -> EventSpan | None:
        """Return the range of the stored events, or None if no cluster is completely loaded."""
        rows = self._transaction.fetch_rows("event_span")
        return EventSpan(*rows[0]) if rows else None

    def get_last_pruned_id(self) -> int:
        return int(self._transaction.fetch_value("last_pruned_event"))

    def delete_through(self, last: int) -> None:
        self._transaction.fetch_rows("prune_events", last=last)
