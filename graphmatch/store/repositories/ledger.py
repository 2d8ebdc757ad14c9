"""Writes the ledger together with the records that it numbers, in one statement."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from graphmatch.model.anchors import Anchor
from graphmatch.model.catalog import Catalog
from graphmatch.store.database import Transaction
from graphmatch.store.job_records import JobRecord, to_rows
from graphmatch.store.ledger import Ledger

# The stored property name of each mutable `Ledger` field.
_MUTABLE_FIELDS = frozendict(
    jobs="job_counter",
    events="last_event_id",
    due="next_expiry",
    clock="simulated_time",
    health="status_stamp",
    real_clock_event="real_clock_event",
)


class EventRecord(NamedTuple):
    id: int
    time: float
    kind: str
    job: str | None = None
    owner: str | None = None
    details: str | None = None  # JSON
    commit_token: str | None = None  # on a transaction's last event; see `Transaction`


class FreeCountUpdate(NamedTuple):
    properties: Mapping[str, Any]
    nodes: list[tuple[str, int]]  # the path and the packing order of each node with these counts


class LedgerRepository:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def write(
        self,
        ledger: Ledger,
        new_jobs: list[JobRecord],
        free_counts: Mapping[Anchor, Mapping[str, Any]],
        events: list[EventRecord],
    ) -> None:
        updates: dict[tuple[Any, ...], FreeCountUpdate] = {}
        for node, counts in free_counts.items():
            key = tuple(counts.items())
            if key not in updates:
                updates[key] = FreeCountUpdate(counts, [])
            updates[key].nodes.append((node.path, node.order))
        self._transaction.fetch_rows(
            "reserve",
            ledger={key: getattr(ledger, name) for key, name in _MUTABLE_FIELDS.items()},
            jobs=[(job.properties, to_rows(job.holds)) for job in new_jobs],
            counts=to_rows(updates.values()),
            events=to_rows(events),
        )

    def write_catalog(self, stamp: str, catalog: Catalog) -> None:
        self._transaction.fetch_rows("put_catalog", stamp=stamp, catalog=catalog.to_text())
