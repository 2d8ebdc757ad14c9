"""Increases a total of a job that already has matches, without moving them."""

from collections.abc import Sequence

from graphmatch.model.plans import PlanNode
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.capacity_bounds import UNBOUNDED_COUNT
from graphmatch.search.division import clip_values, intersect_values, list_allowed_values
from graphmatch.search.growth import ExtendFunction
from graphmatch.search.state import Match


def count_matches(
    plan_node: PlanNode, search: BacktrackingSearch, parent_match: Match | None = None
) -> int:
    """Return the number of matches of `plan_node` below `parent_match`, or in the whole job."""
    return sum(
        match.size
        for match in search.state.matches
        if match.plan_node is plan_node and parent_match in (None, match.parent_match)
    )


def list_count_increments(
    plan_node: PlanNode, parent_match: Match, search: BacktrackingSearch
) -> Sequence[int]:
    """Return the positive numbers of matches that `plan_node` may add below `parent_match`."""
    current = count_matches(plan_node, search, parent_match)
    values = clip_values(list_allowed_values(plan_node.count), current + 1, UNBOUNDED_COUNT)
    if isinstance(values, range):
        return range(values.start - current, values.stop - current, values.step)
    return [value - current for value in values]


def add_to_total(
    counted: PlanNode, amount: int, search: BacktrackingSearch, extend: ExtendFunction
) -> int:
    """Add up to `amount` matches of `counted`, and return how many were added.

    They go below the existing matches of its parent, and then below new matches of the ancestors
    whose ranges allow more. Other totals grow only by what each new match must have.
    """
    remaining = amount
    ancestors = [
        plan_node
        for plan_node in reversed(search.candidates.plan.nodes[1:])
        if counted in plan_node.analysis.share_bounds and not plan_node.total
    ]
    for plan_node in (counted, *ancestors):
        all_matches = (search.root, *search.state.matches)
        for parent_match in [m for m in all_matches if plan_node in m.plan_node.children]:
            size = remaining
            if parent_match is not search.root:
                size = search.divider.count_capacity(counted, parent_match, size) if size else 0
            while size and (counts := list_count_increments(plan_node, parent_match, search)):
                shares: dict[PlanNode, Sequence[int]] = dict.fromkeys(
                    plan_node.analysis.share_bounds, range(1, UNBOUNDED_COUNT)
                )
                shares[counted] = (size,)
                if plan_node is counted:
                    counts = intersect_values(counts, (size,))
                goal = search.make_divided_goal(plan_node, parent_match, shares, counts)
                if extend(search, [goal]):
                    remaining -= size
                    size = min(size, remaining)
                else:
                    size //= 2
    return amount - remaining


def maximize_total(counted: PlanNode, search: BacktrackingSearch, extend: ExtendFunction) -> None:
    """Increase the total of `counted` to the largest allowed value that `add_to_total` reaches."""
    assert counted.total
    values, current = list_allowed_values(counted.total.count), count_matches(counted, search)
    limit = current + search.candidates.plan.catalog.size * max(1, counted.threads_per_core)
    while larger_values := clip_values(values, current + 1, limit):
        checkpoint = search.state.get_checkpoint()
        limit = current + add_to_total(counted, larger_values[-1] - current, search, extend)
        if limit in values:
            return
        search.state.undo(checkpoint)
