"""Changes to when a job runs: starting, moving and renewing it."""

import math
from dataclasses import replace

from graphmatch.model.errors import Conflict
from graphmatch.model.jobs import Job
from graphmatch.model.refusals import NoMatch, Shortfall
from graphmatch.model.request import Request
from graphmatch.model.units import round_amount
from graphmatch.operations.admission import build_job_view
from graphmatch.operations.allocate import apply_match
from graphmatch.operations.base_view import build_base_view
from graphmatch.operations.job_modifier import (
    JobModifier,
    build_remaining_view,
    exclude_job_holds,
    get_modifiable_job,
)
from graphmatch.operations.job_requests import parse_job_requests
from graphmatch.operations.matching import MatchResult, RequestMatcher
from graphmatch.operations.unit_of_work import LocatedHolds, UnitOfWork
from graphmatch.search.conflicts import find_conflicts, sort_job_ids
from graphmatch.search.records import make_subtree_predicate
from graphmatch.search.solver import StepBudget
from graphmatch.search.views import AvailabilityView


def start_job(uow: UnitOfWork, job_id: str) -> Job:
    """Start a reservation now, on its own resources if they are free, else on a new match.

    Return an allocated job unchanged. Raise NoMatch if the job cannot start.
    """
    job, now = get_modifiable_job(uow, job_id), uow.now
    if job.state == "allocated":
        return job
    base_view = build_job_view(uow, job)
    duration, deadline = _get_booked_duration(uow, job), base_view.windows[0][1]
    end = deadline if duration is None else round_amount(now + duration)
    if not now < end <= deadline:
        raise make_deadline_error(job)
    started = replace(job, state="allocated", start=now, end=None if end == math.inf else end)
    started = replace(started, expires=round_amount(now + job.lease) if job.lease else None)
    started, located_holds = recompute_phases(uow, started, reset_phases=True)
    view = replace(base_view.with_window(now, end), ignored=frozenset([job.id]))
    if not (find_conflicts(uow.working_set, located_holds, view) or is_on_down_resource(uow, job)):
        return uow.update_job(job, started, located_holds, "started")
    if job.request is None:
        require_free(uow, located_holds, replace(view, status=False))
        raise NoMatch("down")
    with exclude_job_holds(uow, job):
        matcher = _build_matcher(uow, job, base_view)
        match_result = matcher.match_at(now)
        if match_result is None:
            reason = matcher.classify_refusal()
            raise NoMatch(reason, matcher.explain_refusal(now, reason))
    return uow.update_job(job, *_apply_rematch(job, match_result), "started", moved=True)


def move_reservation(uow: UnitOfWork, job: Job) -> bool:
    """Rematch `job` at the earliest time from its start, and return whether that succeeded."""
    if job.request is None:
        return False
    base_view = replace(build_job_view(uow, job), starting=False)
    with exclude_job_holds(uow, job):
        match_result = _build_matcher(uow, job, base_view).match_earliest(max(job.start, uow.now))
    if match_result:
        uow.update_job(job, *_apply_rematch(job, match_result), "moved")
    return match_result is not None


def renew_lease(uow: UnitOfWork, job_id: str) -> Job:
    """Restart the lease of the job from now, or raise Conflict if it has no lease."""
    job = uow.get_live_job(job_id)
    if job.lease is None:
        raise Conflict(f"job {job.id} has no lease.")
    if job.state == "reserved":
        return job  # the lease begins when the job starts
    renewed = replace(job, expires=max(job.expires or -math.inf, round_amount(uow.now + job.lease)))
    uow.renew_job(renewed)
    return renewed


def list_nested_jobs(uow: UnitOfWork, job: Job) -> list[Job]:
    """Return the live jobs whose parent is `job`."""
    return uow.jobs.list_children(job.id) if job.state == "allocated" else []


def reconcile_nested_jobs(uow: UnitOfWork, old: Job, job: Job) -> None:
    """Move the nested reservations off the resources that `old` holds and `job` does not.

    Raise Conflict if an allocated nested job holds one, or a reservation cannot be moved.
    """
    lost_paths = {hold.path for hold in set(old.holds).difference(job.holds)}
    nested_jobs = list_nested_jobs(uow, job) if lost_paths else []
    if not nested_jobs:
        return
    base_view, was_lost = (
        replace(build_base_view(uow, job.id), status=False),
        make_subtree_predicate(lost_paths),
    )
    reserved_ids = frozenset(child.id for child in nested_jobs if child.state == "reserved")
    for child in nested_jobs:
        ignored = frozenset([child.id]) | (reserved_ids if child.state == "allocated" else set())
        view = build_remaining_view(replace(base_view, ignored=ignored), child)
        # A shared hold on a container may have depended on a lost resource inside it.
        holds_to_check = [hold for hold in child.holds if was_lost(hold.path) or not hold.exclusive]
        conflicts = find_conflicts(uow.working_set, uow.locate_holds(holds_to_check), view)
        if conflicts and not (child.state == "reserved" and move_reservation(uow, child)):
            raise Conflict(
                f"job {child.id}, which is within {job.id}, holds {next(iter(conflicts))}. "
                "Shrink or release it first."
            )


def require_free(uow: UnitOfWork, located_holds: LocatedHolds, view: AvailabilityView) -> None:
    """Raise NoMatch if any of `located_holds` conflicts with another hold in `view`."""
    if conflicts := find_conflicts(uow.working_set, located_holds, view):
        jobs = sort_job_ids(job for blockers in conflicts.values() for job in blockers)
        predicate_text = f" and {len(conflicts) - 1} more are" if len(conflicts) > 1 else " is"
        summary = f"{next(iter(conflicts))}{predicate_text} not free for that time."
        shortfall = Shortfall(
            summary,
            wanted=len(located_holds),
            available=len(located_holds) - len(conflicts),
            jobs=jobs,
        )
        raise NoMatch("busy" if jobs else "impossible", shortfall)


def is_on_down_resource(uow: UnitOfWork, job: Job) -> bool:
    """Return whether a resource that `job` holds or binds tasks to is down or drained."""
    paths = [hold.path for hold in job.holds] + [p for slot in job.slots for p in slot.resources]
    paths += [path for route in job.routes for path in route["visits"]]
    view = AvailabilityView((), uow.now, idle=True)
    resources = uow.working_set.locate(paths).values()
    return any(view.get_availability(anchor).closed >> part & 1 for anchor, part in resources)


def inherits_end(uow: UnitOfWork, job: Job) -> bool:
    """Return whether `job` has no duration of its own, and ends with its parent or the cluster."""
    deadline = uow.get_job(job.parent).end if job.parent else uow.ledger.catalog.expiration
    if job.request is None or job.end != deadline:
        return False
    request = parse_job_requests(uow, job)[0]
    return request.duration is None and request.work is None


def recompute_phases(
    uow: UnitOfWork, job: Job, reset_phases: bool = False
) -> tuple[Job, LocatedHolds]:
    """Return `job` and its holds, with phase windows recomputed from its start and end.

    With `reset_phases`, the phases that have already begun are recomputed too.
    """
    if not any(hold.during for hold in job.holds):
        return job, uow.locate_holds(job.holds)
    modifier = JobModifier(
        uow, replace(job, holds=()) if reset_phases or job.state == "reserved" else job
    )
    return modifier.apply_revision(modifier.build_revision())


def _get_booked_duration(uow: UnitOfWork, job: Job) -> float | None:
    """Return the duration of `job`, or None if it has no end or inherits it."""
    return None if job.end is None or inherits_end(uow, job) else round_amount(job.end - job.start)


def _build_matcher(uow: UnitOfWork, job: Job, view: AvailabilityView) -> RequestMatcher:
    """Return a matcher for the original and added requests of `job`, at its booked duration."""
    first, *grown = parse_job_requests(uow, job)
    if first.work is None:
        first = replace(first, duration=_get_booked_duration(uow, job), min_duration=None)
    return RequestMatcher(uow, Request((first,)), job.policy, view, StepBudget(), grown, job.owner)


def _apply_rematch(job: Job, match_result: MatchResult) -> tuple[Job, LocatedHolds]:
    return apply_match(job, match_result._replace(alternative=job.alternative))


def make_deadline_error(job: Job) -> NoMatch:
    scope = f"its parent, {job.parent}" if job.parent else "the cluster's expiration"
    return NoMatch("impossible", Shortfall(f"It would outlast {scope}."))
