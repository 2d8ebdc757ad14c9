"""Reads the job history for an export, and writes jobs, events and subscribers for an import."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from graphmatch.store.anchoring import Anchoring
from graphmatch.store.database import Transaction
from graphmatch.store.job_records import to_rows
from graphmatch.store.paging import BATCH_SIZE, iter_job_rows
from graphmatch.store.resources import read_anchoring


class HoldHistoryRecord(NamedTuple):
    """One `HOLDS` or `HELD` edge, as job_histories.cypher returns it."""

    path: str
    type: str
    amount: float
    exclusive: bool
    start: float
    end: float | None
    phase: bool
    dropped: bool
    retired: bool


class RestoredJob(NamedTuple):
    """One row of restore_jobs.cypher, which names the fields of each hold."""

    properties: dict[str, Any]
    live_holds: Sequence[tuple[Any, ...]]
    past_holds: Sequence[tuple[Any, ...]]
    retired_holds: Sequence[tuple[Any, ...]]


class RetiredResource(NamedTuple):
    path: str
    name: str
    type: str


class BackupRepository:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def read_cluster(self) -> Anchoring:
        return read_anchoring(self._transaction, self._transaction.fetch_value("stored_anchors"))

    def iter_job_histories(self) -> Iterator[tuple[dict[str, Any], list[HoldHistoryRecord]]]:
        """Yield the properties of each job and its live and past holds, in order of arrival."""
        transaction, after = self._transaction, 0
        while after is not None:
            ids, after = transaction.fetch_rows("job_ids_page", after=after, limit=BATCH_SIZE)[0]
            yield from self.iter_histories_by_id(ids)

    def iter_histories_by_id(
        self, ids: Sequence[str]
    ) -> Iterator[tuple[dict[str, Any], list[HoldHistoryRecord]]]:
        for properties, rows in iter_job_rows(self._transaction, ids, "job_histories"):
            yield properties, list(map(HoldHistoryRecord._make, rows))

    def create_retired_resources(self, resources: Iterable[RetiredResource]) -> list[str]:
        """Create a `(:Retired)` node for each of `resources`, and return their element ids."""
        return list(self._transaction.fetch_value("restore_retired", resources=to_rows(resources)))

    def create_jobs(self, jobs: list[RestoredJob]) -> None:
        self._transaction.fetch_rows("restore_jobs", jobs=to_rows(jobs))

    def create_events(self, events: Sequence[Mapping[str, Any]]) -> None:
        self._transaction.fetch_rows("restore_records", events=events, subscribers=[])

    def create_subscribers(self, subscribers: Sequence[Mapping[str, Any]]) -> None:
        self._transaction.fetch_rows("restore_records", events=[], subscribers=subscribers)

    def create_pending_jobs(self, jobs: Sequence[Mapping[str, Any]]) -> None:
        self._transaction.fetch_rows("put_pending_jobs", ids=[], jobs=jobs)

    def link_to_parents(self, job_ids: Sequence[str]) -> None:
        """Create the `WITHIN` edge of each nested job in `job_ids`."""
        self._transaction.fetch_rows("nest", ids=job_ids)
