"""Recognizes the plans whose fit the timeline decides exactly, so that no search is needed.

These are a number of whole nodes, and a number of equal groups of plain parts that each lie in one
node. A search costs time for every node that it takes; the timeline does not.
"""

from collections.abc import Hashable
from typing import NamedTuple

from graphmatch.model.plans import INSIDE, Plan, PlanNode
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.node_sets import build_mask
from graphmatch.search.solver import Solver
from graphmatch.search.timeline import NodeDemand
from graphmatch.search.views import AvailabilityView


class ExactDemand(NamedTuple):
    plan: Plan
    demand: NodeDemand
    chain: tuple[PlanNode, ...]  # the enclosing slots, then the plan node that lies in one node


def find_exact_demand(plan: Plan) -> ExactDemand | None:
    """Return the demand that is equivalent to the minimum counts of `plan`, if there is one."""
    if plan.totals or plan.value_constraints or plan.reads_mutable_properties:
        return None
    if any(n.spares or n.pinned_path or n.is_far_end or n.threads_per_core for n in plan.nodes):
        return None
    chain: list[PlanNode] = []
    plan_node, match_count = plan.root, 1
    while plan_node.is_slot and not (plan_node.is_node_scoped or plan_node.colocated_types):
        if len(plan_node.children) != 1:
            return None
        plan_node = plan_node.children[0]
        chain.append(plan_node)
        match_count *= int(plan_node.count.min)
    if not (chain and plan_node.analysis.is_filling_reusable):
        return None
    is_node = plan_node.type in NODE_TYPES
    if is_node and plan_node.is_exclusive:
        return ExactDemand(plan, NodeDemand(match_count, {}, True, True), tuple(chain))
    part_counts = {child.type: int(child.count.min) for child in plan_node.children}
    if (
        (not is_node or (plan_node.distinct and not plan_node.is_job_exclusive))
        and 0 < len(part_counts) == len(plan_node.children)
        and all(_is_plain_part(child, plan) for child in plan_node.children)
    ):
        return ExactDemand(plan, NodeDemand(match_count, part_counts, False, is_node), tuple(chain))
    return None


def select_eligible_nodes(solver: Solver, exact: ExactDemand) -> int:
    """Return the mask of the nodes that pass the plan's filters, and fit one match when idle."""
    window = ((0, 1),)
    search = solver.create_search(AvailabilityView(window, 0, idle=True), {})
    positions_by_state: dict[Hashable, list[int]] = {}
    for node in solver.working_set.anchors.values():
        if node.blueprint.is_node and search.candidates.get_parts(
            exact.chain[-1], search.root, node
        ):
            positions_by_state.setdefault((node.blueprint, node.down), []).append(node.position)
    one_match = dict.fromkeys(exact.chain, 1)
    return sum(
        build_mask(positions)
        for positions in positions_by_state.values()
        if solver.solve(AvailabilityView(window, 0, idle=True, among=1 << positions[0]), one_match)
    )


def _is_plain_part(plan_node: PlanNode, plan: Plan) -> bool:
    return (
        plan_node.analysis.is_bulk_matchable
        and plan_node.is_exclusive
        and plan_node.relation == INSIDE
        and not plan_node.where
        and not plan.catalog.get_type_info(plan_node.type).descendant_types
    )
