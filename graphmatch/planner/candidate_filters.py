"""Derives the filters that select the anchors to fetch for a plan node."""

from graphmatch.model.anchors import compute_packing_order
from graphmatch.model.filters import combine_filters
from graphmatch.model.plans import SMALL_SPAN, CandidateFilter, Plan, PlanNode, sum_minimum_amounts
from graphmatch.model.resources import NODE_TYPES


def build_candidate_filters(plan_node: PlanNode, plan: Plan) -> tuple[CandidateFilter, ...]:
    """Return a filter for compute nodes and one for each other anchor type.

    Only the types whose anchors may contain a match of `plan_node` are included.
    """
    catalog = plan.catalog
    if plan_node.is_node_scoped:
        anchor_types = [
            resource_type for resource_type in catalog.types if resource_type in NODE_TYPES
        ]
    elif plan_node.is_slot:
        container_infos = [
            type_info
            for type_info in catalog.types.values()
            if plan_node.colocated_types
            and any(
                plan_node.colocated_types.issubset(descendant_types)
                for descendant_types in type_info.descendant_type_sets
            )
        ]
        anchor_types = list(
            {
                anchor_type: None
                for type_info in container_infos
                for anchor_type in type_info.anchor_types
            }
        )
    else:
        anchor_types = catalog.get_type_info(plan_node.type).anchor_types
    node_types = tuple(sorted(NODE_TYPES.intersection(anchor_types)))
    candidate_filters = [_build_node_filter(plan_node, node_types, plan)] if node_types else []
    for resource_type in anchor_types:
        if resource_type not in NODE_TYPES:
            first, last = catalog.types[resource_type].positions
            candidate_filter = CandidateFilter((resource_type,), (first, last))
            if resource_type == plan_node.type and not plan_node.analysis.is_self_nesting:
                candidate_filter = candidate_filter._replace(
                    where=plan_node.where,
                    contained_nodes=_build_contained_node_filter(plan_node, plan),
                )
            candidate_filters.append(candidate_filter)
    return tuple(candidate_filters)


def _build_node_filter(plan_node: PlanNode, types: tuple[str, ...], plan: Plan) -> CandidateFilter:
    """Return the filter for compute nodes of `types` with enough free for `plan_node`."""
    catalog = plan.catalog
    last_position = max(
        catalog.get_type_info(resource_type).positions[1] for resource_type in NODE_TYPES
    )
    free = {} if plan_node.colocated_types else sum_minimum_amounts(plan_node)
    if plan_node.type in NODE_TYPES:
        free[plan_node.type] = int(plan_node.is_job_exclusive)
    elif not plan_node.is_slot:
        free[plan_node.type] = 0 if plan_node.is_pool else 1
    # The free count of a type with several units is a sum of mixed units, so it gives no bound.
    required_amounts = [
        (resource_type, amount if len(catalog.types[resource_type].units) < 2 else 0)
        for resource_type, amount in sorted(free.items())
        if resource_type in catalog.types
    ]
    where = combine_filters(
        plan_node.where if plan_node.type in NODE_TYPES else None, plan.constraint
    )
    minimum_order = compute_packing_order(
        any(free.get(resource_type) for resource_type in NODE_TYPES),
        dict(required_amounts).get("core", 0),
    )
    return CandidateFilter(
        types, (0, last_position), tuple(required_amounts), where, minimum_order=minimum_order
    )


def _build_contained_node_filter(
    plan_node: PlanNode, plan: Plan
) -> tuple[int, CandidateFilter] | None:
    """Return the minimum count and the filter of the compute nodes below `plan_node`.

    Return None if there is no such bound, or if Cypher cannot count the nodes cheaply.
    """
    catalog = plan.catalog
    if catalog.get_type_info(plan_node.type).maximum_span > SMALL_SPAN:
        return None
    if any(type_info.in_nodes and type_info.has_a_types for type_info in catalog.types.values()):
        return None
    multiplier, parent = 1.0, plan_node
    while parent.children:
        child = parent.children[0]
        if child.is_far_end or child.phase != plan_node.phase or not child.relation.downward:
            return None
        multiplier *= child.count.min
        if child.type in NODE_TYPES:
            node_count = multiplier if child.is_exclusive or child.distinct else child.count.min
            return int(node_count), _build_node_filter(child, (child.type,), plan)
        if child.is_node_scoped:
            types = tuple(sorted(NODE_TYPES.intersection(catalog.types)))
            return 1, _build_node_filter(child, types, plan)
        if not child.is_slot:
            return None
        parent = child
    return None
