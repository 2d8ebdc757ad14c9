"""Reads and writes jobs with their holds."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from graphmatch.model.jobs import Job
from graphmatch.store.database import Transaction
from graphmatch.store.job_records import JobUpdate, deserialize_job, to_rows

_ALIAS = re.compile("[0-9]+[_+][0-9]+")


class ReleasedJob(NamedTuple):
    properties: dict[str, Any]
    anchors: list[str]  # the paths of the anchors whose free counts change, if requested


class PrunableJob(NamedTuple):
    number: int
    id: str
    hold_count: int


class JobRepository:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def exists(self, job_id: str) -> bool:
        return bool(self._transaction.fetch_value("job_exists", id=job_id))

    def select_existing(self, ids: Sequence[str]) -> set[str]:
        """Return those of `ids` that belong to a job, live or released."""
        return set(self._transaction.fetch_value("existing_job_ids", ids=list(ids)))

    def get_many(self, ids: Iterable[str]) -> list[Job]:
        """Return the jobs that exist among `ids`, in that order. An id may be a job's alias."""
        ids = list(ids)
        jobs = self._read_jobs("jobs_by_id", ids=ids)
        if len(jobs) == len(ids):
            return jobs
        found = {job.id: job for job in jobs}
        if aliases := [name for name in ids if name not in found and _ALIAS.fullmatch(name)]:
            found |= {j.alias or "": j for j in self._read_jobs("jobs_by_alias", aliases=aliases)}
        return [found[name] for name in ids if name in found]

    def list_page(
        self, states: list[str], owner: str | None, after: str | None, limit: int
    ) -> list[Job]:
        """Return up to `limit` jobs that arrived after the job `after`, in order of arrival."""
        statement = "jobs_page" if "released" in states else "live_jobs_page"
        return self._read_jobs(statement, states=states, owner=owner, after=after, limit=limit)

    def list_children(self, job_id: str) -> list[Job]:
        """Return the live jobs that are nested directly in `job_id`."""
        return self._read_jobs("children", id=job_id)

    def list_window_ids(self) -> list[str]:
        """Return the ids of the live maintenance windows."""
        return list(self._transaction.fetch_value("window_ids"))

    def find_due(self, now: float) -> tuple[list[str], float | None]:
        """Return the ids of the jobs that have lapsed at `now`, and the next time that one will."""
        ids, next_due = self._transaction.fetch_rows("due", now=now)[0]
        return ids, next_due

    def find_real_clock_job(self, real_clock_event: int) -> str | None:
        """Return the id of one live job that was booked at or before `real_clock_event`."""
        job_id: str | None = self._transaction.fetch_value(
            "real_clock_job", real_clock_event=real_clock_event
        )
        return job_id

    def update(self, updates: Iterable[JobUpdate]) -> None:
        """Replace jobs' properties and live holds, and add their dropped holds to their history."""
        changes = [
            (properties, to_rows(holds), to_rows(dropped))
            for (properties, holds), dropped in updates
        ]
        self._transaction.fetch_rows("change_job", changes=changes)

    def renew(self, job_id: str, expires: float | None) -> None:
        self._transaction.fetch_rows("renew", id=job_id, expires=expires)

    def link_to_parents(self, ids: list[str]) -> None:
        self._transaction.fetch_rows("nest", ids=ids)

    def release(
        self, ids: Sequence[str], now: float, lapsed: bool, with_anchors: bool
    ) -> list[ReleasedJob]:
        """Release the live jobs among `ids` and their descendants, at `now` or their expiry."""
        rows = self._transaction.fetch_value(
            "release", ids=ids, now=now, lapsed=lapsed, with_anchors=with_anchors
        )
        return list(map(ReleasedJob._make, rows))

    def find_number_before(self, before: int, limit: int) -> int | None:
        """Return the lowest of the last `limit` job numbers below `before`, or None."""
        number: int | None = self._transaction.fetch_value(
            "job_number_before", before=before, limit=limit
        )
        return number

    def list_prunable(self, first: int, before: int, cutoff: float) -> list[PrunableJob]:
        """Return the jobs numbered `[first, before)` that were released by `cutoff`, last first."""
        rows = self._transaction.fetch_value("old_jobs", first=first, before=before, cutoff=cutoff)
        return list(map(PrunableJob._make, rows))

    def delete(self, ids: list[str]) -> None:
        self._transaction.fetch_rows("jobs_by_id", "prune_jobs", ids=ids)

    def delete_retired_resources(self, limit: int) -> int:
        """Delete up to `limit` retired resources that no job refers to, and return their count."""
        return int(self._transaction.fetch_value("prune_retired", limit=limit))

    def _read_jobs(self, statement: str, **parameters: Any) -> list[Job]:
        rows = self._transaction.fetch_value(statement, "job_documents", **parameters)
        return [deserialize_job(properties, hold_rows) for properties, hold_rows in rows]
