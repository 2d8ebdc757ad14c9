"""Moves, sets or removes the end of a job."""

import math
from dataclasses import replace
from operator import attrgetter

from graphmatch.formats.times import UNLIMITED_WORDS, parse_offset, parse_timestamp
from graphmatch.model.errors import Conflict, InputError
from graphmatch.model.jobs import Job
from graphmatch.model.refusals import NoMatch, Shortfall
from graphmatch.model.request import iter_resource_requests
from graphmatch.operations.admission import build_job_view
from graphmatch.operations.arguments import Duration, Time
from graphmatch.operations.base_view import build_base_view
from graphmatch.operations.job_modifier import (
    build_remaining_view,
)
from graphmatch.operations.job_requests import parse_job_requests
from graphmatch.operations.timing import (
    inherits_end,
    list_nested_jobs,
    make_deadline_error,
    move_reservation,
    recompute_phases,
    reconcile_nested_jobs,
    require_free,
)
from graphmatch.operations.unit_of_work import LocatedHolds, UnitOfWork
from graphmatch.search.conflicts import find_conflicts, sort_job_ids
from graphmatch.search.views import AvailabilityView

# Each item has holds, and the time from which they must be free.
type AddedHolds = list[tuple[LocatedHolds, float]]


def extend_job(uow: UnitOfWork, job_id: str, duration: Duration) -> Job:
    """Move the end of the job by `duration`: earlier if it is negative, and to none by `inf`."""
    seconds = math.inf if _is_unlimited(duration) else duration and parse_offset(duration)
    if not seconds:
        raise InputError(f"an extension needs a duration other than 0, not {duration!r:.40}.")
    job = uow.get_live_job(job_id)
    if job.end is None:
        raise Conflict(f"job {job.id} has no end. Set its end instead.")
    return set_job_end(uow, job.id, job.end + seconds, force=False)


def set_job_end(uow: UnitOfWork, job_id: str, end_time: Time, force: bool) -> Job:
    """Set the end of the job, or remove it if `end_time` is None or `inf`.

    With `force`, maintenance windows are ignored, and reservations in the way are moved. Raise
    NoMatch if the job's holds are not free for the added time.
    """
    job = uow.get_live_job(job_id)
    if end_time is None or _is_unlimited(end_time):
        end = build_base_view(uow, job.parent).windows[0][1]
    else:
        end = parse_timestamp(end_time, uow.now)
    return job if end == job.end_or_infinity else _move_end(uow, job, end, force)


def _is_unlimited(value: object) -> bool:
    return value == math.inf or (
        isinstance(value, str) and value.strip().lower() in UNLIMITED_WORDS
    )


def _move_end(uow: UnitOfWork, job: Job, end: float, force: bool = False) -> Job:
    """Set the end of `job`, and of the nested jobs that inherit its end, to `end`."""
    view = replace(build_job_view(uow, job, ignores_job=True), status=False, starting=False)
    is_later = end > job.end_or_infinity
    if is_later and end > view.windows[0][1]:
        raise make_deadline_error(job)
    if end <= job.start:
        raise InputError(
            f"job {job.id} starts at {job.start:.15g}, so it cannot end at {end:.15g}."
        )
    if job.request is not None and (end == math.inf or not is_later):
        _require_phases_fit(uow, job, end)
    inheriting_children = _list_inheriting_children(uow, job, end)
    moved, located_holds = recompute_phases(uow, replace(job, end=None if end == math.inf else end))
    added = _list_added_holds(uow, job, located_holds, end) if job.kind == "job" else []
    displaced = _find_reservations(uow, added, view, end) if force else []
    if force:
        ignored = {*uow.jobs.list_window_ids(), *(other.id for other in displaced)}
        view = replace(view, ignored=view.ignored | ignored)
    for holds, since in added:
        require_free(uow, holds, view.with_window(since, end))
    moved = uow.update_job(job, moved, located_holds, "extended" if is_later else "shortened")
    for reservation in displaced:
        _move_if_displaced(uow, reservation, job)
    for child in inheriting_children:
        _move_end(uow, child, end)
    reconcile_nested_jobs(uow, job, moved)
    return moved


def _list_inheriting_children(uow: UnitOfWork, job: Job, end: float) -> list[Job]:
    """Return the nested jobs that end with `job`. Raise Conflict if another outlasts `end`."""
    inheriting_children = []
    for child in list_nested_jobs(uow, job):
        if child.start < end and inherits_end(uow, child):
            inheriting_children.append(child)
        elif child.end_or_infinity > end:
            raise Conflict(
                f"job {child.id}, which is within {job.id}, ends later. Set its end first."
            )
    return inheriting_children


def _list_added_holds(uow: UnitOfWork, job: Job, holds: LocatedHolds, end: float) -> AddedHolds:
    """Return the new time and the moved phases. Existing holds may overlap a maintenance window."""
    old_holds = set(job.holds)
    moved_paths = {hold.path for _, hold in holds if hold not in old_holds}
    moved_holds = [(resource, hold) for resource, hold in holds if hold.path in moved_paths]
    old_end = job.end_or_infinity
    added = [(moved_holds, min(old_end, max(uow.now, job.start))), (holds, old_end)]
    return [(located_holds, since) for located_holds, since in added if since < end]


def _find_reservations(
    uow: UnitOfWork, added: AddedHolds, view: AvailabilityView, end: float
) -> list[Job]:
    """Return the reservations that conflict with `added` before `end`, earliest first."""
    job_ids = sort_job_ids(
        job_id
        for holds, since in added
        for ids in find_conflicts(uow.working_set, holds, view.with_window(since, end)).values()
        for job_id in ids
    )
    jobs = uow.jobs.get_many(job_ids)
    reservations = (job for job in jobs if (job.state, job.kind) == ("reserved", "job"))
    return sorted(reservations, key=attrgetter("start"))


def _move_if_displaced(uow: UnitOfWork, reservation: Job, job: Job) -> None:
    """Rematch `reservation` if its holds are no longer free, or raise NoMatch if that fails."""
    view = replace(build_job_view(uow, reservation, ignores_job=True), status=False)
    located_holds = uow.locate_holds(reservation.holds)
    is_displaced = find_conflicts(
        uow.working_set, located_holds, build_remaining_view(view, reservation)
    )
    if is_displaced and not move_reservation(uow, reservation):
        summary = f"The reservation {reservation.id} cannot be moved out of the way of {job.id}."
        raise NoMatch("busy", Shortfall(summary, jobs=[reservation.id]))


def _require_phases_fit(uow: UnitOfWork, job: Job, end: float) -> None:
    """Raise Conflict if the phases of `job` cannot be laid out up to `end`."""
    for alternative in parse_job_requests(uow, job):
        for request in iter_resource_requests(alternative.resources):
            phase = request.phase
            if phase and (phase.every or phase.offset < 0) and end == math.inf:
                raise Conflict(f"job {job.id} has a phase that needs an end.")
            if phase and end < uow.now and job.state == "allocated":
                raise Conflict(f"job {job.id} has phases, so its end cannot be set in the past.")
            if phase and not -(end - job.start) <= phase.offset < end - job.start:
                raise Conflict(f"a phase of job {job.id} would begin outside its time.")
