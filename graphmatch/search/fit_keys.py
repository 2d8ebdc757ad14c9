"""Keys under which the fit count of a plan node inside one anchor is cached.

Few partly used nodes are in the same state, but many have the same free cores, or the same free
memory. So a key holds only the part of the state that one plan node depends on.
"""

from collections.abc import Hashable

from graphmatch.model.anchors import Anchor, ResourceRef
from graphmatch.model.blueprints import EdgeFlags
from graphmatch.model.filters import iter_comparisons
from graphmatch.model.plans import CHILD, INSIDE, PlanNode, iter_plan_nodes
from graphmatch.search.candidates import Candidates
from graphmatch.search.state import Match


class FitKeys:
    def __init__(self, candidates: Candidates) -> None:
        plan = candidates.plan
        self._is_enabled = not (
            plan.phases or plan.owns_anchor_container or plan.reads_mutable_properties
        )
        self._state, self._committed = candidates.state, candidates.pool_allocator.committed
        self._get_availability = candidates.phase_views.views[None].get_availability
        self._is_related = candidates.reachability.is_related
        self._is_local: dict[PlanNode, bool] = {}

    def get_key(self, plan_node: PlanNode, parent_match: Match) -> Hashable | None:
        """Return a key that decides how often `plan_node` fits `parent_match`, if there is one."""
        is_local = self._is_local.get(plan_node)
        if is_local is None:
            is_local = self._is_local[plan_node] = self._is_enabled and _is_local(plan_node)
        scope, parent = parent_match.scope, parent_match.parent_resource
        container = scope or parent
        if not container:
            return None
        if not is_local:
            return self._get_shared_pool_key(plan_node, parent_match, container)
        anchor, part = container
        blueprint = anchor.blueprint
        if blueprint.contains_anchors:
            return None
        if parent and (parent[0] is not anchor or plan_node.relation is not INSIDE):
            if not self._reaches_all_parts(parent, plan_node, anchor):
                return None
            parent = None
        closed, touched, taken, _ = self._get_availability(anchor)
        usage = self._state.part_usage.get(anchor)
        if plan_node.is_pool:
            if anchor in self._committed:
                return None
            closed, touched = closed & blueprint.pools, 0
        else:
            taken = ()
        blocked = usage and self._state.get_blocked_mask(anchor, parent_match.owners)
        context = (part, parent and parent[1], not scope)
        return plan_node, blueprint, context, closed, touched, taken, usage, blocked

    def _get_shared_pool_key(
        self, plan_node: PlanNode, parent_match: Match, user: ResourceRef
    ) -> Hashable | None:
        """Like `get_key`, for a pool outside the node `user`, while the job has no matches."""
        (node, part), slot_copy = user, parent_match.parent_match
        if (
            part
            or self._state.matches
            or not (self._is_enabled and plan_node.is_pool and slot_copy)
        ):
            return None
        if (
            not node.blueprint.is_node
            or node.blueprint.contains_anchors
            or plan_node.link_constraints
            or plan_node.value_constraints
            or plan_node.confinement
            or not has_pools_of_container(node, plan_node)
        ):
            return None
        outer_parent = parent_match.scope and parent_match.parent_resource
        context = (not parent_match.scope, outer_parent, slot_copy.scope, slot_copy.parent_resource)
        return plan_node, node.container, context

    def _reaches_all_parts(self, parent: ResourceRef, plan_node: PlanNode, anchor: Anchor) -> bool:
        """Return whether the group `parent` rules out no part of `anchor` for `plan_node`."""
        return (
            plan_node.relation == CHILD
            and parent[0] is not anchor
            and plan_node.type not in parent[0].blueprint.parts[parent[1]].child_pool_types
            and self._is_related(parent, CHILD, (anchor, 0))
        )


def has_pools_of_container(node: Anchor, pool: PlanNode) -> bool:
    """Return whether the container of `node` alone decides which pools can supply `pool` to it."""
    blueprint, relation = node.blueprint, pool.relation
    return not (
        blueprint.parts_by_edge_flag[EdgeFlags.USES]
        or pool.type in blueprint.parts_by_type
        or (relation.kind == "has-a" and blueprint.parts_by_edge_flag[EdgeFlags.HAS])
        or relation.incoming
    )


def _is_local(plan_node: PlanNode) -> bool:
    """Return whether `plan_node` is one pool, or only parts, and depends on nothing else."""
    return (plan_node.analysis.is_self_contained or not plan_node.children) and not any(
        (each.is_pool and (each is not plan_node or each.analysis.is_uses_target))
        or each.analysis.debits_upstream
        or each.analysis.scoped_constraints
        or each.threads_per_core
        or each.is_far_end
        or each.pinned_path
        or each.confinement
        or each.colocated_types
        or each.is_node_scoped
        or each.link_constraints
        or each.value_constraints
        or each.relation.kind == "serves"
        or any(comparison.key == "path" for comparison in iter_comparisons(each.where))
        for each in iter_plan_nodes([plan_node])
    )
