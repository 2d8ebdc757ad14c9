"""Computes capacity bounds for many start times at once."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import accumulate, islice, pairwise

from graphmatch.model.anchors import ActiveHold, Anchor
from graphmatch.model.plans import PlanNode, iter_plan_nodes
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.bundles import Bundle, iter_bundles
from graphmatch.search.solver import Solver
from graphmatch.search.views import AvailabilityView

# The range of start indexes that a hold affects, and a key that is equal for holds with the same
# effect.
type _HoldInterval = tuple[int, int, Hashable]


class StartTimeSweep:
    """A sweep over `views`, which are sorted by start time.

    A node's capacity changes only where one of its holds enters or leaves the window, so it is
    computed once per such interval.
    """

    def __init__(self, solver: Solver, views: Sequence[AvailabilityView]) -> None:
        self._solver, self._views = solver, views
        self._times, self._ends = zip(*(view.windows[0] for view in views), strict=True)
        self._get_search = cache(lambda index: solver.create_search(views[index], {}))
        self._container_cache: dict[Anchor, tuple[tuple[_HoldInterval, ...], bool]] = {}

    def iter_feasible_views(self) -> Iterator[AvailabilityView]:
        """Yield the views that the capacity bounds do not rule out."""
        plan = self._solver.plan
        root = plan.root
        unphased_bundles = (
            bundle
            for bundle in iter_bundles(root, self._get_search(0).bounds)
            if not any(plan_node.phase for plan_node in iter_plan_nodes([bundle.plan_node]))
        )
        feasible = [True] * len(self._views)
        counts = [
            (self._count_matches_by_start(bundle), bundle.total)
            for bundle in islice(unphased_bundles, 3)
        ]
        for plan_node in (
            plan.nodes if plan.owns_anchor_container and not self._views[0].parent else ()
        ):
            if (
                plan_node.is_job_exclusive
                and not plan_node.phase
                and plan.catalog.get_type_info(plan_node.type).contains_anchors
            ):
                counts.append((self._count_idle_containers(plan_node), int(plan_node.count.min)))
        for capacities, requested_count in counts:
            feasible = [
                is_feasible and capacity >= requested_count
                for is_feasible, capacity in zip(feasible, capacities, strict=False)
            ]
        pools = [plan_node for plan_node in root.children if plan_node.is_pool]
        for index, view in enumerate(self._views):
            if feasible[index] and all(
                (search := self._get_search(index)).bounds.count_fits(
                    pool, search.root, search.bounds.get_requested_count(pool)
                )
                for pool in pools
            ):
                yield view

    def _count_matches_by_start(self, bundle: Bundle) -> Iterator[int]:
        """Yield, for each start time, how many matches of `bundle` fit."""
        plan_node, first_search = bundle.plan_node, self._get_search(0)
        per_match_limit = 1 if plan_node.is_exclusive or plan_node.distinct else bundle.total
        is_filtered = (
            self._solver.plan.constraint
            or plan_node.where
            or plan_node.pinned_path
            or plan_node.link_constraints
        )
        is_cacheable = plan_node.analysis.is_idle_fit_cacheable and not (
            is_filtered or self._views[0].parent or first_search.bounds.depends_on_tenant
        )
        changes = [0] * (len(self._times) + 1)
        capacities_by_key: dict[Hashable, list[tuple[int, int, int]]] = {}
        for anchor in first_search.candidates.iter_anchors(plan_node, first_search.root, 4096):
            container_intervals, is_down = self._get_container_intervals(anchor.container)
            intervals = self._list_intervals(anchor.holds)
            key = (
                (anchor.blueprint, anchor.down, is_down, container_intervals, intervals)
                if is_cacheable
                else anchor
            )
            if key not in capacities_by_key:
                boundaries = {
                    0,
                    len(self._times),
                    *(
                        boundary
                        for interval in container_intervals + intervals
                        for boundary in interval[:2]
                    ),
                }
                capacities_by_key[key] = [
                    (
                        start,
                        end,
                        _count_bundle_matches(
                            self._get_search(start), bundle, anchor, per_match_limit
                        ),
                    )
                    for start, end in pairwise(sorted(boundaries))
                ]
            for start, end, capacity in capacities_by_key[key]:
                changes[start] += capacity
                changes[end] -= capacity
        return accumulate(changes)

    def _count_idle_containers(self, plan_node: PlanNode) -> Iterator[int]:
        """Yield, for each start time, how many candidate containers of `plan_node` have no hold."""
        first_search, start_count = self._get_search(0), len(self._times)
        changes = [0] * (start_count + 1)
        for anchor in first_search.candidates.iter_anchors(plan_node, first_search.root, 4096):
            descendants = self._solver.working_set.list_descendants(anchor)
            intervals = {
                interval[:2]
                for descendant in descendants
                for interval in self._list_intervals(descendant.holds)
            }
            part_count, free_from = (
                anchor.blueprint.parts_by_type.get(plan_node.type, 0).bit_count(),
                0,
            )
            for start, end in [*sorted(intervals), (start_count, start_count)]:
                if free_from < start:
                    changes[free_from] += part_count
                    changes[start] -= part_count
                free_from = max(free_from, end)
        return accumulate(changes)

    def _get_container_intervals(
        self, anchor: Anchor | None
    ) -> tuple[tuple[_HoldInterval, ...], bool]:
        """Return (exclusive hold intervals, any is down) for `anchor` and its ancestors."""
        if anchor is None:
            return (), False
        if anchor not in self._container_cache:
            container_intervals, is_down = self._get_container_intervals(anchor.container)
            intervals = self._list_intervals([hold for hold in anchor.holds if hold.exclusive])
            self._container_cache[anchor] = (
                container_intervals + intervals,
                is_down or bool(anchor.down),
            )
        return self._container_cache[anchor]

    def _list_intervals(self, holds: Sequence[ActiveHold]) -> tuple[_HoldInterval, ...]:
        """Return the interval of start indexes that each relevant one of `holds` affects."""
        view, times, ends = self._views[0], self._times, self._ends
        intervals: list[_HoldInterval] = []
        for job, part, amount, exclusive, start, end, held_continuously, _, parent, _, _ in holds:
            if (
                job == view.parent and not held_continuously
            ):  # the starts that the parent job's phase covers
                intervals.append((bisect_left(times, start), bisect_right(ends, end), None))
            elif parent == view.parent and job not in view.ignored:
                first_index, end_index = (
                    0 if held_continuously else bisect_right(ends, start),
                    bisect_left(times, end),
                )
                if first_index < end_index:
                    debit = None if exclusive else (amount, start, end)
                    intervals.append((first_index, end_index, (part, debit)))
        return tuple(intervals)


def _count_bundle_matches(
    search: BacktrackingSearch, bundle: Bundle, anchor: Anchor, per_match_limit: int
) -> int:
    return search.bounds.count_anchor_matches(
        bundle.plan_node, search.root, anchor, per_match_limit
    )
