"""Records holds that were not matched here: externally placed jobs and maintenance windows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from graphmatch.formats.times import parse_duration, parse_timestamp
from graphmatch.model.anchors import ResourceRef, get_path
from graphmatch.model.errors import Conflict, InputError
from graphmatch.model.jobs import Hold, Job, sort_holds
from graphmatch.model.resources import list_ancestor_paths, normalize_type_name
from graphmatch.model.units import is_number, round_amount
from graphmatch.operations.allocate import require_unreleased
from graphmatch.operations.arguments import Duration, Time, parse_optional_timestamp
from graphmatch.operations.inventories import read_enclosing_inventory
from graphmatch.operations.selectors import resolve_selectors
from graphmatch.operations.timing import require_free
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.conflicts import iter_overlapping_holds, sort_job_ids
from graphmatch.search.views import AvailabilityView
lazy from graphmatch.readers import read_r_holds, read_r_hostnames

HoldsLike = Sequence[Hold | Mapping[str, Any] | str] | Mapping[str, Any]


class MaintenanceResult(NamedTuple):
    window: Job
    collisions: list[str]  # the ids of the jobs whose holds overlap the window


def adopt_job(
    uow: UnitOfWork,
    job_id: str,
    holds: HoldsLike,
    start_time: Time,
    end_time: Time,
    owner: str | None,
) -> Job:
    """Record a job with these `holds`, or return the job that the same call recorded before."""
    start, end = (parse_optional_timestamp(time, uow.now) for time in (start_time, end_time))
    if isinstance(holds, Mapping):
        holds, r_start, r_end = _read_r_document(uow, holds)
        start, end = (r_start if start is None else start), (r_end if end is None else end)
    located_holds = _merge_holds(_parse_holds(uow, holds))
    holds = sort_holds([hold for _, hold in located_holds])
    if job_id in uow.ledger.existing_job_ids or job_id in uow.new_jobs:
        job = uow.get_job(job_id)
        is_repeat = (job.kind, job.holds, job.end, job.owner) == ("job", holds, end, owner)
        if not is_repeat or start not in (None, job.start):
            raise Conflict(f'the id "{job_id}" belongs to a job with other holds or times.')
        require_unreleased(job)
        return job
    start = uow.now if start is None else start
    _require_end_after_start(start, end)
    is_running = start <= uow.now
    job = Job(job_id, "allocated" if is_running else "reserved", start, end, holds, [], owner)
    until = max(job.end_or_infinity, math.nextafter(uow.now, math.inf))  # it may be overrunning
    view = AvailabilityView(
        ((start, until),), uow.now, is_running, _get_window_ids(uow), status=False
    )
    require_free(uow, located_holds, view)
    uow.add_job(job, located_holds)
    return job


def add_maintenance_window(
    uow: UnitOfWork,
    window_id: str | None,
    resources: str | Iterable[str],
    start_time: Time,
    end_time: Time,
    duration: Duration,
    owner: str | None,
) -> MaintenanceResult:
    """Add a maintenance window: a reservation that may overlap other holds, and blocks new ones."""
    if end_time is not None and duration is not None:
        raise InputError("give an end or a duration, not both.")
    start = uow.now if start_time is None else parse_timestamp(start_time, uow.now)
    seconds = parse_duration(duration)
    end = start + seconds if seconds else parse_optional_timestamp(end_time, uow.now)
    _require_end_after_start(max(start, uow.now), end)
    resource_refs = resolve_selectors(uow, resources).values()
    located_holds = _merge_holds(
        [(resource, _make_full_hold(resource)) for resource in resource_refs]
    )
    holds = sort_holds([hold for _, hold in located_holds])
    window = Job(window_id or uow.generate_job_id(), "reserved", start, end, holds, [], owner)
    window = replace(window, kind="maintenance")
    if window.id in uow.ledger.existing_job_ids or window.id in uow.new_jobs:
        window = _match_repeated_window(uow.get_job(window.id), window, uow.now)
    else:
        uow.add_job(window, located_holds)
        uow.cache.window_ids = _get_window_ids(uow) | {window.id}
    since = max(start, uow.now)
    view = AvailabilityView(
        ((since, window.end_or_infinity),), uow.now, start <= uow.now, _get_window_ids(uow)
    )
    job_ids = (
        active_hold.job
        for resource, _ in located_holds
        for active_hold in iter_overlapping_holds(
            uow.working_set, resource, view.list_overlapping_holds
        )
    )
    return MaintenanceResult(window, sort_job_ids(job_ids))


def _get_window_ids(uow: UnitOfWork) -> frozenset[str]:
    """Return the ids of maintenance windows, which block neither each other nor adopted jobs."""
    if uow.cache.window_ids is None:
        new_ids = [job.id for job in uow.new_jobs.values() if job.kind != "job"]
        uow.cache.window_ids = frozenset(uow.jobs.list_window_ids() + new_ids)
    return uow.cache.window_ids


def _match_repeated_window(stored: Job, window: Job, now: float) -> Job:
    """Return `stored` if `window` is a retry of it, or raise Conflict.

    A retry of a window that starts at `now` has a later start, and the same end or duration.
    """
    if window.start == now >= stored.start:
        durations = (job.end_or_infinity - job.start for job in (stored, window))
        end = stored.end if math.isclose(*durations, abs_tol=1e-3) else window.end
        window = replace(window, start=stored.start, end=end)
    if stored != window:
        raise Conflict(f'the id "{stored.id}" belongs to another job or window.')
    return stored


def _require_end_after_start(start: float, end: float | None) -> None:
    if end is not None and end <= start:
        raise InputError(f"the end, {end:.15g}, must come after {start:.15g}.")


def _read_r_document(uow: UnitOfWork, document: Mapping[str, Any]) -> tuple[Any, ...]:
    """Return the holds, the start and the end in the Flux R `document`."""
    named = uow.anchors.find_by_name(read_r_hostnames(document))
    nodes = uow.working_set.get_anchors(
        {node.path for matches in named.values() for node in matches}
    )
    return read_r_holds(document, read_enclosing_inventory(uow, nodes))


def _make_full_hold(resource: ResourceRef) -> Hold:
    """Return a hold on all of `resource`: its full size if it is a pool, else exclusive."""
    anchor, part_index = resource
    part = anchor.blueprint.parts[part_index]
    return Hold(get_path(resource), part.type, part.size or 1, exclusive=part.size is None)


def _parse_holds(
    uow: UnitOfWork, holds: Iterable[Hold | Mapping[str, Any] | str]
) -> list[tuple[ResourceRef, Hold]]:
    """Validate `holds`, and pair each with its resource. A selector may yield several holds."""
    if isinstance(holds, str) or not isinstance(holds, Iterable):
        raise InputError("holds are a list of holds or paths, or an R document.")
    hold_fields = [_parse_hold_fields(hold, number) for number, hold in enumerate(holds)]
    if not hold_fields:
        raise InputError("a job needs at least one hold.")
    resources = uow.working_set.locate(fields["path"] for fields in hold_fields)
    located = []
    for fields in hold_fields:
        path = fields["path"]
        for resource in (
            [resources[path]] if path in resources else resolve_selectors(uow, path).values()
        ):
            full_hold = _make_full_hold(resource)
            amount, exclusive = (
                fields.get("amount", full_hold.amount),
                fields.get("exclusive", True),
            )
            if not (
                is_number(amount)
                and 0 < amount <= full_hold.amount
                and (amount == 1 or not full_hold.exclusive)
            ):
                raise InputError(f"{path}: an amount of {amount!r:.40} cannot be held of it.")
            if normalize_type_name(str(fields.get("type", full_hold.type))) != full_hold.type:
                raise InputError(f"{path} is a {full_hold.type}, not a {fields['type']!r:.40}.")
            if not isinstance(exclusive, bool):
                raise InputError(f"{path}: exclusive must be true or false.")
            exclusive = exclusive and full_hold.exclusive  # a pool is always debited
            located.append(
                (resource, full_hold._replace(amount=round_amount(amount), exclusive=exclusive))
            )
    return located


def _parse_hold_fields(hold: object, index: int) -> Mapping[str, Any]:
    fields = {"path": hold} if isinstance(hold, str) else hold
    fields = hold.to_dict() if isinstance(hold, Hold) else fields
    if not (isinstance(fields, Mapping) and isinstance(fields.get("path"), str)):
        raise InputError(f"holds[{index}] needs a path.")
    if unknown := fields.keys() - {"path", "type", "amount", "exclusive"}:
        raise InputError(f"holds[{index}] has the unknown key {next(iter(unknown))!r:.40}.")
    return fields


def _merge_holds(located_holds: list[tuple[ResourceRef, Hold]]) -> list[tuple[ResourceRef, Hold]]:
    """Merge the holds on each resource, and drop those inside an exclusive hold."""
    merged: dict[ResourceRef, Hold] = {}
    for resource, hold in located_holds:
        if earlier := merged.get(resource):
            anchor, part = resource
            is_pool = anchor.blueprint.pools >> part & 1
            amount = round_amount(earlier.amount + hold.amount) if is_pool else 1
            hold = hold._replace(amount=amount, exclusive=hold.exclusive or earlier.exclusive)
        merged[resource] = hold
    owned = {hold.path for hold in merged.values() if hold.exclusive}
    return [
        (resource, hold)
        for resource, hold in merged.items()
        if owned.isdisjoint(list_ancestor_paths(hold.path))
    ]
