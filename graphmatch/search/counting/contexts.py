"""The part of a request above compute nodes: the racks, switches and slots that it may match."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from graphmatch.model.plans import PlanNode
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.capacity_bounds import UNBOUNDED_COUNT, CapacityBounds
from graphmatch.search.division import list_allowed_values
from graphmatch.search.state import Match

# A bundle's matches each lie in one node, and a group's above nodes. The program omits the others.
type Role = Literal["bundle", "group", "pool", "omitted"]


@dataclass(eq=False)
class Context:
    """The matches of a group that are like `match`: of one resource, below one parent context."""

    match: Match
    maximum: int  # an upper bound on their number
    parent: Context | None = None
    children: dict[PlanNode, list[Context]] = field(default_factory=dict)


def get_role(plan_node: PlanNode) -> Role:
    if plan_node.is_pool:
        return "pool"
    if plan_node.phase:
        return "omitted"
    if plan_node.is_node_scoped or plan_node.analysis.is_only_in_nodes:
        return "omitted" if plan_node.is_far_end else "bundle"
    is_unrelated = plan_node.is_far_end and not plan_node.analysis.is_constraint_target
    is_in_nodes = plan_node.type in NODE_TYPES or plan_node.analysis.is_in_nodes
    return "omitted" if is_unrelated or is_in_nodes else "group"


def list_allowed_counts(plan_node: PlanNode, bounds: CapacityBounds) -> Sequence[int]:
    """Return the numbers of matches that `plan_node` may have below one parent match."""
    if plan_node.is_divided:
        return list_allowed_values(plan_node.count)
    return (int(bounds.get_requested_count(plan_node)),)


def count_most_matches(plan_node: PlanNode, parent: Context, search: BacktrackingSearch) -> int:
    """Return an upper bound on the number of matches of `plan_node` in `parent`."""
    totals = [plan_node] * bool(plan_node.total) + list(plan_node.analysis.share_bounds)
    return min(
        UNBOUNDED_COUNT,
        parent.maximum * list_allowed_counts(plan_node, search.bounds)[-1],
        *(max(search.root.shares[counted][-1:], default=0) for counted in totals),
    )


def list_contexts(search: BacktrackingSearch) -> list[Context]:
    """Return the root's context and all below it, each after its parent."""
    candidates, bounds = search.candidates, search.bounds
    contexts = [Context(search.root, 1)]
    for context in contexts:
        parent_match = context.match
        for plan_node in parent_match.plan_node.children:
            if get_role(plan_node) != "group":
                continue
            maximum = count_most_matches(plan_node, context, search)
            if plan_node.is_slot and not plan_node.colocated_types:
                matches = [Match(plan_node, parent_match)]
            else:
                matches = [
                    match
                    for anchor in candidates.iter_anchors(plan_node, parent_match, 4096)
                    for match, _ in bounds.iter_matches(plan_node, parent_match, anchor, 1)
                ]
            if not plan_node.is_slot:
                maximum = 1 if plan_node.is_exclusive or plan_node.distinct else context.maximum
            candidates.spend(len(matches))
            context.children[plan_node] = [Context(match, maximum, context) for match in matches]
            contexts += context.children[plan_node]
    return contexts
