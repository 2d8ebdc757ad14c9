"""Finds the pools that may supply a debit."""

from collections.abc import Iterable
from functools import cached_property

from graphmatch.model.anchors import Anchor, ResourceRef, list_containers
from graphmatch.model.blueprints import EdgeFlags
from graphmatch.model.plans import (
    INSIDE,
    Plan,
    PlanNode,
    PoolConfinement,
)
from graphmatch.search.anchor_finder import AnchorFinder
from graphmatch.search.part_finder import PartFinder
from graphmatch.search.pool_allocator import Pools, filter_pools, get_sole_pool
from graphmatch.search.reachability import Reachability
from graphmatch.search.state import Match, SearchState
from graphmatch.search.working_set import BY_POSITION, WorkingSet


class PoolFinder:
    def __init__(
        self,
        plan: Plan,
        working_set: WorkingSet,
        reachability: Reachability,
        state: SearchState,
        anchors: AnchorFinder,
        parts: PartFinder,
    ) -> None:
        self._plan, self._working_set, self._reachability = plan, working_set, reachability
        self._state, self._anchors, self._parts = state, anchors, parts
        self._serving_pools: dict[object, Pools] = {}

    def get_pools(
        self, plan_node: PlanNode, parent_match: Match, anchors: Iterable[Anchor] | None = None
    ) -> Pools:
        """Return the pools that may supply a debit of `plan_node` below `parent_match`.

        If `anchors` is given, the caller has no use for pools elsewhere.
        """
        if plan_node.relation.kind == "serves":
            return self._get_serving_pools(plan_node, parent_match)
        if anchors is None:
            anchors = self._anchors.iter_anchors(plan_node, parent_match, 64)
        if plan_node.confinement:
            parent_match, anchors = self._confine_pools(
                plan_node.confinement, parent_match, anchors
            )
        masks = [
            (anchor, self._parts.get_parts(plan_node, parent_match, anchor)) for anchor in anchors
        ]
        pools = tuple([entry for entry in masks if entry[1]])
        if not plan_node.is_plain_child:
            return pools
        for holder in (parent_match.parent_resource, parent_match.scope):
            if holder and plan_node.type in holder[0].blueprint.parts[holder[1]].child_pool_types:
                pools = self._filter_children(pools, holder)
        if (
            pools
            or not parent_match.parent_resource
            or self._has_reachable_pool(plan_node, parent_match.parent_resource)
        ):
            return pools
        unscoped_match = Match(parent_match.plan_node, parent_match)
        unscoped_match.parent_resource = unscoped_match.scope = None
        anchors = sorted(
            {
                anchor
                for anchor, _ in self._reachability.get_used_resources(
                    parent_match.parent_resource, None
                )
            },
            key=BY_POSITION,
        )
        pools = tuple(
            (anchor, self._parts.get_parts(plan_node, unscoped_match, anchor)) for anchor in anchors
        )
        return filter_pools(
            pools,
            self._reachability.get_used_resources(parent_match.parent_resource, None).__contains__,
        )

    def _get_serving_pools(self, plan_node: PlanNode, parent_match: Match) -> Pools:
        """Return those pools of the enclosing slot that serve the node of `parent_match`."""
        is_slot, slot_copy = parent_match.plan_node.is_slot, parent_match.parent_match
        user = parent_match.scope if is_slot else parent_match.parent_resource
        assert slot_copy and user
        node, member = user[0], plan_node.slot_member or plan_node
        key = (plan_node, node.container, slot_copy.scope, slot_copy.parent_resource)
        is_cacheable = self._has_static_shared_pools and not (
            plan_node.analysis.is_in_nodes or node.blueprint.parts_by_edge_flag[EdgeFlags.USES]
        )
        pools = self._serving_pools.get(key) if is_cacheable else None
        if pools is None:
            pools = filter_pools(
                self.get_pools(member, slot_copy, self._list_serving_anchors(plan_node, user)),
                lambda pool: self._reachability.is_related(user, plan_node.relation, pool),
            )
            if is_cacheable:
                self._serving_pools[key] = pools
        return pools

    @cached_property
    def _has_static_shared_pools(self) -> bool:
        """Whether no match of the job changes which pools outside nodes another may draw on."""
        return not self._plan.value_constraints and not any(
            plan_node.link_constraints
            if plan_node.is_pool
            else plan_node.is_exclusive and not plan_node.analysis.is_only_in_nodes
            for plan_node in self._plan.nodes
        )

    def _list_serving_anchors(self, plan_node: PlanNode, user: ResourceRef) -> list[Anchor] | None:
        """Return the anchors of the pools that `user` uses, or None if others may serve it too."""
        anchor, _ = user
        if (
            plan_node.relation.hops
            or anchor.blueprint.parts_by_edge_flag[EdgeFlags.USES] & ~1
            or self._plan.catalog.get_type_info(plan_node.type).has_unused_resources
        ):
            return None
        used_resources = self._reachability.get_used_resources((anchor, 0), None)
        return sorted({used_anchor for used_anchor, _ in used_resources}, key=BY_POSITION)

    def _confine_pools(
        self, confinement: PoolConfinement, parent_match: Match, anchors: Iterable[Anchor]
    ) -> tuple[Match, Iterable[Anchor]]:
        """Return `anchors` without the nodes of other slot copies, and the match to draw below."""
        slot, sources, is_only_in_nodes = confinement
        get_matches = self._state.get_scoped_matches
        matches = [match for source in sources for match in get_matches(source, slot, parent_match)]
        if sources and not matches:  # only a bound asks before the sources are matched
            return parent_match, anchors
        nodes = {
            node: None
            for match in matches
            if match.anchor
            for node in (match.anchor, *self._working_set.list_descendants(match.anchor))
            if node.blueprint.is_node
        }
        if not is_only_in_nodes:
            return parent_match, [*(a for a in anchors if not a.blueprint.is_node), *nodes]
        owning_match = Match(parent_match.plan_node, parent_match)
        owning_match.owners += tuple(owner for match in matches for owner in match.owners)
        return owning_match, nodes

    def _filter_children(self, pools: Pools, parent: ResourceRef) -> Pools:
        """Return those of `pools` that `parent` contains or groups directly."""
        anchor, part = get_sole_pool(pools) or (None, 0)
        if part and anchor is parent[0] and anchor.blueprint.parents[part] == parent[1]:
            return pools  # the usual case of a node's memory
        list_targets = self._working_set.list_edge_targets
        return filter_pools(
            pools,
            lambda pool: (
                parent in list_containers(pool)[1:2] + list_targets(pool, EdgeFlags.GROUPED)
            ),
        )

    def _has_reachable_pool(self, plan_node: PlanNode, parent: ResourceRef) -> bool:
        """Return whether `parent` reaches any pool of `plan_node.type`."""
        anchor, part = parent
        if plan_node.type in anchor.blueprint.get_types_below(part):
            return True
        nearby = (
            ()
            if plan_node.relation is INSIDE
            else self._anchors.list_neighbors(parent, plan_node.relation)
        )
        return any(
            self._parts.filter_related(
                plan_node,
                parent,
                candidate,
                candidate.blueprint.parts_by_type.get(plan_node.type, 0),
            )
            for candidate in (
                self._anchors.iter_anchors(plan_node, Match(plan_node, None))
                if nearby is None
                else nearby
            )
        )
