"""Numbers a transaction's events, and buffers them until they are written."""

import uuid
from collections.abc import Mapping
from typing import Any

from graphmatch.formats.json_codec import encode_json
from graphmatch.store.database import Transaction
from graphmatch.store.ledger import Ledger
from graphmatch.store.repositories.ledger import EventRecord

# After one of these events on the real clock, the job and all earlier ones run on that clock.
_CLOCK_BINDING_EVENTS = frozenset({"allocated", "reserved", "maintenance", "started", "renewed"})


class EventLog:
    def __init__(self) -> None:
        self.pending: list[EventRecord] = []

    def append(
        self,
        ledger: Ledger,
        kind: str,
        time: float,
        job_id: str | None,
        owner: str | None,
        details: Mapping[str, Any],
    ) -> None:
        """Buffer an event, and advance `ledger.last_event_id` to its id."""
        ledger.last_event_id += 1
        if kind in _CLOCK_BINDING_EVENTS and ledger.simulated_time is None:
            ledger.real_clock_event = ledger.last_event_id
        text = encode_json(details).decode() if details else None
        self.pending.append(EventRecord(ledger.last_event_id, time, kind, job_id, owner, text))

    def drain(self, transaction: Transaction) -> list[EventRecord]:
        """Return and clear the buffer. Its last event gets the commit token of `transaction`."""
        events, self.pending = self.pending, []
        if events:
            commit_token = uuid.uuid4().hex
            events[-1] = events[-1]._replace(commit_token=commit_token)
            transaction.commit_token = {"id": events[-1].id, "receipt": commit_token}
        return events
