"""One transaction's repositories, the anchors that it has read, and its unwritten changes."""

import math
import uuid
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from graphmatch.model.anchors import ActiveHold, Anchor, ResourceRef
from graphmatch.model.errors import Conflict, UnknownJob
from graphmatch.model.jobs import Hold, Job
from graphmatch.model.quotas import QuotaExcess
from graphmatch.operations.caches import ConnectionCache, TransactionCache
from graphmatch.operations.event_log import EventLog
from graphmatch.operations.job_ids import generate_job_id, register_job_id
from graphmatch.planner.candidates import build_candidate_match
from graphmatch.search.tenants import Tenant
from graphmatch.search.working_set import WorkingSet
from graphmatch.store.database import Transaction
from graphmatch.store.job_records import (
    HoldRecord,
    JobRecord,
    JobUpdate,
    deserialize_job,
    serialize_job,
)
from graphmatch.store.ledger import Ledger
from graphmatch.store.repositories.anchors import AnchorRepository
from graphmatch.store.repositories.events import EventRepository
from graphmatch.store.repositories.jobs import JobRepository
from graphmatch.store.repositories.ledger import LedgerRepository
from graphmatch.store.repositories.quotas import QuotaRepository
from graphmatch.store.repositories.subscribers import SubscriberRepository
lazy from graphmatch.operations.quotas.guard import QuotaGuard
lazy from graphmatch.search.quota_usage import TimeSpan
lazy from graphmatch.search.timeline import JobHolds

type LocatedHolds = Sequence[tuple[ResourceRef, Hold]]

_QUOTA_EXEMPT_EVENTS = frozenset({"synced", "shrunk", "shortened"})


class UnitOfWork:
    """New jobs, events and free counts are buffered until `flush`; other writes are immediate."""

    def __init__(
        self, transaction: Transaction, ledger: Ledger, now: float, cache: ConnectionCache
    ) -> None:
        self.transaction, self.ledger, self.now = transaction, ledger, now
        self.connection_cache, self.cache = cache, TransactionCache()
        self.anchors = AnchorRepository(transaction, build_candidate_match, cache.blueprints)
        self.jobs = JobRepository(transaction)
        self.events = EventRepository(transaction)
        self.subscribers = SubscriberRepository(transaction)
        self.quotas = QuotaRepository(transaction)
        self.ledger_repository = LedgerRepository(transaction)
        self.working_set = WorkingSet(self.anchors)
        self.new_jobs: dict[str, Job] = {}
        self._pending_jobs: list[JobRecord] = []
        self._event_log = EventLog()

    def use_working_set(self, working_set: WorkingSet) -> None:
        """Continue with `working_set`, which must reflect the state that `ledger` describes."""
        self.working_set, working_set.source = working_set, self.anchors

    def get_job(self, job_id: str) -> Job:
        """Return the job `job_id`, or raise UnknownJob."""
        jobs = [self.new_jobs[job_id]] if job_id in self.new_jobs else self.jobs.get_many([job_id])
        if not jobs:
            raise UnknownJob(f'there is no job "{job_id}".')
        return jobs[0]

    def get_live_job(self, job_id: str) -> Job:
        """Return the job `job_id`, or raise Conflict if it is released."""
        job = self.get_job(job_id)
        if job.state == "released":
            raise Conflict(f"job {job.id} has been released.")
        return job

    def locate_holds(self, holds: Sequence[Hold]) -> list[tuple[ResourceRef, Hold]]:
        """Pair each of `holds` with its resource in the working set."""
        resources = self.working_set.locate(hold.path for hold in holds)
        return [(resources[hold.path], hold) for hold in holds]

    def generate_job_id(self) -> str:
        return generate_job_id(
            self.ledger, lambda job_id: job_id in self.new_jobs or self.jobs.exists(job_id)
        )

    def add_job(self, job: Job, holds: LocatedHolds) -> None:
        """Buffer a new job with its first event, and apply its `holds` to the working set."""
        register_job_id(self.ledger, job.id)
        self.new_jobs[job.id] = job
        event_kind = job.state if job.kind == "job" else job.kind
        self.record_event(event_kind, job, start=job.start, end=job.end)
        record = self._apply_job(job, holds, {})
        record.properties["_number"] = self.ledger.last_event_id
        self._pending_jobs.append(record)

    def update_job(
        self, old: Job, new: Job, holds: LocatedHolds, event_kind: str, **details: Any
    ) -> Job:
        """Replace `old` with `new`, and return `new`. A hold that changes ends now, as history.

        Raise NoMatch if that raises a use above its quota, unless the change is a fact.
        """
        self.flush()
        self.jobs.update([self.apply_update(old, new, holds, event_kind, **details)])
        return new

    def apply_update(
        self, old: Job, new: Job, holds: LocatedHolds, event_kind: str, **details: Any
    ) -> JobUpdate:
        """Do `update_job` in memory only. The caller must give the result to `jobs.update`."""
        anchors = list({anchor: None for (anchor, _), _ in self.locate_holds(old.holds)})
        was_allocated = old.state == "allocated"
        starts, dropped = _diff_holds(anchors, new, self.now) if was_allocated else ({}, [])
        old_holds = self.working_set.remove_holds([new.id]).get(new.id)
        # A reservation does not excuse its start, since only a start counts overdue jobs.
        if event_kind not in _QUOTA_EXEMPT_EVENTS and (
            excess := self.find_quota_excess(
                new, holds, old_holds if old.state == new.state else None
            )
        ):
            raise excess.to_refusal()
        update = JobUpdate(self._apply_job(new, holds, starts), dropped)
        self.record_event(event_kind, new, start=new.start, end=new.end, **details)
        self.new_jobs.pop(new.id, None)
        return update

    def find_quota_excess(
        self, job: Job, holds: LocatedHolds, old_holds: JobHolds | None = None
    ) -> QuotaExcess | None:
        """Return a limit that `job`, which is not in the working set, would exceed with `holds`."""
        is_counted = self.ledger.quotas and job.kind == "job" and job.parent is None
        guard = QuotaGuard.create(self, job.owner) if is_counted else None
        if guard is None:
            return None
        span = TimeSpan(max(self.now, job.start), job.end_or_infinity, job.state == "allocated")
        active_holds = build_active_holds(
            job.id, holds, job.start, span.end, span.is_starting, None, Tenant(job.owner)
        )
        return guard.check_holds(active_holds, span, old_holds)

    def renew_job(self, job: Job) -> None:
        """Store `job.expires`."""
        self.jobs.renew(job.id, job.expires)
        self.record_event("renewed", job, expires=job.expires)

    def release_jobs(self, ids: Sequence[str], lapsed: bool = False) -> dict[str, Job]:
        """Release the live jobs among `ids`, and the jobs that are nested in them.

        Return those of the released jobs whose holds are known without another read.
        """
        self.flush()
        is_complete = self.working_set.index is not None
        released = self.jobs.release(ids, self.now, lapsed, with_anchors=not is_complete)
        kind = "lapsed" if lapsed else "released"
        for job, _ in released:
            self._event_log.append(
                self.ledger, kind, job["released"], job["id"], job.get("owner"), {}
            )
        self.new_jobs.clear()
        if not is_complete:
            self.recount_anchors({path for job in released for path in job.anchors})
            return {}
        self.cache = TransactionCache()
        removed = self.working_set.remove_holds(job["id"] for job, _ in released)
        return {
            job["id"]: deserialize_job(job, rows)
            for job, _ in released
            if (rows := _list_continuous_holds(removed.get(job["id"], {})))
        }

    def release_lapsed_jobs(self) -> None:
        """Release the jobs whose lease or reservation ended at or before `now`."""
        ledger = self.ledger
        if ledger.next_expiry is not None and ledger.next_expiry <= self.now:
            ids, ledger.next_expiry = self.jobs.find_due(self.now)
            self.release_jobs(ids, lapsed=True)
            self.flush(force=True)

    def recount_anchors(self, paths: Collection[str]) -> None:
        """Discard the working set, which a statement has outdated, and recount these anchors."""
        self.working_set = WorkingSet(self.anchors)
        self.cache = TransactionCache()
        self.working_set.recount_nodes(self.working_set.get_anchors(paths))

    def invalidate_idle_fits(self) -> None:
        """Change the ledger's health token, on which every process keys its idle-cluster fits."""
        self.ledger.status_stamp = uuid.uuid4().hex
        self.cache = TransactionCache()

    def record_event(self, kind: str, job: Job | None = None, **details: Any) -> None:
        job_id, owner = (job.id, job.owner) if job else (None, None)
        self._event_log.append(self.ledger, kind, self.now, job_id, owner, details)

    def flush(self, force: bool = False) -> None:
        """Write the buffered changes and the ledger, if there is an event or `force` is set."""
        if not (self._event_log.pending or force):
            return
        jobs, self._pending_jobs = self._pending_jobs, []
        events = self._event_log.drain(self.transaction)
        self.ledger_repository.write(self.ledger, jobs, self.working_set.unwritten_counts, events)
        self.working_set.unwritten_counts.clear()
        if nested_ids := [job.properties["id"] for job in jobs if "parent" in job.properties]:
            self.jobs.link_to_parents(nested_ids)

    def _apply_job(self, job: Job, holds: LocatedHolds, starts: Mapping[str, float]) -> JobRecord:
        """Add `holds` to the working set, and return the record that stores them with `job`.

        `starts` has, by path, the start of each hold that does not begin at `job.start`.
        """
        properties, ledger = serialize_job(job), self.ledger
        if "_due" in properties and (
            ledger.next_expiry is None or properties["_due"] < ledger.next_expiry
        ):
            ledger.next_expiry = properties["_due"]
        records = []
        for (anchor, _), (path, _, amount, exclusive, during) in holds:
            start, end = during or (starts.get(path, job.start), job.end)
            phase = True if during else None
            records.append(HoldRecord(path, amount, exclusive, start, end, phase, anchor.path))
        if job.id not in self.working_set.holds_by_job:  # a scheduling pass has added its own
            times, is_allocated = (job.start, job.end_or_infinity), job.state == "allocated"
            active_holds = build_active_holds(
                job.id,
                holds,
                *times,
                is_allocated,
                job.parent,
                Tenant(job.owner if job.kind == "job" else None, bool(job.owner_exclusive)),
                starts,
            )
            self.working_set.add_holds(job.id, active_holds)
        return JobRecord(properties, records)


def build_active_holds(
    job_id: str,
    holds: LocatedHolds,
    job_start: float,
    job_end: float,
    is_allocated: bool,
    parent_id: str | None,
    tenant: Tenant,
    starts: Mapping[str, float] = frozendict(),
) -> JobHolds:
    """Return `holds` in the working set's form. `starts` overrides `job_start` by path."""
    active_holds: JobHolds = {}
    previous_key = None
    for (anchor, part), (path, _, amount, exclusive, during) in holds:
        start = starts.get(path, job_start)
        if (key := (part, amount, exclusive, during, start)) != previous_key:  # else it is shared
            previous_key = key
            start, end = during or (start, job_end)
            end = math.inf if end is None else end
            active_hold = ActiveHold(
                job_id,
                part,
                amount,
                exclusive,
                start,
                end,
                is_allocated and not during,
                is_allocated and end == job_end,
                parent_id,
                tenant.owner,
                tenant.is_owner_exclusive or None,
            )
        active_holds.setdefault(anchor, []).append(active_hold)
    return active_holds


def _diff_holds(
    anchors: Sequence[Anchor], job: Job, now: float
) -> tuple[dict[str, float], list[HoldRecord]]:
    """Compare the present holds of an allocated job on `anchors` with `job.holds`.

    Return the start of each of `job.holds` by path, and the history of the holds that end.
    """
    kept = {(h.path, h.amount, h.exclusive, h.during and h.during[0]) for h in job.holds}
    starts = dict.fromkeys((hold.path for hold in job.holds), now)
    dropped = []
    for anchor in anchors:
        for hold in (hold for hold in anchor.holds if hold.job == job.id):
            path = anchor.path + anchor.blueprint.suffixes[hold.part]
            phase = None if hold.held_continuously else True
            if (path, hold.amount, hold.exclusive, phase and hold.start) in kept:
                if hold.held_continuously:
                    starts[path] = hold.start
            elif hold.start < now:
                end = now if hold.held_until_release else min(hold.end, now)
                dropped.append(
                    HoldRecord(path, hold.amount, hold.exclusive, hold.start, end, phase)
                )
    return starts, dropped


def _list_continuous_holds(holds: JobHolds) -> list[tuple[Any, ...]] | None:
    """Return the fields of each `Hold`, or None if one may be for a phase, which a release ends."""
    rows = []
    for anchor, anchor_holds in holds.items():
        for hold in anchor_holds:
            if not hold.held_continuously:
                return None
            part = anchor.blueprint.parts[hold.part]
            rows.append((anchor.path + part.suffix, part.type, hold.amount, hold.exclusive, None))
    return rows
