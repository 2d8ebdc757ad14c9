"""Compares a snapshot with the stored state, without the ledger's lock, and lists the changes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Job
from graphmatch.model.pending import PendingJob
from graphmatch.model.resources import PropertyRule
from graphmatch.operations.arguments import validate_name
from graphmatch.operations.load import PreparedCluster
from graphmatch.operations.sync import runs
from graphmatch.operations.sync.report import SyncReport
from graphmatch.readers import read_cluster
from graphmatch.readers.slurm.index import SiteIndex
from graphmatch.readers.slurm.job_entries import SlurmJob
from graphmatch.readers.slurm.jobs import HoldBuilder
from graphmatch.readers.slurm.merge import get_listed_statuses, merge_snapshot
from graphmatch.readers.slurm.reservations import build_reservation_holds
from graphmatch.readers.slurm.snapshot import SkippedJob, SlurmSnapshot

_MAX_CLOCK_SKEW_SECONDS = 300


class StoredState(NamedTuple):
    site: SiteIndex
    stamp: str = ""
    schema: tuple[PropertyRule, ...] = ()
    jobs: Sequence[Job] = ()  # the live jobs and windows that a sync created
    pending_jobs: Sequence[PendingJob] = ()


class SyncTask(NamedTuple):
    """One change. `step` names the method of `SyncSteps` that takes a list of `argument`s."""

    step: Literal[
        "release_jobs",
        "reload_site",
        "set_statuses",
        "record_past_jobs",
        "follow_jobs",
        "put_pending_jobs",
        "remove_pending_jobs",
    ]
    argument: Any
    hold_count: int = 0


class SyncPlanner:
    """Adds to `report` what is skipped. With `is_partial`, an unlisted job or window stays."""

    def __init__(
        self,
        snapshot: SlurmSnapshot,
        stored: StoredState,
        now: float,
        is_partial: bool,
        report: SyncReport,
    ) -> None:
        self._snapshot, self._stored, self._now = snapshot, stored, now
        self._is_partial, self._report = is_partial, report
        self._site = stored.site  # as it will be
        self._stored_runs = runs.RunIndex(stored.jobs)

    def plan_tasks(self) -> list[SyncTask]:
        """Return the changes in an order in which each frees the resources for the next."""
        snapshot, report = self._snapshot, self._report
        site_tasks = list(self._iter_site_tasks())
        builder = HoldBuilder(self._site, snapshot)
        finished = self._select_valid(snapshot.finished_jobs)
        active, suspended = self._split_live_runs(finished)
        running = builder.place_running_jobs(active)
        finished += [run._replace(state="COMPLETED") for run in running.completed]
        report.skipped += [*snapshot.unreadable_jobs, *running.skipped]
        report.skipped += [SkippedJob(run.id, "it is suspended") for run in suspended]
        live_jobs = [*map(runs.build_job, running.jobs), *self._iter_windows()]
        self._warn_of_future_start(live_jobs)

        skipped_ids = {job.id for job in running.skipped}
        skipped_jobs = [runs.build_job_without_holds(r) for r in active if r.id in skipped_ids]
        ended_jobs = {job.id: job for job in self._iter_vanished_jobs(live_jobs + skipped_jobs)}
        past_jobs = []
        for run in sorted(finished + suspended, key=lambda run: run.start):
            if stored := self._stored_runs.find(ended := runs.build_job_without_holds(run)):
                ended_jobs[stored.id] = runs.merge_ended_job(stored, ended)
            elif run.state != "SUSPENDED":
                past_jobs.append(runs.build_job(builder.place_finished_job(run)))
        report.warnings += builder.list_warnings()
        released = [ended_jobs[job.id] for job in self._stored.jobs if job.id in ended_jobs]
        return [
            *(SyncTask("release_jobs", job, len(job.holds)) for job in released),
            *site_tasks,
            *(SyncTask("record_past_jobs", job, len(job.holds)) for job in past_jobs),
            *(SyncTask("follow_jobs", j, len(j.holds)) for j in self._list_changed(live_jobs)),
            *self._iter_pending_tasks(),
        ]

    def _split_live_runs(
        self, finished: Sequence[SlurmJob]
    ) -> tuple[list[SlurmJob], list[SlurmJob]]:
        """Return the active jobs, and the suspended ones with their suspension as their end."""
        listed = self._select_valid(self._snapshot.jobs or ())
        # sacct may have run after scontrol, and seen the end of a job that scontrol shows running.
        ended_runs = {(run.alias or run.id, run.start) for run in finished if listed}
        listed = [run for run in listed if (run.alias or run.id, run.start) not in ended_runs]
        return [run for run in listed if run.state != "SUSPENDED"], [
            run._replace(end=run.suspend_time or self._now)
            for run in listed
            if run.state == "SUSPENDED"
        ]

    def _iter_site_tasks(self) -> Iterator[SyncTask]:
        snapshot, stored = self._snapshot, self._stored
        snapshot.clear_reserved_statuses(self._list_nodes_in_windows())
        if inventory := merge_snapshot(stored.site, snapshot, self._report.warnings):
            cluster = PreparedCluster(read_cluster(replace(inventory, schema=stored.schema)))
            self._site = SiteIndex(cluster.anchoring)
            yield SyncTask("reload_site", (cluster, stored.stamp))
        statuses = get_listed_statuses(stored.site, snapshot)
        if changed := {p: s for p, s in statuses.items() if s != stored.site.get_status(p)}:
            yield SyncTask("set_statuses", changed)

    def _list_nodes_in_windows(self) -> list[str]:
        """Return the reserved nodes on which a stored window is active."""
        if not self._snapshot.reserved_nodes:
            return []
        paths = {
            hold.path.rsplit("/", depth)[0]
            for job in self._stored.jobs
            if job.kind != "job" and job.start <= self._now < job.end_or_infinity
            for hold in job.holds
            for depth in range(3)  # a core lies in its node or in a socket
        }
        return [name for name, node in self._site.nodes.items() if node.resource.path in paths]

    def _select_valid[T: SlurmJob | PendingJob](self, jobs: Iterable[T]) -> list[T]:
        return [job for job in jobs if self._check_names(job.id, job.owner)]

    def _check_names(self, job_id: str, owner: str | None) -> bool:
        """Return whether `job_id` and `owner` can be stored, and else report the job as skipped."""
        try:
            validate_name(job_id, "its name")
            validate_name(owner or "-", "its owner")
        except InputError as error:
            self._report.skipped.append(SkippedJob(ascii(job_id)[1:-1], error.message.rstrip(".")))
            return False
        return True

    def _iter_windows(self) -> Iterator[Job]:
        for reservation in self._snapshot.reservations or ():
            is_over = reservation.end is not None and reservation.end <= self._now
            if self._check_names(reservation.name, None) and not is_over:
                holds = build_reservation_holds(reservation, self._site, self._report.warnings)
                yield from [runs.build_window(reservation, holds)] if holds else []

    def _warn_of_future_start(self, jobs: Iterable[Job]) -> None:
        latest_start = self._now + _MAX_CLOCK_SKEW_SECONDS
        if job := next((j for j in jobs if j.kind == "job" and j.start > latest_start), None):
            self._report.warnings.append(
                f"job {job.id} runs, but starts in the future. Is the time zone right?"
            )

    def _iter_vanished_jobs(self, live_jobs: Iterable[Job]) -> Iterator[Job]:
        """Yield the stored jobs and windows that are over, each released at its estimated end."""
        snapshot = self._snapshot
        live_ids = {stored.id for job in live_jobs if (stored := self._stored_runs.find(job))}
        unreadable_ids = {job.id for job in snapshot.unreadable_jobs}
        is_complete = {
            "job": snapshot.jobs is not None and not self._is_partial,
            "maintenance": snapshot.reservations is not None and not self._is_partial,
        }
        # Slurm resets the submit time of a job when it requeues it.
        submit_times = {job.id: job.submitted for job in snapshot.pending_jobs}
        submit_times |= {job.id: job.submit_time for job in snapshot.jobs or ()}
        for job in self._stored.jobs:
            slurm_id = runs.get_slurm_attributes(job)["id"]
            is_listed = job.kind == "job" and slurm_id in snapshot.listed_job_ids
            if job.id in live_ids or (is_listed and slurm_id in unreadable_ids):
                continue
            if is_listed or is_complete[job.kind]:
                end = min(self._now, job.end_or_infinity)
                if job.start < (submit_time := submit_times.get(slurm_id) or 0) < end:
                    end = submit_time
                yield replace(job, state="released", released=max(job.start, end))

    def _list_changed(self, live_jobs: Iterable[Job]) -> list[Job]:
        """Return those of `live_jobs` that differ from their stored job, and then the new ones."""
        changed, new = [], []
        for job in live_jobs:
            if (stored := self._stored_runs.find(job)) is None:
                new.append(job)
            elif runs.merge_live_job(stored, job) != stored:
                changed.append(job)
        return changed + new

    def _iter_pending_tasks(self) -> Iterator[SyncTask]:
        snapshot = self._snapshot
        stored = {job.id: job for job in self._stored.pending_jobs}
        for job in self._select_valid(snapshot.pending_jobs):
            if stored.pop(job.id, None) != job:
                yield SyncTask("put_pending_jobs", job)
        unreadable_ids = {job.id for job in snapshot.unreadable_jobs}
        for job_id in (job_id for job_id in stored if job_id not in unreadable_ids):
            if job_id in snapshot.listed_job_ids or not self._is_partial:
                yield SyncTask("remove_pending_jobs", job_id)
