"""Builds the plan for one alternative of a request."""

from collections.abc import Sequence

from graphmatch.model.catalog import Catalog
from graphmatch.model.counts import Count
from graphmatch.model.errors import InputError
from graphmatch.model.filters import Comparison, combine_filters, iter_comparisons
from graphmatch.model.plans import (
    INSIDE,
    WATTS,
    Plan,
    PlanNode,
    RequestOrigin,
    iter_plan_nodes,
    sum_minimum_amounts,
)
from graphmatch.model.request import SLOT, Alternative, iter_resource_requests
from graphmatch.model.resources import NODE_TYPES, RESERVED_PREFIXES
from graphmatch.planner import tree_passes
from graphmatch.planner.binder import NameLookup, RequestBinder
from graphmatch.planner.candidate_filters import build_candidate_filters
from graphmatch.planner.comparisons import analyze_comparisons, bind_comparisons
from graphmatch.planner.filter_validation import check_filter, check_route_filters
from graphmatch.planner.threads import check_node_local_amounts, simplify_threads
from graphmatch.planner.totals import analyze_totals


def make_plan(alternatives: Sequence[Alternative], catalog: Catalog, lookup: NameLookup) -> Plan:
    """Return the plan for `alternatives`: a job's original request, then those that grew it."""
    first = alternatives[0]
    constraint = combine_filters(*(alternative.constraint for alternative in alternatives))
    for condition in (constraint, first.prefer):
        check_filter(condition, catalog, None)
    for route in first.routes:
        check_route_filters(route, catalog)
    if first.power is not None:
        constraint = combine_filters(constraint, Comparison(WATTS, ">=", 0))
    binder = RequestBinder(catalog, lookup)
    for alternative in alternatives:
        added_nodes = binder.bind_requests(alternative.resources)
        if alternative.spares:
            find_spare_template(added_nodes).spares = alternative.spares
    root = binder.root
    bind_comparisons(alternatives, root, catalog)
    tree_passes.nest_groupings(root)
    tree_passes.simplify_relations(root, catalog)
    tree_passes.scope_slots(root, catalog)
    check_node_local_amounts(root, catalog)
    simplify_threads(root)
    tree_passes.merge_equivalent_slots(root)
    tree_passes.sort_children(root)

    tasks = tuple(group for alternative in alternatives for group in alternative.tasks)
    plan = Plan(root, catalog, tasks, first.layout, constraint, first.prefer, first.power)
    plan_nodes = plan.nodes = list(iter_plan_nodes([root]))
    plan.original_request_count = sum(1 for _ in iter_resource_requests(first.resources))
    plan.owns_anchor_container = any(
        plan_node.is_job_exclusive and catalog.get_type_info(plan_node.type).contains_anchors
        for plan_node in plan_nodes
    )
    _analyze_link_constraints(root)
    analyze_totals(plan)
    _analyze_node(root, plan, [])
    analyze_comparisons(plan)
    _mark_isolated_nodes(plan)
    for plan_node in plan_nodes + [
        plan_node.slot_member for plan_node in plan_nodes if plan_node.slot_member
    ]:
        plan_node.analysis.candidate_filters = build_candidate_filters(plan_node, plan)
    plan.range_nodes.sort(
        key=lambda plan_node: (
            not plan_node.analysis.is_outer_range,
            plan_node.analysis.range_depth,
            plan_node.key,
        )
    )
    plan.phases = tuple({plan_node.phase: None for plan_node in plan_nodes if plan_node.phase})
    for plan_node in plan_nodes:
        if _is_filling_reusable(plan_node, plan):
            has_totals = bool(plan_node.analysis.share_bounds)
            plan_node.analysis.is_filling_reusable = not has_totals
            plan_node.analysis.is_share_filling_reusable = has_totals and not plan.range_nodes
        for child in plan_node.children:
            is_in_node = child.is_node_scoped or plan_node.type in NODE_TYPES
            child.analysis.has_plain_members = is_in_node and _has_plain_members(child, plan)
    plan.types = frozenset(plan_node.type for plan_node in plan_nodes)
    filters = [plan.constraint, plan.prefer]
    filters += [f for plan_node in plan_nodes for f in (plan_node.where, plan_node.prefer)]
    filters += [f for plan_node in plan_nodes for _, f in plan_node.at_least]
    plan.reads_mutable_properties |= any(
        comparison.key == "status" or comparison.key.startswith(RESERVED_PREFIXES)
        for condition in filters
        for comparison in iter_comparisons(condition)
    )
    plan.follows_edges = any(
        plan_node.relation != INSIDE
        or plan_node.link_constraints
        or _is_uses_target(plan_node, catalog)
        for plan_node in plan_nodes
    )
    plan.units = {
        resource_type: type_info.units[0]
        for resource_type, type_info in catalog.types.items()
        if type_info.is_pool
    }
    plan.counting_nodes = {
        resource_type: _make_counting_node(resource_type, 1, root, plan)
        for resource_type in plan.types - {SLOT}
    }
    return plan


def find_spare_template(plan_nodes: list[PlanNode]) -> PlanNode:
    """Return the plan node that a spare duplicates.

    This is the first compute node in `plan_nodes`, or its slot if its count is 1, or else the first
    slot. Raise `InputError` if there is neither.
    """
    descendants = list(iter_plan_nodes(plan_nodes))
    node = next(
        (
            plan_node
            for plan_node in descendants
            if plan_node.type in NODE_TYPES and not plan_node.is_far_end
        ),
        None,
    )
    slots = [plan_node for plan_node in descendants if plan_node.is_slot]
    if node is None and not slots:
        raise InputError("spares need a node or a slot to be copies of.")
    enclosing_slots = [slot for slot in slots if node is None or node in slot.members]
    return (
        enclosing_slots[0]
        if enclosing_slots and (node is None or node.count.max == 1)
        else node or slots[0]
    )


def _analyze_link_constraints(root: PlanNode) -> None:
    """Set each target's `binding_slot`, and each constraint's `is_target_matched_first`."""
    lineages: dict[PlanNode, list[PlanNode]] = {root: [root]}
    preorder_indexes: dict[PlanNode, int] = {}
    for plan_node in iter_plan_nodes([root]):
        preorder_indexes[plan_node] = len(preorder_indexes)
        lineages |= {child: [*lineages[plan_node], child] for child in plan_node.children}
    for plan_node, lineage in lineages.items():
        for constraint in plan_node.link_constraints:
            target = constraint.target
            common_ancestors = [
                a for a, b in zip(lineage, lineages[target][:-1], strict=False) if a is b
            ]
            target.analysis.is_constraint_target = True
            slots = [
                slot
                for slot in common_ancestors
                if slot.is_slot and not (slot.is_implicit and slot.is_node_scoped)
            ]
            if target.analysis.binding_slot is None or (
                target.analysis.binding_slot.is_slot
                and len(lineages[slots[-1]]) < len(lineages[target.analysis.binding_slot])
            ):
                target.analysis.binding_slot = slots[-1]
    for plan_node, lineage in lineages.items():
        for constraint in plan_node.link_constraints:
            target = constraint.target
            assert target.analysis.binding_slot
            common_ancestors = [
                a for a, b in zip(lineage, lineages[target], strict=False) if a is b
            ]
            between = common_ancestors[len(lineages[target.analysis.binding_slot]) :]
            is_matched_once = all(other.count.max == 1 and not other.spares for other in between)
            constraint.is_target_matched_first = (
                preorder_indexes[target] < preorder_indexes[plan_node] and is_matched_once
            )


def _analyze_node(plan_node: PlanNode, plan: Plan, ancestors: list[PlanNode]) -> None:
    """Fill in the analysis of `plan_node` and its descendants, and collect the plan's ranges."""
    catalog = plan.catalog
    type_info = catalog.get_type_info(plan_node.type)
    if plan_node.total and plan_node.total.count.is_range:
        plan.range_nodes.append(plan_node.total)
    elif plan_node.count.is_range and not plan_node.is_divided:
        plan.range_nodes.append(plan_node)
        plan_node.analysis.range_depth = sum(other.count.is_range for other in ancestors)
        plan_node.analysis.is_outer_range = not any(
            other.count.is_range
            or (not other.is_slot and catalog.get_type_info(other.type).in_nodes)
            for other in ancestors
        )
    for child in plan_node.children:
        _analyze_node(child, plan, [*ancestors, plan_node])
    is_uses_target = plan_node.analysis.is_uses_target = _is_uses_target(plan_node, catalog)
    plan_node.analysis.debits_upstream = is_uses_target and bool(type_info.used_types)
    plan_node.analysis.is_in_nodes = type_info.in_nodes
    plan_node.analysis.nodes_with_preferences = [
        other for other in iter_plan_nodes([plan_node]) if other.prefer
    ]
    plan_node.analysis.is_only_in_nodes = type_info.in_nodes and type_info.only_in_nodes
    plan_node.analysis.is_self_nesting = plan_node.type in type_info.descendant_types
    is_plain = not (
        plan_node.children
        or plan_node.link_constraints
        or plan_node.analysis.is_constraint_target
        or plan_node.analysis.is_self_nesting
        or type_info.contains_anchors
        or plan_node.spares
        or plan_node.threads_per_core
    )
    plan_node.analysis.is_bulk_matchable = is_plain and not (plan_node.is_slot or plan_node.is_pool)
    plan_node.analysis.is_task_leaf = not plan_node.is_slot and all(
        child.is_far_end or child.is_pool for child in plan_node.children
    )
    plan_node.analysis.has_link_constraints = bool(
        plan_node.link_constraints or (plan_node.confinement and plan_node.confinement.sources)
    ) or any(child.analysis.has_link_constraints for child in plan_node.children)
    plan_node.analysis.is_self_contained = all(
        child.analysis.is_self_contained
        and child.relation == INSIDE
        and not (
            child.link_constraints
            or child.analysis.is_constraint_target
            or child.pinned_path
            or child.confinement
            or _is_uses_target(child, catalog)
        )
        for child in plan_node.children
    )
    plan_node.analysis.is_idle_fit_cacheable = not (
        plan_node.colocated_types or (plan_node.is_slot and plan.owns_anchor_container)
    ) and not any(
        descendant.analysis.is_outer_range
        or descendant.phase != plan_node.phase
        or "path" in (c.key for c in iter_comparisons(descendant.where))
        for descendant in iter_plan_nodes(plan_node.children)
    )
    totals = (
        {}
        if plan_node.analysis.has_link_constraints
        else sum_minimum_amounts(plan_node, contended_only=True)
    )
    plan_node.analysis.capacity_checks = plan_node.children + [
        _make_counting_node(*total, plan_node, plan) for total in totals.items()
    ]


def _make_counting_node(resource_type: str, total: float, parent: PlanNode, plan: Plan) -> PlanNode:
    """Return a node that is never matched, and only counts `total` of `resource_type`."""
    type_info = plan.catalog.get_type_info(resource_type)
    plan_node = PlanNode(
        resource_type, [RequestOrigin(-1, None, total)], Count.exactly(total), relation=INSIDE
    )
    (
        plan_node.is_pool,
        plan_node.distinct,
        plan_node.analysis.is_bulk_matchable,
        plan_node.is_implicit,
    ) = (
        type_info.is_pool,
        True,
        not type_info.is_pool,
        True,
    )
    plan_node.phase, plan_node.analysis.candidate_filters = (
        parent.phase,
        build_candidate_filters(plan_node, plan),
    )
    return plan_node


def _is_uses_target(plan_node: PlanNode, catalog: Catalog) -> bool:
    """Return whether `plan_node` is a pool that a USES edge may lead to."""
    return plan_node.is_pool and any(
        plan_node.type in type_info.used_types for type_info in catalog.types.values()
    )


def _is_filling_reusable(plan_node: PlanNode, plan: Plan) -> bool:
    """Return whether `plan_node` fills all nodes with equal states and shares identically."""
    if plan.phases or plan.root.analysis.has_link_constraints or plan.power is not None:
        return False
    if plan_node.value_constraints:
        return False
    if not (
        plan_node.analysis.is_self_contained
        and plan_node.analysis.is_idle_fit_cacheable
        and (plan_node.is_node_scoped or plan_node.type in NODE_TYPES)
    ):
        return False
    descendants = iter_plan_nodes(plan_node.children)
    return not any(
        (other.count.is_range and not other.is_divided) or other.prefer or other.colocated_types
        for other in descendants
    )


def _has_plain_members(slot: PlanNode, plan: Plan) -> bool:
    """Return whether `slot`, which lies in one node, has only members that never compete."""

    def is_plain(member: PlanNode) -> bool:
        if member.count.is_range or member.total or member.prefer or member.takes_all:
            return False
        if member.link_constraints or member.value_constraints or member.confinement:
            return False
        if member.analysis.is_constraint_target or member.analysis.recorded_scopes:
            return False
        if member.is_pool:
            return not (member.is_per_thread and member.analysis.is_uses_target)
        return bool(
            (member.analysis.is_bulk_matchable or member.threads_per_core)
            and member.is_exclusive
            and member.analysis.is_only_in_nodes
            and (member.relation is INSIDE or slot.is_node_scoped)
            and not (member.is_far_end or plan.catalog.get_type_info(member.type).descendant_types)
        )

    members = slot.children
    return (
        slot.is_slot
        and not (plan.phases or slot.link_constraints)
        and len({member.type for member in members}) == len(members)
        and not all(member.is_pool for member in members)
        and all(map(is_plain, members))
    )


def _mark_isolated_nodes(plan: Plan) -> None:
    """Set `is_isolated` on the nodes whose children's matches affect no other plan node."""

    def may_share_nodes(plan_node: PlanNode) -> bool:
        if plan_node.type in NODE_TYPES:
            return not (plan_node.distinct and plan_node.analysis.is_self_contained)
        is_in_nodes = not plan_node.is_slot and plan.catalog.get_type_info(plan_node.type).in_nodes
        return is_in_nodes or any(map(may_share_nodes, plan_node.children))

    nodes_are_private = not may_share_nodes(plan.root)
    has_link_constraints = any(plan_node.link_constraints for plan_node in plan.nodes)
    for plan_node in plan.nodes:
        is_private = (plan_node.is_exclusive and not has_link_constraints) or (
            plan_node.type in NODE_TYPES and nodes_are_private
        )
        plan_node.analysis.is_isolated = (
            is_private
            and plan_node.analysis.is_self_contained
            and bool(plan_node.children)
            and plan.power is None
        )
