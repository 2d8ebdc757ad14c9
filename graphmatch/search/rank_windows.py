"""Lists the runs of nodes with consecutive ranks that a contiguous plan node may take."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, groupby

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.counting.contexts import list_allowed_counts, list_contexts
from graphmatch.search.node_conditions import get_rank
from graphmatch.search.state import Match


def iter_rank_windows(search: BacktrackingSearch, plan_node: PlanNode) -> Iterator[list[Anchor]]:
    """Yield each run that capacity does not rule out, by the weight of its heaviest node."""
    matches = _find_node_matches(search, plan_node)
    for weight in sorted({node.weight for node in matches}):
        lighter = {node: match for node, match in matches.items() if node.weight <= weight}
        for window in _iter_windows(search, plan_node, lighter):
            if any(node.weight == weight for node in window):
                yield window


def _iter_windows(
    search: BacktrackingSearch, plan_node: PlanNode, matches: dict[Anchor, Match]
) -> Iterator[list[Anchor]]:
    """Yield the runs among the nodes of `matches`: the lowest first, and then the shortest."""
    candidates = search.candidates
    fewest, most = _bound_match_count(search, plan_node)
    needed = {total: search.root.shares[total][0] for total in plan_node.analysis.share_bounds}
    if not (plan_node.is_exclusive or plan_node.distinct):  # one node may have all the matches
        fewest, needed = 1, {}
    nodes_by_rank = {rank: n for n in matches if (rank := get_rank(candidates, n)) is not None}
    for _, pairs in groupby(enumerate(sorted(nodes_by_rank)), lambda pair: pair[1] - pair[0]):
        run = [nodes_by_rank[rank] for _, rank in pairs]
        running_sums = {
            total: [
                0,
                *accumulate(search.divider.count_capacity(total, matches[n], amount) for n in run),
            ]
            for total, amount in needed.items()
        }
        for start in range(len(run)):
            ends = [bisect_left(sums, sums[start] + needed[t]) for t, sums in running_sums.items()]
            for end in range(max([start + fewest, *ends]), min(start + most, len(run)) + 1):
                yield run[start:end]


def _find_node_matches(search: BacktrackingSearch, plan_node: PlanNode) -> dict[Anchor, Match]:
    """Return a match of `plan_node` for each node that it fits, below any match of its parent."""
    parent_matches = [
        context.match
        for context in list_contexts(search)
        if plan_node in context.match.plan_node.children
    ]
    return {
        node: match
        for parent_match in parent_matches or [search.root]
        for node in search.candidates.iter_anchors(plan_node, parent_match, 4096)
        for match, _ in search.bounds.iter_matches(plan_node, parent_match, node, 1)
    }


def _bound_match_count(search: BacktrackingSearch, plan_node: PlanNode) -> tuple[int, int]:
    """Return the fewest and the most matches that `plan_node` can have in the whole job."""
    parent = next((p for p in search.candidates.plan.nodes if plan_node in p.children), None)
    if parent is None:
        return 1, 1
    counts, shares = list_allowed_counts(plan_node, search.bounds), search.root.shares
    fewest, most = _bound_match_count(search, parent)
    fewest, most = fewest * counts[0], most * counts[-1]
    if plan_node.total:
        fewest, most = max(fewest, shares[plan_node][0]), min(most, shares[plan_node][-1])
    for counted, (smallest_share, _) in plan_node.analysis.share_bounds.items():
        most = min(most, shares[counted][-1] // smallest_share)
    return fewest, most
