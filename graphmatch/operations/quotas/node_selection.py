"""Chooses the nodes to search when the policy's own choice counts for too much against a limit."""

from collections import Counter
from collections.abc import Iterator, Mapping

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.node_sets import build_mask
from graphmatch.search.quota_usage import QuotaMeter, QuotaUsage, TimeSpan
from graphmatch.search.solver import Solver
from graphmatch.search.views import AvailabilityView

_MAX_COST_THRESHOLDS = 8


def compute_node_costs(
    solver: Solver, view: AvailabilityView, usage: QuotaUsage, meter: QuotaMeter, span: TimeSpan
) -> dict[Anchor, float]:
    """Return what each node that the plan could take in `view` would count on `meter`."""
    plan, working_set = solver.plan, solver.working_set
    solver.budget.spend(plan.catalog.anchor_count)
    working_set.complete(plan.catalog)
    node_requests = [node for node in plan.nodes if node.type in NODE_TYPES]
    owns_nodes = any(node.is_job_exclusive for node in node_requests)
    counted = meter.collect_shared(span)
    filter_parts = solver.create_search(view, {}).candidates.filter_parts
    conditions = [plan.constraint, node_requests[0].where if len(node_requests) == 1 else None]

    def compute_cost(node: Anchor) -> float:
        blueprint = node.blueprint
        if owns_nodes:
            contents = usage.counter.get_part_amounts(blueprint, blueprint.all_parts)
            return contents.get(meter.resource_type, 0)
        return blueprint.type == meter.resource_type and (node, 0) not in counted

    costs = {}
    for node in working_set.anchors.values():
        if not node.blueprint.is_node or not view.among >> node.position & 1:
            continue
        closed, touched, _, _ = view.get_availability(node)
        if not (closed | touched * owns_nodes) & 1 and all(
            filter_parts(condition, node, 1) for condition in conditions if condition
        ):
            costs[node] = compute_cost(node)
    return costs


def iter_node_selections(
    solver: Solver,
    view: AvailabilityView,
    counts: Mapping[PlanNode, float],
    costs: Mapping[Anchor, float],
    remaining: float,
) -> Iterator[int]:
    """Yield masks of nodes on which a match may cost at most `remaining`.

    The first has the cheapest nodes that suit a request, and of those the ones with the most
    capacity, up to that total. It decides a plan with one kind of slot. The others have all nodes
    up to some cost, so that a plan with switches or racks has a choice.
    """
    capacities = _count_capacities(solver, view, counts)

    def get_capacity(node: Anchor) -> int:
        if capacities is not None:
            return capacities[node]
        return (node.blueprint.all_parts & ~view.get_availability(node).closed).bit_count()

    ranked_nodes = sorted(
        (cost, -capacity, node.position)
        for node, cost in costs.items()
        if (capacity := get_capacity(node))
    )
    positions = []
    for cost, _, position in ranked_nodes:
        remaining -= cost
        if remaining < -1e-6:
            break
        positions.append(position)
    yield build_mask(positions)
    if capacities is None or len(solver.plan.root.children) > 1:
        for threshold in sorted({cost for cost, _, _ in ranked_nodes})[:-1][:_MAX_COST_THRESHOLDS]:
            yield build_mask([position for cost, _, position in ranked_nodes if cost <= threshold])


def _count_capacities(
    solver: Solver, view: AvailabilityView, counts: Mapping[PlanNode, float]
) -> Counter[Anchor] | None:
    """Return how many top-level requests fit in each node, or None if one spans several nodes."""
    search, capacities = solver.create_search(view, counts), Counter[Anchor]()
    for child in solver.plan.root.children:
        members = child.members
        nodes = [member for member in members if member.type in NODE_TYPES]
        is_in_one_node = (child.is_node_scoped or not child.is_slot) and all(
            solver.plan.catalog.get_type_info(member.type).only_in_nodes for member in members
        )
        plan_node = nodes[0] if len(nodes) == len(members) == 1 else child
        if not (is_in_one_node or plan_node in nodes) or plan_node.analysis.has_link_constraints:
            return None
        anchors = search.candidates.iter_anchors(plan_node, search.root)
        limit = int(search.bounds.get_requested_count(child))
        capacities.update(
            search.bounds.count_matches_by_anchor(plan_node, search.root, anchors, limit)
        )
    return capacities
