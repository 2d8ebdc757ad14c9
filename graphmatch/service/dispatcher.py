"""Batches the two high-volume operations, booking and releasing, and checks job ownership."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from graphmatch.api import Cluster
from graphmatch.model.errors import GraphmatchError, InputError, UnknownJob
from graphmatch.model.jobs import Job
from graphmatch.operations.allocate import OrderResult
from graphmatch.operations.orders import Order
from graphmatch.service.batching import Batcher
from graphmatch.service.metrics import Metrics
from graphmatch.service.problems import ServiceError
from graphmatch.service.tokens import Caller


class LazyOrder:
    """An order that is parsed on first use. The order or its error is cached."""

    __slots__ = ("_order", "_parse")

    def __init__(self, parse: Callable[[], Order]) -> None:
        self._parse = parse
        self._order: Order | Exception | None = None

    def get_order(self) -> Order | Exception:
        if self._order is None:
            try:
                self._order = self._parse()
            except Exception as error:
                self._order = error
        return self._order


class ReleaseRequest(NamedTuple):
    id: str
    caller: Caller


class BatchDispatcher:
    """Owns the booking and release queues, each limited to `capacity` items."""

    def __init__(self, cluster: Cluster, capacity: int, metrics: Metrics) -> None:
        self._cluster, self._metrics = cluster, metrics
        self.bookings = Batcher(self._book_orders, capacity)
        self.releases = Batcher(self._release_jobs, capacity)

    def close(self) -> None:
        self.bookings.close()
        self.releases.close()

    def _book_orders(self, lazy_orders: list[LazyOrder]) -> list[OrderResult | Exception]:
        """Book the orders that fit one transaction, and return the results of that prefix."""
        parsed_orders = [lazy_order.get_order() for lazy_order in lazy_orders]
        orders = [order for order in parsed_orders if isinstance(order, Order)]
        order_results = self._cluster.submit(orders, once=True)
        self._metrics.record_batch("book", len(order_results))
        results: list[OrderResult | Exception] = []
        remaining = iter(order_results)
        for order in parsed_orders:
            result = order if isinstance(order, Exception) else next(remaining, None)
            if result is None:
                break
            results.append(result)
        return results

    def _release_jobs(self, releases: list[ReleaseRequest]) -> list[Job | Exception]:
        """Release each job that its caller may modify, and return an error for the others."""
        self._metrics.record_batch("release", len(releases))
        ids = [release.id for release in releases]
        if not any(release.caller.required_owner for release in releases):
            with suppress(InputError):  # the ids usually all exist, which saves a read
                return [*self._cluster.release_many(ids)]
        jobs = {job.id: job for job in self._cluster.jobs(ids=ids)}
        errors = [
            get_authorization_error(caller, job_id, jobs.get(job_id)) for job_id, caller in releases
        ]
        allowed = [job_id for job_id, error in zip(ids, errors, strict=True) if not error]
        released = iter(self._cluster.release_many(allowed))
        return [error or next(released) for error in errors]


def resolve_owner(caller: Caller, requested_owner: str | None) -> str | None:
    """Return the owner of a job that `caller` books, or raise `forbidden`."""
    if caller.required_owner and requested_owner not in (None, caller.required_owner):
        raise ServiceError("forbidden", f"This token's jobs belong to {caller.name}.")
    return caller.required_owner or requested_owner


def get_authorization_error(caller: Caller, job_id: str, job: Job | None) -> GraphmatchError | None:
    """Return an error if `job` is None or `caller` may not modify it."""
    if job is None:
        return UnknownJob(f'there is no job "{job_id}".')
    if caller.required_owner and (job.owner != caller.required_owner or job.kind != "job"):
        return ServiceError("forbidden", f'Job "{job_id}" is not one of {caller.name}\'s.')
    return None


def require_ownership(cluster: Cluster, caller: Caller, *ids: str) -> None:
    """Raise an error if `caller` is not an admin and does not own every job of `ids`."""
    if caller.required_owner:
        jobs = {job.id: job for job in cluster.jobs(ids=ids)}
        for job_id in ids:
            if error := get_authorization_error(caller, job_id, jobs.get(job_id)):
                raise error
