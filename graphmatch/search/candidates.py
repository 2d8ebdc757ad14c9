"""Finds the resources that can match a plan node, given the view and the search state."""

from collections.abc import Callable

from graphmatch.model.plans import (
    Plan,
)
from graphmatch.search.anchor_finder import AnchorFinder, NodeWindows, get_only_anchor
from graphmatch.search.comparisons import ComparisonFilter
from graphmatch.search.part_finder import PartFinder
from graphmatch.search.pool_allocator import PoolAllocator
from graphmatch.search.pool_finder import PoolFinder
from graphmatch.search.reachability import Reachability
from graphmatch.search.state import SearchState
from graphmatch.search.views import PhaseViews
from graphmatch.search.working_set import WorkingSet


class Candidates:
    """Candidate queries for one search. `spend` is called with the number of steps of work done."""

    def __init__(
        self,
        plan: Plan,
        working_set: WorkingSet,
        phase_views: PhaseViews,
        packed: bool,
        spend: Callable[[int], None],
        windows: NodeWindows = frozendict(),
    ) -> None:
        self.plan, self.working_set, self.phase_views = plan, working_set, phase_views
        self.spend, self.windows = spend, windows
        reachability = self.reachability = Reachability(working_set)
        state = self.state = SearchState()
        self.pool_allocator = PoolAllocator(plan, phase_views, reachability, state, spend)
        self.comparisons = ComparisonFilter(working_set, state, self.pool_allocator)
        context = (plan, working_set, phase_views, reachability, state, windows)
        anchors = AnchorFinder(*context, packed)
        parts = PartFinder(*context, self.pool_allocator, self.comparisons, spend)
        pools = PoolFinder(plan, working_set, reachability, state, anchors, parts)
        self.get_only_anchor, self.iter_anchors = get_only_anchor, anchors.iter_anchors
        self.get_parts, self.filter_parts = parts.get_parts, parts.filter_parts
        self.create_match, self.list_link_targets = parts.create_match, parts.list_link_targets
        self.get_pools = pools.get_pools
