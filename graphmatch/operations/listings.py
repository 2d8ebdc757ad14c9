"""Reads jobs and events. Without a cluster, each list is empty."""

from collections.abc import Callable, Iterable
from itertools import chain

from graphmatch.model.errors import InputError, NoCluster, UnknownJob
from graphmatch.model.jobs import STATES, Event, Job
from graphmatch.model.pagination import iter_pages
from graphmatch.operations.arguments import get_job_id, to_string_list
from graphmatch.operations.transactions import TransactionManager
from graphmatch.operations.unit_of_work import UnitOfWork

_NO_LIMIT = 2**31 - 1


def get_job(transactions: TransactionManager, job: Job | str) -> Job:
    """Return the stored state of `job`, or raise UnknownJob."""
    jobs = get_jobs(transactions, job)
    if not jobs:
        raise UnknownJob(f'there is no job "{get_job_id(job)}".')
    return jobs[0]


def get_jobs(transactions: TransactionManager, jobs: Job | str | Iterable[Job | str]) -> list[Job]:
    """Return the stored state of those of `jobs` that exist, in the order given."""
    ids = list(map(get_job_id, [jobs] if isinstance(jobs, Job | str) else jobs))
    return _read_list(transactions, lambda uow: uow.jobs.get_many(ids))


def list_jobs(
    transactions: TransactionManager,
    state: str | Iterable[str] | None,
    owner: str | None,
    after: str | None,
    limit: int | None,
) -> list[Job]:
    """Return up to `limit` jobs in order of arrival. An unknown `after` raises UnknownJob."""
    states = to_string_list(STATES if state is None else state)
    if not set(states) <= set(STATES):
        raise InputError(f"a job's state is one of {', '.join(STATES)}.")

    def fetch_page(cursor: str | None, size: int) -> list[Job]:
        page = _read_list(transactions, lambda uow: uow.jobs.list_page(states, owner, cursor, size))
        if cursor is not None and not page:
            get_job(transactions, cursor)  # a pruned cursor must not look like the end of the list
        return page

    return list(chain.from_iterable(iter_pages(fetch_page, after, limit)))


def list_events(transactions: TransactionManager, after: int, limit: int | None) -> list[Event]:
    size = _NO_LIMIT if limit is None else limit
    return _read_list(transactions, lambda uow: uow.events.list_after(after, size))


def _read_list[T](
    transactions: TransactionManager, work: Callable[[UnitOfWork], list[T]]
) -> list[T]:
    try:
        return transactions.run_read_transaction(work)
    except NoCluster:
        return []
