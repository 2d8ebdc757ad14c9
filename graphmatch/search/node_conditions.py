"""Conditions on all the nodes of one plan node together: `at_least` and `contiguous`."""

from itertools import islice

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.search.candidates import Candidates
from graphmatch.search.capacity_bounds import CapacityBounds
from graphmatch.search.state import Match


def get_rank(candidates: Candidates, node: Anchor) -> int | None:
    rank = candidates.working_set.get_properties((node, 0)).get("rank")
    return rank if type(rank) is int else None


def select_required_nodes(
    bounds: CapacityBounds, candidates: Candidates
) -> dict[PlanNode, dict[Anchor, int]]:
    """Return, as quotas, the first nodes in the policy's order that would meet each `at_least`."""
    root, quotas = Match(candidates.plan.root, None), dict[PlanNode, dict[Anchor, int]]()
    for plan_node in candidates.plan.conditional_nodes:
        for count, condition in () if plan_node.contiguous else plan_node.at_least:
            nodes = (
                node
                for node in candidates.iter_anchors(plan_node, root, 4096)
                if candidates.filter_parts(condition, node, 1)
                and bounds.count_anchor_matches(plan_node, root, node, 1)
            )
            quotas.setdefault(plan_node, {}).update(dict.fromkeys(islice(nodes, count), 1))
    return quotas


def meets_node_conditions(candidates: Candidates) -> bool:
    """Return whether the matches in `candidates.state` meet the conditions of their plan nodes."""
    for plan_node in candidates.plan.conditional_nodes:
        matches = candidates.state.matches
        nodes = [m.anchor for m in matches if m.plan_node is plan_node and m.anchor]
        candidates.spend(len(nodes))
        for count, condition in plan_node.at_least:
            if sum(candidates.filter_parts(condition, node, 1) for node in nodes) < count:
                return False
        if plan_node.contiguous and nodes:
            ranks = [rank for n in set(nodes) if (rank := get_rank(candidates, n)) is not None]
            if len(ranks) < len(set(nodes)) or len(ranks) <= max(ranks) - min(ranks):
                return False
    return True
