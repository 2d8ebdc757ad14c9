"""Reads and writes the jobs that wait in Slurm's queue."""

import re
from collections.abc import Iterable, Sequence

from graphmatch.model.pending import PendingJob
from graphmatch.store.database import Transaction


class PendingJobRepository:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def list_all(self, owner: str | None = None) -> list[PendingJob]:
        """Return the jobs of `owner`, or of everyone, in order of submission."""
        return self._read_jobs(id=None, alias_prefix=None, owner=owner)

    def list_related(self, job_id: str) -> list[PendingJob]:
        """Return the job `job_id`, and those whose alias begins with the same number."""
        return self._read_jobs(id=job_id, alias_prefix=re.split("[_+]", job_id)[0], owner=None)

    def put(self, jobs: Sequence[PendingJob], removed_ids: Iterable[str] = ()) -> None:
        """Store `jobs`, each in place of one with its id, and delete the jobs `removed_ids`."""
        self._transaction.fetch_rows(
            "put_pending_jobs",
            ids=[*removed_ids, *(job.id for job in jobs)],
            jobs=[job.to_dict() for job in jobs],
        )

    def _read_jobs(self, **parameters: str | None) -> list[PendingJob]:
        rows = self._transaction.fetch_value("pending_jobs", **parameters)
        return [PendingJob(**properties) for properties in rows]
