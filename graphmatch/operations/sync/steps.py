"""The steps of a sync in one transaction. Each rereads the stored state, so it can be retried."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

from graphmatch.model.errors import Conflict
from graphmatch.model.jobs import Job
from graphmatch.model.pending import PendingJob
from graphmatch.model.resources import STATUSES
from graphmatch.operations.job_ids import register_job_id
from graphmatch.operations.load import PreparedCluster, reload_cluster
from graphmatch.operations.statuses import set_status
from graphmatch.operations.sync import runs
from graphmatch.operations.sync.conflicts import ConflictChecker, JobChange
from graphmatch.operations.sync.report import SyncReport
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.readers.slurm.snapshot import SkippedJob
from graphmatch.store.job_records import JobUpdate
from graphmatch.store.repositories.pending_jobs import PendingJobRepository
from graphmatch.store.repositories.synced_jobs import SyncedJobRepository


class SyncSteps:
    """Applies steps and fills `report`. A dry run is one transaction, with its jobs in memory."""

    def __init__(self, uow: UnitOfWork, dry_run: bool) -> None:
        self._uow, self._dry_run = uow, dry_run
        self._synced_jobs = SyncedJobRepository(uow.transaction)
        self._unwritten_jobs: dict[str, Job] = {}  # what a dry run would have released or recorded
        self.report = SyncReport()
        uow.transaction.should_commit = not dry_run

    def release_jobs(self, jobs: Sequence[Job]) -> None:
        """Release the stored jobs, and give them the fields and the end of `jobs`."""
        if self._dry_run:
            self._unwritten_jobs |= {job.id: job for job in jobs}
        else:
            self._uow.release_jobs([job.id for job in jobs])
            self._synced_jobs.correct_released(job for job in jobs if job.kind == "job")
        self.report.released += [job.id for job in jobs if job.kind == "job"]
        self.report.windows_released += [job.id for job in jobs if job.kind != "job"]

    def reload_site(self, arguments: Sequence[tuple[PreparedCluster, str]]) -> None:
        """Reload the cluster. Raise Conflict unless the ledger has the stamp given with it."""
        [(cluster, stamp)] = arguments
        if self._uow.ledger.stamp != stamp:
            raise Conflict("the cluster was loaded meanwhile. Sync again.")
        try:
            self.report.load = reload_cluster(self._uow, cluster, ignored=self._unwritten_jobs)
            self.report.warnings += self.report.load.warnings
        except Conflict as error:
            self.report.warnings.append(f"the nodes stay as they were loaded: {error.message}")

    def set_statuses(self, arguments: Sequence[Mapping[str, str]]) -> None:
        [statuses] = arguments
        resources = self._uow.working_set.locate(statuses)
        self.report.statuses = {path: statuses[path] for path in resources}
        for status in () if self._dry_run else STATUSES:
            if selected := {path: r for path, r in resources.items() if statuses[path] == status}:
                set_status(self._uow, selected, status)

    def record_past_jobs(self, jobs: Sequence[Job]) -> None:
        """Store the released `jobs` as history, or correct the end of those that are stored."""
        uow = self._uow
        index, used_ids = self._find_runs(jobs)
        created, corrected = [], []
        for listed in jobs:
            stored, job = index.find(listed), listed
            if stored and runs.get_slurm_attributes(stored).get("state") == "SUSPENDED":
                if not (resumed := runs.resume_job(stored, listed, None)):
                    continue
                job = resumed
            elif stored:
                if stored.state == "released" and runs.has_vanished(stored):
                    corrected.append(job := runs.merge_ended_job(stored, listed))
                    index.add(job)
                    uow.record_event("synced", job, start=job.start, end=job.released)
                continue
            job = replace(job, id=_claim_id(job.id, used_ids))
            index.add(job)
            register_job_id(uow.ledger, job.id)
            uow.record_event("recorded", job, start=job.start, end=job.released)
            created.append((uow.ledger.last_event_id, job))
        self.report.recorded += [job.id for _, job in created]
        self.report.changed += [job.id for job in corrected]
        if self._dry_run:
            self._unwritten_jobs |= {job.id: job for job in (*corrected, *(j for _, j in created))}
            return
        if created:
            self._synced_jobs.create_released(created)
        if corrected:
            self._synced_jobs.correct_released(corrected)

    def follow_jobs(self, jobs: Sequence[Job]) -> None:
        """Add or update each of the live `jobs`, or report it as skipped."""
        changes, revived_ids = self._list_changes(jobs)
        checker = ConflictChecker(self._uow, changes, frozenset(self._unwritten_jobs))
        updates: list[JobUpdate] = []
        skip_reasons: dict[str, str] = {}
        for _ in range(2):  # a job may need what a later one gives up
            retried, changes = changes, []
            for old, job in retried:
                if reason := checker.get_skip_reason(old, job):
                    skip_reasons[job.id] = reason
                    changes.append((old, job))
                else:
                    updates += self._apply_change(old, job)
        for _, job in changes:
            slurm_id = runs.get_slurm_attributes(job)["id"]
            self.report.skipped.append(SkippedJob(slurm_id, skip_reasons[job.id]))
        if self._dry_run:
            return
        # The history of a revived job is replaced by holds from its start.
        if revived_ids := [job_id for job_id in revived_ids if job_id in self._uow.new_jobs]:
            self._uow.jobs.delete(revived_ids)
        if updates:
            self._uow.jobs.update(updates)

    def put_pending_jobs(self, jobs: Sequence[PendingJob]) -> None:
        self._write_pending_jobs(jobs, ())
        self.report.pending += [job.id for job in jobs]

    def remove_pending_jobs(self, ids: Sequence[str]) -> None:
        self._write_pending_jobs((), ids)
        self.report.pending_removed += ids

    def _write_pending_jobs(self, jobs: Sequence[PendingJob], removed_ids: Sequence[str]) -> None:
        if not self._dry_run:
            PendingJobRepository(self._uow.transaction).put(jobs, removed_ids)
            self._uow.record_event("pending", changed=len(jobs), removed=len(removed_ids))

    def _find_runs(self, jobs: Sequence[Job]) -> tuple[runs.RunIndex, set[str]]:
        """Return the stored runs that may be those of `jobs`, and the ids that they cannot take."""
        stored = {job.id: job for job in self._synced_jobs.find_by_id_or_alias(jobs)}
        stored |= self._unwritten_jobs
        return runs.RunIndex(stored.values()), {*stored, *self._uow.new_jobs}

    def _list_changes(self, jobs: Sequence[Job]) -> tuple[list[JobChange], list[str]]:
        """Return the changes that store `jobs`, and the ids of the released jobs that they revive.

        A job that was released because it had vanished from a list gets its id back.
        """
        index, used_ids = self._find_runs(jobs)
        pairs = [(index.find(job), job) for job in jobs]
        live_ids = [stored.id for stored, _ in pairs if stored and stored.state != "released"]
        live_jobs = {job.id: job for job in self._uow.jobs.get_many(live_ids)} if live_ids else {}
        changes: list[JobChange] = []
        revived_ids = []
        for stored, job in pairs:
            if stored is None:
                changes.append((None, replace(job, id=_claim_id(job.id, used_ids))))
            elif old := live_jobs.get(stored.id):
                changes += [(old, new)] if (new := runs.merge_live_job(old, job)) != old else []
            elif runs.has_vanished(stored):
                changes.append((None, runs.merge_live_job(stored, job)))
                revived_ids.append(stored.id)
            elif runs.get_slurm_attributes(stored)["state"] == "SUSPENDED":
                resumed = runs.resume_job(stored, job, self._uow.now) or job
                changes.append((None, replace(resumed, id=_claim_id(job.id, used_ids))))
            else:
                self.report.skipped.append(SkippedJob(job.id, "an earlier sync has seen it end"))
        return changes, revived_ids

    def _apply_change(self, old: Job | None, job: Job) -> Iterable[JobUpdate]:
        """Apply a change to the working set, and return what remains to be written of it."""
        uow, report = self._uow, self.report
        if old is None:
            uow.add_job(job, uow.locate_holds(job.holds))
            (report.adopted if job.kind == "job" else report.windows_added).append(job.id)
            return ()
        (report.changed if job.kind == "job" else report.windows_changed).append(job.id)
        update = uow.apply_update(old, job, uow.locate_holds(job.holds), "synced")
        holds = update.record.holds  # Slurm moves the start of a job whose nodes have booted
        holds[:] = [hold._replace(start=max(hold.start, job.start)) for hold in holds]
        return [update]


def _claim_id(slurm_id: str, used_ids: set[str]) -> str:
    """Return the first of `slurm_id`, `slurm_id~2`, ... that is not in `used_ids`, and add it."""
    ids = (f"{slurm_id}~{number}" if number > 1 else slurm_id for number in count(1))
    job_id = next(job_id for job_id in ids if job_id not in used_ids)
    used_ids.add(job_id)
    return job_id
