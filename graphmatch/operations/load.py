"""Loads a cluster: in full the first time, and as a difference afterwards."""

import uuid
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from graphmatch.formats.json_codec import encode_json
from graphmatch.model.errors import Conflict, GraphmatchError, NoCluster, format_name_list
from graphmatch.model.resources import Inventory
from graphmatch.operations.arguments import validate_name
from graphmatch.operations.inventories import read_cluster_inventory
from graphmatch.operations.transactions import TransactionManager, get_wall_clock_time
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.conflicts import iter_overlapping_holds
from graphmatch.store.anchoring import partition_into_anchors
from graphmatch.store.catalog_builder import build_catalog
from graphmatch.store.cluster_diff import ClusterDiff
from graphmatch.store.database import LONG_TIMEOUT
from graphmatch.store.ledger import read_load_state
from graphmatch.store.loader import Loader, ProgressCallback, prepare_database
from graphmatch.store.loader_lock import delete_abandoned_chunks, run_with_loader_lock
from graphmatch.store.repositories.ledger import EventRecord
from graphmatch.store.resources import read_anchoring
lazy from graphmatch.readers.overlays import apply_overlay, keep_overlays, read_overlay


@dataclass(frozen=True)
class LoadReport:
    """The cluster's resource counts by type, and its differences from the previous cluster."""

    counts: Mapping[str, int]
    added: Sequence[str]
    removed: Sequence[str] = ()
    changed: Sequence[str] = ()
    edges_added: int = 0
    edges_removed: int = 0
    warnings: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


class PreparedCluster:
    """An inventory converted to its stored form, before the ledger is locked."""

    def __init__(self, inventory: Inventory) -> None:
        self.anchoring = partition_into_anchors(inventory)
        self.catalog = build_catalog(self.anchoring, inventory.schema)
        self.report = LoadReport(
            {
                resource_type: type_info.count
                for resource_type, type_info in self.catalog.types.items()
            },
            [resource.path for resource in inventory.resources],
            edges_added=len(self.anchoring.edges),
            warnings=inventory.warnings,
        )


def load_cluster(
    transactions: TransactionManager,
    inventory: Inventory,
    dry_run: bool = False,
    progress: ProgressCallback | None = None,
) -> LoadReport:
    """Store `inventory` as the cluster, beside the overlays that are loaded.

    With `dry_run`, only report the differences.
    """
    prepared_cluster = PreparedCluster(inventory)
    if not dry_run and load_initial_cluster(transactions, prepared_cluster, progress):
        return prepared_cluster.report

    def add_overlays(uow: UnitOfWork) -> Callable[[], PreparedCluster]:
        if not uow.anchors.has_overlay():
            return lambda: prepared_cluster
        loaded = read_cluster_inventory(uow)
        return lambda: PreparedCluster(keep_overlays(inventory, loaded))

    try:
        return _reload_until_current(transactions, add_overlays, dry_run)
    except NoCluster:
        if dry_run:
            return prepared_cluster.report
        raise


def load_overlay(
    transactions: TransactionManager,
    name: str,
    source: Path | str | Mapping[str, Any] | Inventory,
    text: str | None,
    hosts: str | None,
    dry_run: bool,
) -> LoadReport:
    """Add `source`, or its `text`, to the loaded cluster, in place of the overlay `name`."""
    validate_name(name, "the name of an overlay")
    document = read_overlay(source, text, hosts)

    def add_overlay(uow: UnitOfWork) -> Callable[[], PreparedCluster]:
        loaded = read_cluster_inventory(uow)
        return lambda: PreparedCluster(apply_overlay(loaded, name, document))

    return _reload_until_current(transactions, add_overlay, dry_run)


def _reload_until_current(
    transactions: TransactionManager,
    read: Callable[[UnitOfWork], Callable[[], PreparedCluster]],
    dry_run: bool,
) -> LoadReport:
    """Reload a cluster that depends on the stored one, again if another load came in between.

    `read` returns a function that prepares the cluster, which is called outside any transaction.
    """

    def reload_if_current(
        stamp: str, cluster: PreparedCluster, uow: UnitOfWork
    ) -> LoadReport | None:
        uow.transaction.should_commit = not dry_run
        return reload_cluster(uow, cluster, not dry_run) if uow.ledger.stamp == stamp else None

    while True:
        stamp, prepare = transactions.run_read_transaction(
            lambda uow: (uow.ledger.stamp, read(uow)), timeout=LONG_TIMEOUT
        )
        work = partial(reload_if_current, stamp, prepare())
        if report := transactions.run_write_transaction(
            work, inherit_clock=True, timeout=LONG_TIMEOUT
        ):
            return report


def load_initial_cluster(
    transactions: TransactionManager,
    prepared_cluster: PreparedCluster,
    progress: ProgressCallback | None = None,
) -> bool:
    """Load `prepared_cluster` into an empty database. Return False if a cluster exists."""
    database = transactions.database

    def load_if_empty() -> bool:
        state, loader = read_load_state(database), Loader(database)
        if state and state.has_cluster:
            return False
        if not loader.claim_ledger(abandoned_token=state.token if state else None):
            return False
        with abandon_on_error(loader):
            loader.write_cluster(prepared_cluster.anchoring, progress)
            details = {"added": len(prepared_cluster.report.added), "removed": 0, "changed": 0}
            event = EventRecord(
                1, get_wall_clock_time(), "loaded", None, None, encode_json(details).decode(), None
            )
            # The ledger may be left from an interrupted reset, with the old cluster's counters.
            counters = {"events": 1, "jobs": 0, "due": None, "clock": None, "pruned": None}
            counters["real_clock_event"] = 0
            loader.finish_load(prepared_cluster.catalog, [event], **counters)
        return True

    state = read_load_state(database)
    if state is None:
        prepare_database(database)
    elif state.token is None:
        delete_abandoned_chunks(database)
        return False
    return run_with_loader_lock(database, load_if_empty)


@contextmanager
def abandon_on_error(loader: Loader) -> Iterator[None]:
    """Delete the partial graph of `loader` if the block raises an exception."""
    try:
        yield
    except BaseException:
        with suppress(GraphmatchError):  # then the next operation deletes the partial graph
            loader.abandon_load()
        raise


def reload_cluster(
    uow: UnitOfWork,
    prepared_cluster: PreparedCluster,
    apply: bool = True,
    ignored: Container[str] = (),
) -> LoadReport:
    """Compare `prepared_cluster` with the stored cluster, and write it if `apply` is true.

    Raise `Conflict`, before any write, if a held resource would be lost. Jobs whose ids are in
    `ignored` are treated as released.
    """
    transaction, new, catalog = (
        uow.transaction,
        prepared_cluster.anchoring,
        prepared_cluster.catalog,
    )
    old = read_anchoring(transaction, uow.anchors.list_properties())
    difference = ClusterDiff(old, replace(new))
    _require_nothing_held_is_lost(uow, difference.list_lost_paths(), ignored)
    added, removed, changed = difference.added, difference.removed, difference.changed
    edges = len(difference.edges_added), len(difference.edges_removed)
    same_catalog = catalog.to_text() == uow.ledger.catalog.to_text()
    if apply and (difference.anchors or any(edges) or not same_catalog):
        uow.flush()
        difference.apply(transaction)
        uow.recount_anchors([path for path in difference.anchors if path in new.entries])
        stamp = uuid.uuid4().hex
        uow.ledger_repository.write_catalog(stamp, catalog)
        # A copy: TransactionManager caches the original, and this may be rolled back.
        uow.ledger = replace(uow.ledger, stamp=stamp, catalog=catalog)
        uow.record_event("loaded", added=len(added), removed=len(removed), changed=len(changed))
    report = prepared_cluster.report
    warnings = (*report.warnings, *difference.warnings)
    return LoadReport(report.counts, added, removed, changed, *edges, warnings)


def _require_nothing_held_is_lost(
    uow: UnitOfWork, lost_paths: Sequence[str], ignored: Container[str]
) -> None:
    working_set, get_holds = uow.working_set, attrgetter("holds")
    paths_by_job: dict[str, str] = {}
    for path, resource in working_set.locate(lost_paths).items():
        for hold in iter_overlapping_holds(working_set, resource, get_holds):
            if hold.job not in ignored:
                paths_by_job.setdefault(hold.job, path)
    if paths_by_job:
        listed = format_name_list([f"{job} ({path})" for job, path in paths_by_job.items()])
        raise Conflict(
            f"this would remove, move or shrink resources that jobs hold: {listed}. "
            "Release or shrink those jobs first."
        )
