"""Reads and writes the jobs that a sync follows, and their history."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from graphmatch.model.jobs import Job
from graphmatch.store.database import Transaction
from graphmatch.store.job_records import deserialize_job, serialize_job
from graphmatch.store.paging import iter_batches
from graphmatch.store.repositories.backup import BackupRepository, RestoredJob
from graphmatch.store.repositories.jobs import JobRepository


class SyncedJobRepository:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def iter_adopted(self) -> Iterator[Job]:
        """Yield each live job or window that has no request, in order of arrival."""
        for batch in iter_batches(self._transaction.fetch_value("adopted_jobs"), itemgetter(1)):
            yield from JobRepository(self._transaction).get_many(map(itemgetter(0), batch))

    def find_by_id_or_alias(self, jobs: Sequence[Job]) -> list[Job]:
        """Return the jobs with the alias or, less any `~` suffix, the id of one of `jobs`.

        They are in order of arrival, and lack their holds.
        """
        ids, aliases = [job.id for job in jobs], [job.alias for job in jobs if job.alias]
        rows = self._transaction.fetch_value("jobs_by_id_or_alias", ids=ids, aliases=aliases)
        return [deserialize_job(properties) for properties in rows]

    def create_released(self, numbered_jobs: Iterable[tuple[int, Job]]) -> None:
        """Create each released job, with its holds as history and its number in the ledger."""
        rows = [
            RestoredJob(
                serialize_job(job) | {"_number": number},
                (),
                [
                    (hold.path, hold.amount, hold.exclusive, job.start, job.released, None, None)
                    for hold in job.holds
                ],
                (),
            )
            for number, job in numbered_jobs
        ]
        BackupRepository(self._transaction).create_jobs(rows)

    def correct_released(self, jobs: Iterable[Job]) -> None:
        """Store the fields of the released `jobs`, and fit their history to their times."""
        self._transaction.fetch_rows("correct_released_jobs", jobs=list(map(serialize_job, jobs)))
