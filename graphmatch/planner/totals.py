"""Binds and analyzes what concerns all matches of a plan node in the job, such as its total."""

import math
from collections.abc import Sequence

from graphmatch.model.catalog import Catalog
from graphmatch.model.counts import Count
from graphmatch.model.errors import InputError, Position
from graphmatch.model.plans import NodeAnalysis, Plan, PlanNode, iter_plan_nodes
from graphmatch.model.request import ResourceRequest
from graphmatch.model.resources import NODE_TYPES
from graphmatch.planner.filter_validation import check_filter


def bind_total(plan_node: PlanNode, total: Count, position: Position | None) -> None:
    """Give `plan_node` the `total`, or raise `InputError` at `position` if it is a pool."""
    if plan_node.is_pool:
        raise InputError(
            f'{plan_node.type} is a pool, which has no "total". Request the whole amount at the '
            "top of the request, or put the amount of one task in a slot that has a total.",
            position,
        )
    plan_node.total = PlanNode(
        plan_node.type,
        plan_node.origins,
        total,
        plan_node.children,
        analysis=NodeAnalysis(is_outer_range=True),
    )


def bind_node_conditions(plan_node: PlanNode, request: ResourceRequest, catalog: Catalog) -> None:
    """Copy `contiguous` and `at_least` from `request`, or raise `InputError` if it is no node."""
    if plan_node.type not in NODE_TYPES:
        raise InputError('"contiguous" and "at-least" are for nodes.', request.position)
    for _, condition in request.at_least:
        check_filter(condition, catalog, request.position)
    plan_node.contiguous, plan_node.at_least = request.contiguous, request.at_least


def bind_range_above_minimums(
    plan_node: PlanNode, ancestors: Sequence[PlanNode], position: Position | None
) -> None:
    """Make the range of `plan_node` a total if an `at_least` may need more than its minimum."""
    subtree = list(iter_plan_nodes([plan_node]))
    if any(each.at_least for each in subtree) and not any(each.total for each in subtree):
        if any(ancestor.count.max != 1 for ancestor in ancestors):
            message = '"at-least" counts over the whole job, so this range needs a "total" too.'
            raise InputError(message, position)
        bind_total(plan_node, plan_node.count, position)


def analyze_totals(plan: Plan) -> None:
    """Set `totals` and `conditional_nodes`, and the `share_bounds` above each total."""
    plan.conditional_nodes = [each for each in plan.nodes if each.contiguous or each.at_least]
    plan.totals = {plan_node.total: plan_node for plan_node in plan.nodes if plan_node.total}
    for plan_node in reversed(plan.nodes) if plan.totals else ():
        for child in plan_node.children:
            nested_bounds = child.analysis.share_bounds
            bounds = {child: (1, 1), **nested_bounds} if child.total else nested_bounds
            plan_node.analysis.share_bounds |= {
                counted: (fewest * int(child.count.min), most * (child.count.max or math.inf))
                for counted, (fewest, most) in bounds.items()
            }
    for top in plan.root.children if plan.totals else ():
        if top.is_divided and any(plan_node.spares for plan_node in iter_plan_nodes([top])):
            raise InputError('"spares" cannot copy a want whose share of a "total" varies.')
