"""Lists the anchors that may contain a match of a plan node, in the policy's order."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from itertools import chain

from graphmatch.model.anchors import Anchor, ResourceRef
from graphmatch.model.plans import (
    CHILD,
    INSIDE,
    NOW,
    CandidateQuery,
    Plan,
    PlanNode,
    Relation,
)
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.candidate_stream import iter_by_tier
from graphmatch.search.reachability import Reachability
from graphmatch.search.state import Match, SearchState
from graphmatch.search.views import PhaseViews
from graphmatch.search.working_set import BY_POSITION, WorkingSet

_MAX_SORTED_MEMBERS = 32

type NodeWindows = Mapping[PlanNode, Collection[Anchor]]  # the only nodes that each may take


def get_only_anchor(plan_node: PlanNode, parent_match: Match) -> Anchor | None:
    """Return the anchor to which `parent_match` confines `plan_node`, if any."""
    scope = (
        None
        if plan_node.is_far_end
        else parent_match.scope or (plan_node.relation is INSIDE and parent_match.parent_resource)
    )
    if (
        scope
        and not scope[0].blueprint.contains_anchors
        and (scope is parent_match.scope or not plan_node.colocated_types)
    ):
        return scope[0]
    return None


class AnchorFinder:
    def __init__(
        self,
        plan: Plan,
        working_set: WorkingSet,
        phase_views: PhaseViews,
        reachability: Reachability,
        state: SearchState,
        windows: NodeWindows,
        packed: bool,
    ) -> None:
        self._plan, self._working_set, self._phase_views = plan, working_set, phase_views
        self._reachability, self._state, self._windows = reachability, state, windows
        self._packed = packed
        self._neighbor_cache: dict[tuple[ResourceRef, Relation], list[Anchor] | None] = {}

    def iter_anchors(
        self, plan_node: PlanNode, parent_match: Match, requested_count: float = 1
    ) -> Iterable[Anchor]:
        """Return the anchors that may contain a match, in policy order and fetched lazily.

        `requested_count` only sizes the first page.
        """
        if anchor := get_only_anchor(plan_node, parent_match):
            return (anchor,)
        if plan_node in self._windows:
            return self._windows[plan_node]
        if plan_node.pinned_path:
            return [
                anchor for anchor, _ in self._working_set.locate([plan_node.pinned_path]).values()
            ]
        view = self._phase_views.views[plan_node.phase]
        members = None if view.parent else self._get_member_node_mask(plan_node, parent_match)
        among = view.among if members is None else view.among & members
        nearby = self._find_nearby_anchors(plan_node, parent_match) if members is None else None
        if nearby is not None:
            minimum_order = (
                plan_node.analysis.candidate_filters[0].minimum_order
                if plan_node.analysis.candidate_filters and view.horizon == NOW
                else 0
            )
            return [
                candidate
                for candidate in nearby
                if (candidate.order >= minimum_order and view.among >> candidate.position & 1)
                or not candidate.blueprint.is_node
            ]
        if view.parent:
            tiers = self._plan.catalog.node_tiers
            is_tiered = self._packed and len(tiers.tiers) > 1
            return sorted(view.granted, key=tiers.get_index) if is_tiered else view.granted
        # A generator would refer to `self` from the search state, and delay freeing the search.
        queries = [
            CandidateQuery(candidate_filter, self._packed, view.horizon, among)
            if candidate_filter.types[0] in NODE_TYPES
            else CandidateQuery(candidate_filter, False, view.horizon)
            for candidate_filter in plan_node.analysis.candidate_filters
        ]
        iter_candidates = partial(
            self._working_set.iter_candidates, requested_count=requested_count
        )
        if self._working_set.index:  # the index sorts by tier itself
            return chain.from_iterable(map(iter_candidates, queries))
        tiers = self._plan.catalog.node_tiers
        return chain.from_iterable(iter_by_tier(iter_candidates, query, tiers) for query in queries)

    def list_neighbors(self, resource: ResourceRef, relation: Relation) -> list[Anchor] | None:
        """Return the anchors in `relation` to `resource` in policy order, or None if too many."""
        if (resource, relation) not in self._neighbor_cache:
            neighbors = self._reachability.find_neighbor_anchors(resource, relation)
            nodes = [anchor for anchor in neighbors or () if anchor.blueprint.is_node]
            others = [anchor for anchor in neighbors or () if not anchor.blueprint.is_node]
            nodes.sort(
                key=self._plan.catalog.node_tiers.get_sort_key if self._packed else BY_POSITION
            )
            others.sort(key=BY_POSITION)
            self._neighbor_cache[resource, relation] = None if neighbors is None else nodes + others
        return self._neighbor_cache[resource, relation]

    def _get_member_node_mask(self, plan_node: PlanNode, parent_match: Match) -> int | None:
        """Return the members of a large parent, if the index can list its nodes without a sort."""
        group, filters = parent_match.parent_resource, plan_node.analysis.candidate_filters
        if (
            group
            and self._working_set.index
            and group[0].blueprint.span > _MAX_SORTED_MEMBERS
            and plan_node.relation == CHILD
            and not (plan_node.is_pool or plan_node.colocated_types or parent_match.scope)
            and len(filters) == 1
            and filters[0].types[0] in NODE_TYPES
        ):
            return self._working_set.get_group_mask(group)
        return None

    def _find_nearby_anchors(self, plan_node: PlanNode, parent_match: Match) -> list[Anchor] | None:
        """Return the anchors that a scope, parent or link permits, or None if there may be many."""
        relation = plan_node.relation
        if parent_match.scope and not plan_node.is_far_end:
            anchors = self.list_neighbors(parent_match.scope, INSIDE)
        elif parent_match.parent_resource and not plan_node.colocated_types:
            has_open_pools = (
                plan_node.is_pool
                and self._plan.catalog.get_type_info(plan_node.type).has_unused_resources
            )
            skip = relation.kind == "uses" and has_open_pools
            anchors = None if skip else self.list_neighbors(parent_match.parent_resource, relation)
        else:
            anchors = None
        for constraint in plan_node.link_constraints if anchors is None else ():
            target_matches = (
                self._state.get_target_matches(constraint.target, parent_match)
                if constraint.is_target_matched_first
                else ()
            )
            if (
                len(target_matches) == 1
                and target_matches[0].parent_resource
                and constraint.relation.kind != "uses"
                and not constraint.target.is_pool
            ):
                inverse = constraint.relation._replace(incoming=not constraint.relation.incoming)
                anchors = anchors or self.list_neighbors(target_matches[0].parent_resource, inverse)
        return anchors
