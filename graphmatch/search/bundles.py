"""Finds the plan nodes whose matches each lie in one node, for bounds over all nodes."""

from collections.abc import Iterator
from typing import NamedTuple

from graphmatch.model.plans import PlanNode, sum_minimum_amounts
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.capacity_bounds import CapacityBounds


class Bundle(NamedTuple):
    """A plan node whose matches each lie in one node, and their `total` in the whole job."""

    plan_node: PlanNode
    total: int


def iter_bundles(root: PlanNode, bounds: CapacityBounds) -> Iterator[Bundle]:
    """Yield the bundles of the plan of `root` and `bounds`.

    Their own size says too little if it has totals or threads, so all its parts of each type are
    then a bundle too.
    """
    plan = bounds.plan
    yield from _iter_subtree_bundles(root, bounds)
    if plan.totals or any(plan_node.threads_per_core for plan_node in plan.nodes):
        for resource_type, amount in sum_minimum_amounts(root).items():
            type_info = plan.catalog.get_type_info(resource_type)
            if type_info.only_in_nodes and not (type_info.is_pool or resource_type in NODE_TYPES):
                yield Bundle(plan.counting_nodes[resource_type], max(1, int(amount)))


def _iter_subtree_bundles(
    plan_node: PlanNode, bounds: CapacityBounds, multiplier: int = 1
) -> Iterator[Bundle]:
    """Yield the bundles below `plan_node`, which itself has `multiplier` matches."""
    for child in plan_node.children:
        total = multiplier * int(bounds.get_requested_count(child))
        if child.total:
            total = max(total, int(bounds.get_count(child.total)))
        if child.is_pool or child.is_far_end or child.phase:
            continue
        if child.is_node_scoped or child.type in NODE_TYPES or child.analysis.is_only_in_nodes:
            if child.analysis.is_self_contained and (
                child.is_node_scoped or child.is_exclusive or child.distinct or child.children
            ):
                yield Bundle(child, total)
        else:
            yield from _iter_subtree_bundles(child, bounds, total)
