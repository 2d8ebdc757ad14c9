"""Replays a stored job's matches against its plan, and converts a revision back to a job."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from graphmatch.model.errors import Conflict
from graphmatch.model.jobs import Hold, Job, sort_holds
from graphmatch.model.refusals import NoMatch, Reason, Shortfall
from graphmatch.model.request import Alternative
from graphmatch.operations.admission import build_job_view
from graphmatch.operations.job_requests import append_request, infer_request, parse_job_requests
from graphmatch.operations.matching import classify_on_idle_cluster
from graphmatch.operations.name_resolution import look_up_name
from graphmatch.operations.unit_of_work import LocatedHolds, UnitOfWork
from graphmatch.planner.plan import make_plan
from graphmatch.search.conflicts import get_hold_window
from graphmatch.search.holds import compute_holds
from graphmatch.search.placement import StoredRecord, build_placement
from graphmatch.search.policies import get_policy
from graphmatch.search.records import (
    PathPredicate,
    get_task_capacities,
    make_subtree_predicate,
    set_task_capacities,
)
from graphmatch.search.revision import Revision
from graphmatch.search.solver import Solver, StepBudget, StepLimitError
from graphmatch.search.views import AvailabilityView
lazy from graphmatch.operations.routing.binding import bind_routes, read_binding

_NO_PATHS = make_subtree_predicate(())


def get_modifiable_job(uow: UnitOfWork, job_id: str) -> Job:
    """Return the live job `job_id`, or raise Conflict if it is a maintenance window."""
    job = uow.get_live_job(job_id)
    if job.kind != "job":
        raise Conflict(f"{job.id} is a maintenance window: it can only be extended or released.")
    return job


def build_remaining_view(base: AvailabilityView, job: Job) -> AvailabilityView:
    """Restrict `base` to the remaining time of `job`: one instant if it is past its end."""
    view = replace(base, starting=job.state == "allocated")
    start = view.now if view.starting else max(view.now, job.start)
    return view.with_window(start, max(job.end_or_infinity, math.nextafter(start, math.inf)))


@contextmanager
def exclude_job_holds(uow: UnitOfWork, job: Job) -> Iterator[None]:
    """Remove the holds of `job` from the working set for the duration of the block.

    Unlike `AvailabilityView.ignored`, this updates the free counts of nodes, so that the search
    still fetches only nodes with capacity.
    """
    uow.locate_holds(job.holds)
    removed = uow.working_set.remove_holds([job.id])
    try:
        yield
    finally:
        for job_id, holds in removed.items():
            uow.working_set.add_holds(job_id, holds)


class JobModifier:
    """Revises the matches of one job. Search for new matches inside `exclude_job_holds`."""

    def __init__(
        self,
        uow: UnitOfWork,
        job: Job,
        added: Alternative | None = None,
        rerouted: Alternative | None = None,
    ) -> None:
        """`added` is a request to grow by, and `rerouted` the job's own with other routes."""
        self._uow, self._job = uow, job
        self.view = build_remaining_view(build_job_view(uow, job), job)
        self.records: Sequence[StoredRecord] = job.matches
        if job.request is None:
            first, self.records = infer_request(uow.locate_holds(job.holds))
            self.requests = [first]
        else:
            self.requests = parse_job_requests(uow, job)
        if job.routes:
            first = self.requests[0]
            self.requests[0] = rerouted or bind_routes(uow, first, read_binding(first, job.routes))
        requests = append_request(self.requests, added) if added else self.requests
        if added and added.prefer:
            requests[0] = replace(requests[0], prefer=added.prefer)
        self.plan = make_plan(requests, uow.ledger.catalog, partial(look_up_name, uow))

    def build_revision(
        self,
        records: Sequence[StoredRecord] | None = None,
        is_lost: PathPredicate = _NO_PATHS,
        view: AvailabilityView | None = None,
    ) -> Revision:
        """Replay `records` (default: the job's), leaving a gap at each path that `is_lost`."""
        job = self._job
        search = Solver(self.plan, self._uow.working_set, get_policy(job.policy), StepBudget())
        records = self.records if records is None else records
        span, adopted = (job.start, job.end_or_infinity), job.request is None
        return Revision(search, view or self.view, span, records, is_lost, flows=not adopted)

    def require_revision(
        self, attempt: Callable[[AvailabilityView, bool], Revision | None], failure_summary: str
    ) -> Revision:
        """Return the revision from `attempt(view, same_sizes)`, or raise a classified NoMatch.

        The first attempt keeps the sizes of inner ranges; the second lets them change.
        """
        view = self.view
        reason: Reason = "undecided"
        has_inner_ranges = (
            any(not plan_node.analysis.is_outer_range for plan_node in self.plan.range_nodes)
            or len(self.plan.range_nodes) > 1
            or bool(self.plan.totals)
        )
        try:
            if revision := attempt(view, True) or (has_inner_ranges and attempt(view, False)):
                return revision
            reason = classify_on_idle_cluster(lambda idle_view: attempt(idle_view, False), [view])
        except StepLimitError:
            pass
        raise NoMatch(reason, Shortfall(failure_summary))

    def apply_revision(
        self, revision: Revision, is_lost: PathPredicate = _NO_PATHS
    ) -> tuple[Job, LocatedHolds]:
        """Return the job with the placement of `revision`, and its holds. Store nothing."""
        job = self._job
        slots, ranges, spares, records = build_placement(revision.search)
        located_holds = compute_holds(revision.search.candidates)
        if old_phase_holds := [
            hold for hold in job.holds if hold.during and not is_lost(hold.path)
        ]:
            located_holds = self._uow.locate_holds(
                self._merge_phase_holds([hold for _, hold in located_holds], old_phase_holds)
            )
        holds = sort_holds([hold for _, hold in located_holds])
        if job.request is None:
            return replace(job, holds=holds), located_holds
        set_task_capacities(records, self._compute_task_capacities(revision))
        job = replace(job, slots=slots, ranges=tuple(ranges), spares=tuple(spares))
        return replace(job, holds=holds, matches=records), located_holds

    def _compute_task_capacities(self, revision: Revision) -> dict[str, int]:
        """Return task capacities by node path, such that replaced nodes keep their task counts."""
        capacities = get_task_capacities(self.records)
        exclusive_paths = {hold.path for hold in self._job.holds if hold.exclusive}
        exclusive_paths &= {path for slot in self._job.slots for path in slot.resources}
        for new, old in revision.successors.items():
            if old.path in exclusive_paths:
                down = old.blueprint.include_descendants(old.down & ~1)
                cores = (old.blueprint.parts_by_type.get("core", 0) & ~down).bit_count()
                capacities[new.path] = capacities.get(old.path) or cores or 1
        return capacities

    def _merge_phase_holds(self, holds: Sequence[Hold], old: Sequence[Hold]) -> list[Hold]:
        """Merge the new `holds` with the `old` phase holds.

        Finished phases are unchanged and running phases keep their start. A final phase that has
        begun lasts until the job's end, even if that was extended.
        """
        job, since = self._job, self.view.windows[0][0]
        final_windows = {
            (max(since, job.end_or_infinity + phase.offset), job.end)
            for phase in self.plan.phases
            if phase.offset < 0 and phase.length is None and not phase.every
        }
        begun = [hold for hold in old if get_hold_window(hold)[0] <= since]
        stored_end = max(get_hold_window(hold)[1] for hold in old)
        merged = []
        running: dict[Hold, list[Hold]] = {}  # keyed by the hold without its window
        for hold in begun:
            if get_hold_window(hold)[1] > since or get_hold_window(hold)[1] == stored_end:
                running.setdefault(hold._replace(during=None), []).append(hold)
            else:
                merged.append(hold)
        for hold in holds:
            earlier = running.get(hold._replace(during=None))
            if earlier and hold.during:
                start, end = get_hold_window(earlier[-1])
                if hold.during in final_windows or hold.during[0] == since <= end:
                    earlier.pop()
                    hold = hold._replace(during=(start, hold.during[1]))
            merged.append(hold)
        for hold in (hold for group in running.values() for hold in group):
            start, end = get_hold_window(hold)
            if start < since:
                merged.append(hold._replace(during=(start, min(end, since))))
        return merged
