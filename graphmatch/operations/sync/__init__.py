"""Synchronizes the graph with a Slurm snapshot. A large sync takes several transactions."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from graphmatch.formats.documents import read_text
from graphmatch.model.errors import InputError, NoCluster
from graphmatch.operations.load import LoadReport, PreparedCluster, load_initial_cluster
from graphmatch.operations.sync.planning import StoredState, SyncPlanner, SyncTask
from graphmatch.operations.sync.report import SyncReport as SyncReport
from graphmatch.operations.sync.runs import get_slurm_attributes
from graphmatch.operations.sync.steps import SyncSteps
from graphmatch.operations.transactions import TransactionManager, resolve_current_time
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.readers import read_cluster
from graphmatch.readers.slurm import build_site
from graphmatch.readers.slurm.index import SiteIndex
from graphmatch.readers.slurm.snapshot import SlurmSnapshot, read_snapshot
from graphmatch.store.database import LONG_TIMEOUT, Transaction
from graphmatch.store.ledger import read_ledger
from graphmatch.store.paging import iter_batches
from graphmatch.store.repositories.pending_jobs import PendingJobRepository
from graphmatch.store.repositories.synced_jobs import SyncedJobRepository
from graphmatch.store.resources import read_anchoring


def sync_with_slurm(
    transactions: TransactionManager,
    files: Iterable[Path | str | tuple[str, str]],
    timezone: str | None,
    is_partial: bool,
    dry_run: bool,
    now: float | None,
) -> SyncReport:
    """Apply Slurm's saved output in `files`, and report the changes. `dry_run` stores nothing."""
    snapshot = read_snapshot(_read_files(files), timezone)
    report = SyncReport(warnings=list(snapshot.warnings))
    read_stored_state = partial(_read_stored_state, transactions, snapshot, report)
    is_loaded = True
    try:
        stored = read_stored_state()
    except NoCluster:
        if not snapshot.nodes:
            raise
        snapshot.clear_reserved_statuses(())
        cluster = PreparedCluster(read_cluster(build_site(snapshot, "scontrol")))
        if dry_run or load_initial_cluster(transactions, cluster):
            report.load = cluster.report
        is_loaded = not dry_run
        stored = read_stored_state() if is_loaded else StoredState(SiteIndex(cluster.anchoring))

    planner = SyncPlanner(snapshot, stored, resolve_current_time(now), is_partial, report)
    tasks = planner.plan_tasks()
    if is_loaded:
        _run_tasks(transactions, tasks, dry_run, now, report)
    else:
        _report_planned_tasks(tasks, report)
    report.warnings = list(dict.fromkeys(report.warnings))
    return report


def _read_files(files: Iterable[Path | str | tuple[str, str]]) -> list[tuple[str, str]]:
    sources = [files] if isinstance(files, Path | str) else list(files)
    if not sources:
        raise InputError("give the saved output of scontrol show nodes, jobs or reservations.")
    # Slurm prints the names and paths of jobs as the bytes that their users gave.
    return [
        (read_text(file, errors="replace"), str(file)) if isinstance(file, Path | str) else file
        for file in sources
    ]


def _read_stored_state(
    transactions: TransactionManager, snapshot: SlurmSnapshot, report: SyncReport
) -> StoredState:
    """Read what `snapshot` is compared with, without the lock.

    A job that a writer changes meanwhile may be read inconsistently. The steps read each job again
    before they change it.
    """

    def read_state(transaction: Transaction) -> StoredState:
        transaction.should_commit = False
        ledger = read_ledger(transaction, transactions.ledger, lock=False)
        has_groups = snapshot.nodes is not None or bool(snapshot.groups)
        anchors = UnitOfWork(transaction, ledger, 0, transactions.cache).anchors.list_properties()
        if has_groups and report.load is None:
            report.load = LoadReport(
                {name: t.count for name, t in ledger.catalog.types.items()}, []
            )
        return StoredState(
            SiteIndex(read_anchoring(transaction, anchors, edges=has_groups)),
            ledger.stamp,
            ledger.catalog.schema,
            list(filter(get_slurm_attributes, SyncedJobRepository(transaction).iter_adopted())),
            () if snapshot.jobs is None else PendingJobRepository(transaction).list_all(),
        )

    return transactions.retry_across_loads(
        lambda: transactions.run_transaction(read_state, LONG_TIMEOUT)
    )


def _run_tasks(
    transactions: TransactionManager,
    tasks: Sequence[SyncTask],
    dry_run: bool,
    now: float | None,
    report: SyncReport,
) -> None:
    """Run `tasks` in transactions of bounded size, or a dry run in one, and add to `report`."""
    batches = list(iter_batches(tasks, attrgetter("hold_count")))
    for transaction_batches in [batches] if dry_run and batches else [[b] for b in batches]:
        is_long = dry_run or any(task.step == "reload_site" for task in transaction_batches[0])
        work = partial(_run_batches, transaction_batches, dry_run)
        report.extend(
            transactions.run_write_transaction(work, now, timeout=LONG_TIMEOUT if is_long else None)
        )


def _run_batches(
    batches: Sequence[Sequence[SyncTask]], dry_run: bool, uow: UnitOfWork
) -> SyncReport:
    steps = SyncSteps(uow, dry_run)
    for batch in batches:
        for step, tasks in groupby(batch, attrgetter("step")):
            getattr(steps, step)([task.argument for task in tasks])
    return steps.report


def _report_planned_tasks(tasks: Iterable[SyncTask], report: SyncReport) -> None:
    """Complete `report` for a dry run when no cluster is loaded, so that nothing can conflict."""
    for step, job, _ in tasks:
        if step == "follow_jobs":
            (report.adopted if job.kind == "job" else report.windows_added).append(job.id)
        elif step in ("record_past_jobs", "put_pending_jobs"):
            (report.recorded if step == "record_past_jobs" else report.pending).append(job.id)
