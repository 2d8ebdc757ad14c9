"""Narrows a view to what one job may use: by its begin, its deadline, its reservation and owner."""

import math
from dataclasses import replace

from graphmatch.formats.documents import describe_value, format_unknown_word
from graphmatch.model.errors import InputError
from graphmatch.model.jobs import Job
from graphmatch.model.request import Moment, Request
from graphmatch.operations.base_view import build_base_view
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.tenants import Tenant
from graphmatch.search.views import AvailabilityView


def resolve_moments(request: Request, now: float) -> Request:
    """Return `request` with its begin and deadline as timestamps. Offsets are from `now`."""
    if not (request.begin or request.deadline):
        return request
    begin, deadline = (
        moment and Moment(moment.get_timestamp(now)) for moment in (request.begin, request.deadline)
    )
    return replace(request, begin=begin, deadline=deadline)


def build_request_view(
    uow: UnitOfWork, request: Request, owner: str | None, parent_id: str | None
) -> AvailabilityView:
    """Return the base view for a new job of `owner` with `request`. It may start after now."""
    view = build_base_view(uow, parent_id)
    view.tenant = Tenant(owner, request.owner_exclusive)
    if not (request.begin or request.deadline or request.reservation):
        return view
    start, end = view.windows[0]
    if request.begin:
        start = max(start, request.begin.get_timestamp(uow.now))
    if request.deadline:
        end = min(end, request.deadline.get_timestamp(uow.now))
    if request.reservation:
        window = find_reservation(uow, request.reservation)
        _require_access(window, request.reservation, owner)
        start, end = max(start, window.start), min(end, window.end_or_infinity)
        view = _enter_window(view, window)
    return replace(view, windows=((start, end),))


def build_job_view(uow: UnitOfWork, job: Job, *, ignores_job: bool = False) -> AvailabilityView:
    """Return the base view for a change to the stored `job`, without its holds if `ignores_job`."""
    view = build_base_view(uow, job.parent, job.id if ignores_job else None)
    view.tenant = Tenant(job.owner, bool(job.owner_exclusive))
    windows = _list_windows(uow, job.reservation) if job.reservation else []
    return _enter_window(view, windows[0]) if windows else view


def find_reservation(uow: UnitOfWork, name: str) -> Job:
    """Return the next window of the Slurm reservation `name`, or raise InputError."""
    if windows := _list_windows(uow, name):
        return windows[0]
    known_names = {_get_name(window) for window in uow.jobs.get_many(uow.jobs.list_window_ids())}
    raise InputError(format_unknown_word("reservation", name, sorted(filter(None, known_names))))


def _list_windows(uow: UnitOfWork, name: str) -> list[Job]:
    """Return the live windows of the reservation `name`, the earliest first."""
    cache = uow.cache.reservation_windows
    if name not in cache:
        ids = [job_id for job_id in uow.jobs.list_window_ids() if job_id.startswith(name)]
        windows = [window for window in uow.jobs.get_many(ids) if _get_name(window) == name]
        cache[name] = sorted(windows, key=lambda window: window.start)
    return [window for window in cache[name] if (window.end or math.inf) > uow.now]


def _get_name(window: Job) -> str | None:
    """Return the name of the reservation that a sync stored as `window`, or None."""
    name: str | None = window.attributes.get("slurm", {}).get("id")
    return name


def _enter_window(view: AvailabilityView, window: Job) -> AvailabilityView:
    assert view.tenant
    tenant = view.tenant._replace(window_id=window.id, window_end=window.end)
    return replace(view, ignored=view.ignored | {window.id}, tenant=tenant)


def _require_access(window: Job, name: str, owner: str | None) -> None:
    """Raise InputError if the `Users` of the reservation exclude `owner`."""
    users = window.attributes["slurm"].get("users") or ()
    allowed_users = [user for user in users if not user.startswith("-")]
    if owner is not None and (f"-{owner}" in users or (allowed_users and owner not in users)):
        raise InputError(
            f"the reservation {describe_value(name)} is not for {describe_value(owner)}."
        )
