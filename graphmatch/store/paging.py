"""Splits work on many jobs into batches of bounded size, to limit Neo4j's heap usage."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from graphmatch.store.database import Transaction

BATCH_SIZE = 20_000  # nodes and edges per query result or write transaction


def iter_batches[T](
    items: Iterable[T], count_edges: Callable[[T], int] = lambda _: 0, limit: int | None = None
) -> Iterator[list[T]]:
    """Yield `items` in lists, each ending when its weight reaches `limit` or the default.

    The weight of an item is `1 + count_edges(item)`.
    """
    batch: list[T] = []
    weight, limit = 0, limit or BATCH_SIZE
    for item in items:
        batch.append(item)
        weight += 1 + count_edges(item)
        if weight >= limit:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def iter_job_id_batches(transaction: Transaction, ids: Sequence[str]) -> Iterator[list[str]]:
    """Yield the `ids` of existing jobs in batches, weighted by each job's edge count."""
    weights = (
        row
        for id_batch in iter_batches(ids)
        for row in transaction.fetch_value("jobs_by_id", "job_weights", ids=id_batch)
    )
    for batch in iter_batches(weights, itemgetter(1)):
        yield [job_id for job_id, _ in batch]


def iter_job_rows(transaction: Transaction, ids: Sequence[str], statement: str) -> Iterator[Any]:
    """Yield the row that `statement`, appended to `jobs_by_id`, returns for each of `ids`."""
    for batch in iter_job_id_batches(transaction, ids):
        yield from transaction.fetch_value("jobs_by_id", statement, ids=batch)
