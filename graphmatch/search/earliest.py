"""Enumerates the start times at which a request may fit, earliest first."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import count, islice
from operator import or_

from graphmatch.model.plans import (
    CHILD,
    INSIDE,
    Plan,
    PlanNode,
    iter_plan_nodes,
    sum_minimum_amounts,
)
from graphmatch.model.resources import NODE_TYPES
from graphmatch.model.units import round_amount
from graphmatch.search.bundles import Bundle, iter_bundles
from graphmatch.search.solver import Solver
from graphmatch.search.sweep import StartTimeSweep
from graphmatch.search.timeline import NodeDemand
from graphmatch.search.views import AvailabilityView, PhaseViews


def iter_start_views(
    solver: Solver, view: AvailabilityView, duration: float
) -> Iterator[AvailabilityView]:
    """Yield a view of `duration` for each start in `view` that counting does not rule out.

    The timeline's first start is usually the answer. After it, `StartTimeSweep` counts exactly
    over batches of growing size. The working set must be complete.
    """
    deadline = view.windows[0][1]
    starts = _iter_feasible_starts(solver, view, list_start_times(solver, view, duration), duration)
    for exponent in count():
        batch = list(islice(starts, 6**exponent))
        if not batch:
            return
        batch_view = replace(view, among=reduce(or_, (nodes for _, nodes in batch)))
        views = [
            batch_view.with_window(start, min(deadline, round_amount(start + duration)))
            for start, _ in batch
        ]
        yield from StartTimeSweep(solver, views).iter_feasible_views() if batch[1:] else views


def restrict_to_suitable_nodes(
    solver: Solver, view: AvailabilityView, duration: float
) -> AvailabilityView | None:
    """Return `view` with the nodes that may suit from its start, or None if too few do."""
    for _, nodes in _iter_feasible_starts(solver, view, [view.windows[0][0]], duration):
        return replace(view, among=nodes)
    return None


def list_grant_starts(view: AvailabilityView) -> list[float]:
    """Return the future times at which a phase of the view's parent job begins."""
    holds = (hold for anchor in view.granted for hold in anchor.holds)
    return sorted({h.start for h in holds if h.job == view.parent and h.start > view.now})


def _iter_feasible_starts(
    solver: Solver, view: AvailabilityView, starts: list[float], duration: float
) -> Iterator[tuple[float, int]]:
    """Yield those of `starts` that the timeline admits, each with a mask of the usable nodes."""
    plan = solver.plan
    if view.parent or view.ignored or plan.phases:  # the timeline models none of these
        return ((start, -1) for start in starts)
    bundles = list(iter_bundles(plan.root, solver.create_search(view, {}).bounds))
    bundled = set(iter_plan_nodes(bundle.plan_node for bundle in bundles))
    is_covered = all(node in bundled or not _may_use_nodes(node) for node in plan.nodes)
    # Slightly short, so that rounding the end of the window never makes it shorter than this.
    ends = [start + duration - 1e-6 for start in starts]
    demands = [_build_demand(bundle, plan) for bundle in bundles]
    among = _get_pinned_group_mask(solver) if is_covered else -1
    feasible = solver.working_set.timeline.iter_feasible_starts(starts, ends, demands, among)
    return ((start, suitable if is_covered else usable) for start, suitable, usable in feasible)


def _get_pinned_group_mask(solver: Solver) -> int:
    """Return the members of the named group, such as a partition, that has all the job's nodes."""
    children = solver.plan.root.children
    users = [child for child in children if any(map(_may_use_nodes, iter_plan_nodes([child])))]
    if len(users) != 1 or not (path := users[0].pinned_path):
        return -1
    if any(node.relation not in (CHILD, INSIDE) for node in iter_plan_nodes(users[0].children)):
        return -1
    return solver.working_set.get_group_mask(solver.working_set.locate([path])[path])


def _may_use_nodes(plan_node: PlanNode) -> bool:
    return any(f.types[0] in NODE_TYPES for f in plan_node.analysis.candidate_filters)


def _build_demand(bundle: Bundle, plan: Plan) -> NodeDemand:
    plan_node = bundle.plan_node
    is_node = plan_node.type in NODE_TYPES
    is_single_use = plan_node.is_exclusive or plan_node.distinct
    is_whole_node = is_node and plan_node.is_job_exclusive
    amounts = {} if is_whole_node and is_single_use else sum_minimum_amounts(plan_node)
    if is_single_use and not (is_node or plan_node.is_slot or plan_node.analysis.is_self_nesting):
        amounts[plan_node.type] = 1
    part_counts = {
        name: int(amount)
        for name, amount in amounts.items()
        if amount >= 1 and not plan.catalog.get_type_info(name).is_pool
    }
    is_one_per_node = is_node and is_single_use
    # With no part to use up, any number of matches may share one node.
    match_count = bundle.total if is_one_per_node or part_counts else 1
    return NodeDemand(match_count, part_counts, is_whole_node, is_one_per_node)


def list_start_times(solver: Solver, view: AvailabilityView, duration: float) -> list[float]:
    """Return the view's start, and each later one at which a hold of the job follows another."""
    first, last = view.windows[0]
    times = solver.working_set.timeline.collect_end_times().union(list_grant_starts(view))
    if phases := solver.plan.phases:
        phase_views = PhaseViews(view.with_window(0, min(duration, last - first)), phases)
        offsets = {start for each in phase_views.views.values() for start, _ in each.windows}
        times = {_subtract_offset(time, offset) for time in times for offset in offsets}
        times = {max(round_amount(time), time) for time in times if time < last}
    return [first, *sorted([time for time in times if first < time < last])]


def _subtract_offset(end: float, offset: float) -> float:
    """Return the start that puts a phase with `offset` at `end`, and not a rounding before it."""
    start = end - offset
    return start if start + offset >= end else math.nextafter(start, math.inf)
