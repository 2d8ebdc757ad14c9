"""Finds the parts of an anchor that match a plan node, given the view and the job's matches."""

from collections.abc import Callable

from graphmatch.model.anchors import Anchor, ResourceRef, list_containers
from graphmatch.model.blueprints import EdgeFlags, iter_bits
from graphmatch.model.filters import Filter, matches_filter
from graphmatch.model.plans import (
    CHILD,
    INSIDE,
    LinkConstraint,
    Plan,
    PlanNode,
)
from graphmatch.search.anchor_finder import NodeWindows
from graphmatch.search.comparisons import ComparisonFilter
from graphmatch.search.pool_allocator import PoolAllocator, iter_pools
from graphmatch.search.reachability import Reachability
from graphmatch.search.state import Match, SearchState
from graphmatch.search.views import PhaseViews
from graphmatch.search.working_set import WorkingSet


class PartFinder:
    def __init__(
        self,
        plan: Plan,
        working_set: WorkingSet,
        phase_views: PhaseViews,
        reachability: Reachability,
        state: SearchState,
        windows: NodeWindows,
        pool_allocator: PoolAllocator,
        comparisons: ComparisonFilter,
        spend: Callable[[int], None],
    ) -> None:
        self._plan, self._working_set, self._phase_views = plan, working_set, phase_views
        self._reachability, self._state, self._windows = reachability, state, windows
        self._pool_allocator, self._comparisons, self._spend = pool_allocator, comparisons, spend
        self._filter_cache: dict[tuple[int, Anchor, int], int] = {}

    def get_parts(self, plan_node: PlanNode, parent_match: Match, anchor: Anchor) -> int:
        """Return the mask of the parts of `anchor` that can match `plan_node`.

        For a slot, these are the parts that can be the scope of a copy.
        """
        blueprint = anchor.blueprint
        if plan_node.is_node_scoped:
            mask = int(blueprint.is_node)
        elif plan_node.is_slot:
            mask = blueprint.find_smallest_containers(plan_node.colocated_types)
        else:
            mask = blueprint.parts_by_type.get(plan_node.type, 0)
        if not mask:
            return 0
        availability = self._phase_views.views[plan_node.phase].get_availability(anchor)
        # Closed pools and the scopes of phased slots are kept: they may be open in another time
        # segment, and a closed pool's capacity is 0 anyway.
        if not (plan_node.is_pool or (plan_node.is_slot and self._plan.phases)):
            mask &= ~(
                availability.closed | availability.touched
                if plan_node.is_job_exclusive
                else availability.closed
            )
        if mask and parent_match.scope and not plan_node.is_far_end:
            mask &= _get_contained_mask(parent_match.scope, anchor, inclusive=plan_node.is_slot)
        if mask and parent_match.parent_resource:
            mask = self.filter_related(plan_node, parent_match.parent_resource, anchor, mask)
        if mask and self._plan.constraint and blueprint.is_node:
            mask *= self.filter_parts(self._plan.constraint, anchor, 1)
        if not mask or plan_node.is_slot:
            return mask
        if plan_node.contiguous and anchor not in self._windows.get(plan_node, (anchor,)):
            return 0
        if plan_node.pinned_path:
            pinned, part = self._working_set.locate([plan_node.pinned_path])[plan_node.pinned_path]
            mask &= 1 << part if pinned is anchor else 0
        if plan_node.where and mask:
            mask &= self.filter_parts(
                plan_node.where, anchor, blueprint.parts_by_type[plan_node.type]
            )
        for constraint in plan_node.link_constraints:
            if constraint.is_target_matched_first:
                mask = self._filter_linked(constraint, parent_match, anchor, mask)
        if plan_node.value_constraints and mask:
            mask = self._comparisons.filter_parts(plan_node, parent_match, anchor, mask)
        if mask and (anchor in self._state.part_usage or self._plan.owns_anchor_container):
            unused_mask = self._filter_unused(plan_node, parent_match, anchor, mask)
            mask = 0 if plan_node.takes_all and unused_mask != mask else unused_mask
        if (
            mask
            and plan_node.is_job_exclusive
            and blueprint.contains_anchors
            and not self._can_own_descendants(plan_node, anchor)
        ):
            return 0
        return mask

    def create_match(
        self, plan_node: PlanNode, parent_match: Match, anchor: Anchor | None, mask: int
    ) -> Match:
        match = Match(plan_node, parent_match, anchor, mask)
        if plan_node.link_constraints:
            match.owners += self._get_owners(plan_node, parent_match)
        return match

    def filter_parts(self, condition: Filter, anchor: Anchor, mask: int) -> int:
        """Return the parts of `anchor` in `mask` whose properties satisfy `condition`."""
        key = (id(condition), anchor, mask)
        if key not in self._filter_cache:
            get_properties = self._working_set.get_properties
            matching_parts = (
                part
                for part in iter_bits(mask)
                if matches_filter(condition, get_properties((anchor, part)))
            )
            self._filter_cache[key] = sum(1 << part for part in matching_parts)
        return self._filter_cache[key]

    def list_link_targets(
        self, constraint: LinkConstraint, parent_match: Match
    ) -> list[ResourceRef]:
        """Return the resources matched so far for the target of `constraint`."""
        target_matches = self._state.get_target_matches(constraint.target, parent_match)
        if constraint.target.is_pool:
            return [
                pool
                for match in target_matches
                for pool in iter_pools(self._pool_allocator.debits[match].pools)
            ]
        return [resource for match in target_matches for resource in match.list_resources()]

    def _get_owners(self, plan_node: PlanNode, parent_match: Match) -> tuple[ResourceRef, ...]:
        """Return the exclusive matches that do not block `plan_node`.

        An incoming link is equivalent to nesting, so the owners of its target are included.
        """
        targets = [
            constraint.target
            for constraint in plan_node.link_constraints
            if constraint.relation.incoming and constraint.relation.kind != "uses"
        ]
        matches = (
            match
            for group in targets
            for match in self._state.get_target_matches(group, parent_match)
        )
        return parent_match.owners + tuple(
            resource for match in matches for resource in match.owners
        )

    def filter_related(
        self, plan_node: PlanNode, parent: ResourceRef, anchor: Anchor, mask: int
    ) -> int:
        """Return the parts in `mask` that stand in `plan_node.relation` to `parent`."""
        relation = plan_node.relation
        # A slot's members are tested individually; this only prunes scopes that cannot contain
        # them.
        if plan_node.is_slot:
            if relation is not INSIDE:
                return mask
            ancestor_mask = sum(
                1 << part for container, part in list_containers(parent) if container is anchor
            )
            return mask & (_get_contained_mask(parent, anchor, inclusive=True) | ancestor_mask)
        if relation is INSIDE:
            return mask & _get_contained_mask(parent, anchor)
        is_related = self._reachability.is_related
        if mask == 1:
            return int(is_related(parent, relation, (anchor, 0)))
        if relation == CHILD and mask > 1 and is_related(parent, relation, (anchor, 0)):
            return mask  # what reaches an anchor reaches its parts
        grouped_parts = anchor.blueprint.parts_by_edge_flag[EdgeFlags.GROUPED] & ~1
        if relation == CHILD and mask > 1 and not (grouped_parts or parent[0] is anchor):
            return 0
        return sum(
            1 << part for part in iter_bits(mask) if is_related(parent, relation, (anchor, part))
        )

    def _filter_linked(
        self, constraint: LinkConstraint, parent_match: Match, anchor: Anchor, mask: int
    ) -> int:
        """Return the parts in `mask` that satisfy `constraint` with some matched target."""
        targets = self.list_link_targets(constraint, parent_match)
        if not targets:  # the target is unmatched, which happens only during lookahead
            return mask
        return sum(
            1 << part
            for part in iter_bits(mask)
            if any(
                self._reachability.is_related((anchor, part), constraint.relation, resource)
                for resource in targets
            )
        )

    def _filter_unused(
        self, plan_node: PlanNode, parent_match: Match, anchor: Anchor, mask: int
    ) -> int:
        """Return the parts in `mask` that the job's own earlier matches leave available."""
        state = self._state
        owners = (
            self._get_owners(plan_node, parent_match)
            if plan_node.link_constraints
            else parent_match.owners
        )
        if self._plan.owns_anchor_container and any(
            state.get_blocked_mask(container, owners) for container in anchor.list_ancestors()[1:]
        ):
            return 0
        if anchor not in state.part_usage:
            return mask
        used, matched, distinct, _ = state.part_usage[anchor]
        mask &= ~(distinct | state.get_blocked_mask(anchor, owners))
        return mask & ~(
            (used if plan_node.is_exclusive else 0) | (matched if plan_node.distinct else 0)
        )

    def _can_own_descendants(self, plan_node: PlanNode, anchor: Anchor) -> bool:
        """Return whether all descendants of `anchor` are unused and pass the plan's constraint."""
        view, constraint = self._phase_views.views[plan_node.phase], self._plan.constraint
        descendants = self._working_set.list_descendants(anchor)
        self._spend(len(descendants) // 4)
        return not any(
            view.get_availability(descendant).touched
            or (
                constraint
                and descendant.blueprint.is_node
                and not self.filter_parts(constraint, descendant, 1)
            )
            for descendant in descendants
        )


def _get_contained_mask(container: ResourceRef, anchor: Anchor, inclusive: bool = False) -> int:
    """Return the mask of the parts of `anchor` inside `container`; -1 stands for all.

    If `inclusive` is True, the mask includes `container`.
    """
    container_anchor, part = container
    if container_anchor is anchor:
        return anchor.blueprint.subtree_masks[part] ^ (0 if inclusive else 1 << part)
    return (
        -1
        if container_anchor.blueprint.contains_anchors
        and anchor.path.startswith(container_anchor.path + "/")
        else 0
    )
