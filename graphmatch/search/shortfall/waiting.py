"""Says when a busy request can start, and which jobs that depends on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from graphmatch.model.anchors import ActiveHold
from graphmatch.model.refusals import Shortfall
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.conflicts import find_conflicts, sort_job_ids
from graphmatch.search.holds import compute_holds
from graphmatch.search.views import AvailabilityView
from graphmatch.search.working_set import WorkingSet


def add_earliest_start(
    shortfall: Shortfall, view: AvailabilityView, earliest: BacktrackingSearch
) -> Shortfall:
    """Return `shortfall`, of a refusal in `view`, with the start that `earliest` has found."""
    working_set = earliest.candidates.working_set
    later_view = earliest.candidates.phase_views.views[None]
    start, end = later_view.windows[0]
    is_any_overdue = min(working_set.timeline.collect_end_times(), default=math.inf) <= view.now
    overdue = _select_jobs(
        shortfall.jobs if view.starting and is_any_overdue else (),
        working_set,
        lambda hold: hold.end <= view.now and hold.held_until_release,
    )
    overdue = _select_conflicting(overdue, earliest, view)
    if start <= view.windows[0][0]:  # only jobs that are past their end are in the way
        return replace(shortfall, overdue=overdue or shortfall.jobs)
    after = sort_job_ids(working_set.timeline.list_jobs_ending_at(start))
    if after[1:]:
        earlier_view = later_view.with_window(math.nextafter(start, -math.inf), end)
        after = _select_conflicting(after, earliest, earlier_view) or after
        # The placement may also take what a job frees although enough was free beside it.
        after = list(filter(set(after).__contains__, shortfall.jobs)) or after
    return replace(shortfall, earliest=start, after=after, overdue=overdue)


def add_endless_jobs(
    shortfall: Shortfall,
    view: AvailabilityView,
    working_set: WorkingSet,
    explain_view: Callable[[AvailabilityView], Shortfall],
) -> Shortfall:
    """Return `shortfall`, of a request that can never start, with the jobs that cause that."""
    endless = _select_jobs(shortfall.jobs, working_set, lambda hold: hold.end == math.inf)
    if len(endless) < len(shortfall.jobs):  # what is short once the others have ended may differ
        start, end = view.windows[0]
        last_end = max({start, *working_set.timeline.collect_end_times()} - {math.inf})
        final_view = replace(view, windows=((last_end, last_end + end - start),), starting=False)
        endless = list(explain_view(final_view).jobs)
    return replace(shortfall, endless=endless)


def _select_jobs(
    job_ids: Sequence[str], working_set: WorkingSet, is_selected: Callable[[ActiveHold], bool]
) -> list[str]:
    """Return those of `job_ids` that have a hold which `is_selected` accepts."""
    return [
        job_id
        for job_id in job_ids
        if any(map(is_selected, chain.from_iterable(working_set.holds_by_job[job_id].values())))
    ]


def _select_conflicting(
    job_ids: Sequence[str], search: BacktrackingSearch, view: AvailabilityView
) -> list[str]:
    """Return those of `job_ids` whose holds in `view` conflict with the matches of `search`."""
    if not job_ids:
        return []
    working_set = search.candidates.working_set
    held_anchors = {anchor for job_id in job_ids for anchor in working_set.holds_by_job[job_id]}
    nearby_holds = [
        (resource, hold)
        for resource, hold in compute_holds(search.candidates)
        if resource[0].blueprint.contains_anchors
        or not held_anchors.isdisjoint(resource[0].list_ancestors())
    ]
    conflicting = set().union(*find_conflicts(working_set, nearby_holds, view).values())
    return [job_id for job_id in job_ids if job_id in conflicting]
