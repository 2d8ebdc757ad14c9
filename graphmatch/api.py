"""The public interface. Each method delegates to one operation; a failure changes nothing."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from graphmatch.model.batches import pair_with_job_ids
from graphmatch.model.decisions import Backfill, Decision
from graphmatch.model.errors import GraphmatchError
from graphmatch.model.jobs import Event, Job, Task
from graphmatch.model.protocols import ClusterOperations
from graphmatch.model.quotas import Quota
from graphmatch.model.resources import Inventory
from graphmatch.operations.allocate import OrderResult, release_jobs, submit_orders
from graphmatch.operations.arguments import (
    Duration,
    Time,
    get_job_id,
    to_string_list,
    validate_id_and_owner,
    validate_now,
)
from graphmatch.operations.orders import Order, create_order
from graphmatch.operations.requests import RequestLike
from graphmatch.operations.transactions import TransactionManager
from graphmatch.store.database import (
    LONG_TIMEOUT,
    TIMEOUT,
    ConnectionConfig,
    Database,
    is_reachable,
)
lazy from graphmatch.embedded import Address, Server
lazy from graphmatch.formats.rows import Rows
lazy from graphmatch.model.pending import PendingJob
lazy from graphmatch.model.violations import Violation
lazy from graphmatch.operations import job_end, listings, resize, subscribers, timing
lazy from graphmatch.operations.adopt import (
    HoldsLike,
    MaintenanceResult,
    add_maintenance_window,
    adopt_job,
)
lazy from graphmatch.operations.audit import find_violations
lazy from graphmatch.operations.backup import BackupReport, export_backup, import_backup
lazy from graphmatch.operations.explain import Explanation, explain_order
lazy from graphmatch.operations.inventories import (
    list_job_tasks,
    read_cluster_inventory,
    read_job_inventory,
)
lazy from graphmatch.operations.load import LoadReport, load_cluster, load_overlay
lazy from graphmatch.operations.pending import (
    PendingExplanation,
    explain_pending_job,
    list_pending_jobs,
)
lazy from graphmatch.operations.prune import PruneReport, prune_history
lazy from graphmatch.operations.query.cypher import run_query
lazy from graphmatch.operations.query.find import find_pattern
lazy from graphmatch.operations.query.subgraphs import read_job_subgraph
lazy from graphmatch.operations.query.survey import (
    read_revision,
    read_surroundings,
    read_survey,
    read_timeline,
)
lazy from graphmatch.operations.quotas.management import delete_quota, list_quotas, set_quota
lazy from graphmatch.operations.recovery import finish_pending_load
lazy from graphmatch.operations.replace_resource import replace_resource
lazy from graphmatch.operations.scheduling import schedule_orders
lazy from graphmatch.operations.selectors import resolve_selectors
lazy from graphmatch.operations.statuses import StatusChange, parse_status, set_status
lazy from graphmatch.operations.sync import SyncReport, sync_with_slurm
lazy from graphmatch.readers import read_cluster
lazy from graphmatch.store.loader import reset_database


def connect(
    uri: str | None = None,
    auth: Any = None,
    *,
    database: str | None = None,
    home: Path | str | None = None,
    timeout: float = TIMEOUT,
) -> Cluster:
    """Connect to `uri`, to `NEO4J_URI`, or else to the embedded server, starting it if needed.

    `home` selects an embedded server regardless of the environment. `timeout` is the maximum number
    of seconds for which a transaction of this connection can hold the ledger lock.
    """
    uri = None if home else uri or os.environ.get("NEO4J_URI")
    if not uri:
        return Cluster(
            Database(partial(_start_embedded_server, Path(home) if home else None), timeout)
        )
    if auth is None and "NEO4J_PASSWORD" in os.environ:
        auth = (os.environ.get("NEO4J_USERNAME") or "neo4j", os.environ["NEO4J_PASSWORD"])
    config = ConnectionConfig(uri, auth, database or os.environ.get("NEO4J_DATABASE") or None)
    opened_database = Database(lambda: config, timeout)
    opened_database.verify()
    return Cluster(opened_database)


def _start_embedded_server(home: Path | None) -> ConnectionConfig:
    def build_config(address: Address) -> ConnectionConfig:
        return ConnectionConfig(address.uri, (address.username, address.password), "neo4j")

    return build_config(Server(home).start(lambda address: is_reachable(build_config(address))))


class Cluster(ClusterOperations):
    """A thread-safe connection to the cluster in a database.

    `ClusterOperations` documents the methods shared with the HTTP client. `now` overrides the
    clock.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        # The lambda defers the import until a load is pending.
        self._transactions = TransactionManager(
            database, lambda pending: finish_pending_load(pending)
        )

    @property
    def connection_config(self) -> ConnectionConfig:
        """The address and the login with which another process can reach this database."""
        return self._database.config

    def close(self) -> None:
        self._database.close()

    # The cluster

    def load(
        self,
        source: Path | str | Mapping[str, Any] | Inventory,
        *,
        hosts: str | None = None,
        text: str | None = None,
        overlay: str | None = None,
        dry_run: bool = False,
        progress: Callable[[int, int], None] | None = None,
    ) -> LoadReport:
        if overlay is not None:
            return load_overlay(self._transactions, overlay, source, text, hosts, dry_run)
        return load_cluster(
            self._transactions, read_cluster(source, hosts=hosts, text=text), dry_run, progress
        )

    def reset(self) -> None:
        reset_database(self._database)

    def sync(
        self,
        files: Iterable[Path | str | tuple[str, str]],
        *,
        timezone: str | None = None,
        partial: bool = False,
        dry_run: bool = False,
        now: float | None = None,
    ) -> SyncReport:
        return sync_with_slurm(
            self._transactions, files, timezone, partial, dry_run, validate_now(now)
        )

    def pending_jobs(
        self, job_id: str | None = None, *, owner: str | None = None
    ) -> list[PendingJob]:
        return list_pending_jobs(self._transactions, job_id and get_job_id(job_id), owner)

    def explain_pending(self, job_id: str, *, now: float | None = None) -> PendingExplanation:
        return explain_pending_job(
            self._transactions, get_job_id(job_id), self.order, validate_now(now)
        )

    def inventory(self, job: Job | str | None = None) -> Inventory:
        if job is None:
            return self._transactions.run_read_transaction(
                read_cluster_inventory, timeout=LONG_TIMEOUT
            )
        return self._transactions.run_read_transaction(
            partial(read_job_inventory, self._resolve_job(job))
        )

    def set_status(
        self, target: str | Iterable[str], status: str, *, now: float | None = None
    ) -> StatusChange:
        status, selectors = parse_status(status), to_string_list(target)
        return self._transactions.run_write_transaction(
            lambda uow: set_status(uow, resolve_selectors(uow, selectors), status),
            validate_now(now),
            inherit_clock=True,
            timeout=LONG_TIMEOUT,
        )

    def maintain(
        self,
        resources: str | Iterable[str],
        start: Time = None,
        end: Time = None,
        *,
        duration: Duration = None,
        job_id: str | None = None,
        owner: str | None = None,
        now: float | None = None,
    ) -> MaintenanceResult:
        validate_id_and_owner(job_id, owner)
        selectors = to_string_list(resources)
        return self._transactions.run_write_transaction(
            lambda uow: add_maintenance_window(uow, job_id, selectors, start, end, duration, owner),
            validate_now(now),
            ids=[job_id] if job_id else [],
        )

    # Allocation

    def allocate(self, request: RequestLike, *, now: float | None = None, **options: Any) -> Job:
        return self.submit([self.order(request, now=now, **options)], now=now)[0].unwrap()

    def allocate_many(
        self,
        requests: Iterable[RequestLike],
        *,
        job_ids: Sequence[str | None] | None = None,
        now: float | None = None,
        **options: Any,
    ) -> list[Job | GraphmatchError]:
        pairs = pair_with_job_ids(requests, job_ids)
        orders = [
            self.order(request, job_id=job_id, now=now, **options) for request, job_id in pairs
        ]
        return [order_result.result for order_result in self.submit(orders, now=now, strict=True)]

    def order(
        self,
        request: RequestLike,
        *,
        job_id: str | None = None,
        owner: str | None = None,
        policy: str | None = None,
        dry_run: bool = False,
        reserve: bool = False,
        start: Time = None,
        within: Job | str | None = None,
        lease: Duration = None,
        now: float | None = None,
    ) -> Order:
        """Parse `request` and validate the options into an order for `submit` or `schedule`."""
        return create_order(
            self._transactions,
            request,
            job_id,
            owner,
            policy,
            dry_run,
            reserve,
            start,
            within,
            lease,
            now,
        )

    def submit(
        self,
        orders: Sequence[Order],
        *,
        now: float | None = None,
        strict: bool = False,
        once: bool = False,
    ) -> list[OrderResult]:
        """Book `orders` in few transactions. An order's error is its result.

        With `strict`, an order that is invalid for the cluster raises its error and none is booked.
        With `once`, only the orders that fit one transaction are processed, and at least one.
        """
        return submit_orders(self._transactions, orders, validate_now(now), strict, once)

    def schedule(
        self,
        pending: Iterable[Order],
        *,
        backfill: Backfill = "easy",
        release: Iterable[Job | str] = (),
        now: float | None = None,
    ) -> list[Decision]:
        return schedule_orders(self._transactions, pending, backfill, release, validate_now(now))

    def explain(
        self, request: RequestLike, *, now: float | None = None, **options: Any
    ) -> Explanation:
        return explain_order(
            self._transactions, self.order(request, now=now, **options), validate_now(now)
        )

    def adopt(
        self,
        job_id: str,
        holds: HoldsLike,
        start: Time = None,
        end: Time = None,
        now: float | None = None,
        *,
        owner: str | None = None,
    ) -> Job:
        validate_id_and_owner(get_job_id(job_id), owner)
        return self._transactions.run_write_transaction(
            lambda uow: adopt_job(uow, job_id, holds, start, end, owner),
            validate_now(now),
            ids=[job_id],
        )

    # Job modification

    def start(self, job_id: Job | str, *, now: float | None = None) -> Job:
        return self._modify_job(timing.start_job, job_id, now)

    def extend(self, job_id: Job | str, duration: Duration, *, now: float | None = None) -> Job:
        return self._modify_job(job_end.extend_job, job_id, now, duration)

    def set_end(
        self, job_id: Job | str, end: Time, *, force: bool = False, now: float | None = None
    ) -> Job:
        return self._modify_job(job_end.set_job_end, job_id, now, end, force)

    def renew(self, job_id: Job | str, *, now: float | None = None) -> Job:
        return self._modify_job(timing.renew_lease, job_id, now)

    def grow(
        self, job_id: Job | str, request: RequestLike | int, *, now: float | None = None
    ) -> Job:
        return self._modify_job(
            resize.grow_job, job_id, now, resize.parse_growth(self._transactions, request)
        )

    def shrink(
        self,
        job_id: Job | str,
        resources: str | Iterable[str],
        *,
        final: bool = False,
        now: float | None = None,
    ) -> Job:
        return self._modify_job(resize.shrink_job, job_id, now, to_string_list(resources), final)

    def replace(self, job_id: Job | str, resource: str, *, now: float | None = None) -> Job:
        return self._modify_job(replace_resource, job_id, now, resource)

    def release(self, job_id: Job | str, *, now: float | None = None) -> Job:
        return self.release_many([job_id], now=now)[0]

    def release_many(self, ids: Iterable[Job | str], *, now: float | None = None) -> list[Job]:
        return release_jobs(self._transactions, ids, validate_now(now))

    # Quotas

    def set_quota(
        self, name: str, limits: Mapping[str, float | str], owners: str | Iterable[str]
    ) -> Quota:
        return set_quota(self._transactions, name, limits, owners)

    def quotas(self) -> list[Quota]:
        return list_quotas(self._transactions)

    def delete_quota(self, name: str) -> bool:
        return delete_quota(self._transactions, name)

    # Queries and events

    def job(self, job_id: Job | str) -> Job:
        return listings.get_job(self._transactions, job_id)

    def jobs(
        self,
        state: str | Iterable[str] | None = None,
        *,
        owner: str | None = None,
        after: str | None = None,
        limit: int | None = None,
        ids: Job | str | Iterable[Job | str] | None = None,
    ) -> list[Job]:
        """Return up to `limit` jobs with `state` and `owner`, in arrival order after `after`.

        With `ids`, return those of the given jobs that exist, in the given order.
        """
        if ids is not None:
            return listings.get_jobs(self._transactions, ids)
        return listings.list_jobs(self._transactions, state, owner, after, limit)

    def tasks(self, job: Job | str) -> list[Task]:
        return self._transactions.run_read_transaction(
            partial(list_job_tasks, self._resolve_job(job))
        )

    def events(self, after: int = 0, limit: int | None = None) -> list[Event]:
        return listings.list_events(self._transactions, after, limit)

    def acknowledge(self, subscriber: str, event_id: int) -> int:
        return subscribers.acknowledge_events(self._transactions, subscriber, event_id)

    def acknowledged(self, subscriber: str) -> int:
        return subscribers.get_cursor(self._transactions, subscriber)

    def subscribers(self) -> dict[str, int]:
        return subscribers.get_cursors(self._transactions)

    def unsubscribe(self, subscriber: str) -> None:
        subscribers.delete_subscriber(self._transactions, subscriber)

    def event_span(self) -> tuple[int, int]:
        return subscribers.get_event_span(self._transactions)

    def query(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        max_rows: int | None = None,
        timeout: float | None = None,
    ) -> Rows:
        return self._transactions.retry_across_loads(
            partial(run_query, self._transactions, query, parameters, max_rows, timeout)
        )

    def find(
        self, pattern: str, *, at: Time = None, limit: int | None = None, now: float | None = None
    ) -> Rows:
        return find_pattern(self._transactions, pattern, at, limit, validate_now(now))

    def revision(self) -> str:
        """Return a text that differs after every change, also after a reset or an import."""
        return read_revision(self._transactions)

    def survey(self) -> dict[str, Any]:
        """Return every resource with its current holders, in the map's compact format."""
        return self._transactions.retry_across_loads(partial(read_survey, self._transactions))

    def timeline(self, limit: int = 20_000) -> dict[str, Any]:
        """Return the times of the live jobs and, up to `limit`, of the latest released jobs."""
        return self._transactions.retry_across_loads(
            partial(read_timeline, self._transactions, limit)
        )

    def surroundings(self, paths: str | Iterable[str]) -> dict[str, dict[str, Any]]:
        """Return the properties and the HAS_A and USES neighbors of each of `paths`."""
        return self._transactions.retry_across_loads(
            partial(read_surroundings, self._transactions, to_string_list(paths))
        )

    def subgraph(self, job: Job | str) -> Any:
        """Return a py2neo `Subgraph` of `job`, its resources and their links."""
        return read_job_subgraph(self._transactions, get_job_id(job))

    # Administration

    def check(self) -> list[Violation]:
        return find_violations(self._transactions)

    def prune(self, older_than: Duration, *, now: float | None = None) -> PruneReport:
        return prune_history(self._transactions, older_than, validate_now(now))

    def export_backup(self, target: Path | str | BinaryIO) -> BackupReport:
        return export_backup(self._transactions, target)

    def import_backup(
        self, source: Path | str | BinaryIO, *, replace: bool = False
    ) -> BackupReport:
        return import_backup(self._transactions, source, replace)

    def _resolve_job(self, job: Job | str) -> Job:
        return job if isinstance(job, Job) else self.job(job)

    def _modify_job(
        self, change: Callable[..., Job], job: Job | str, now: float | None, *arguments: object
    ) -> Job:
        job_id = get_job_id(job)
        return self._transactions.run_write_transaction(
            lambda uow: change(uow, job_id, *arguments), validate_now(now)
        )
