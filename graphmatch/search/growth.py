"""Increases range counts within the selected resources, evenly across all parent matches."""

from collections.abc import Callable, Sequence

from graphmatch.model.plans import PlanNode, iter_plan_nodes
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.capacity_bounds import UNBOUNDED_COUNT
from graphmatch.search.goals import SearchGoal
from graphmatch.search.state import Match

GROWTH_STEPS = 20_000  # the step limit of each attempt to increase a range
# The maximum number of matches in a range of slots, in addition to 4 per resource of the cluster.
_MAX_GROWN_MATCHES = 100_000

type ExtendFunction = Callable[[BacktrackingSearch, list[SearchGoal]], bool]
type RangeSite = tuple[PlanNode, Match]


def list_range_values(plan_node: PlanNode, search: BacktrackingSearch) -> Sequence[float]:
    """Return the values that the range of `plan_node` may take, in ascending order.

    The cluster's size does not bound shared slots, so their values are capped by match count.
    """
    matches = search.state.matches
    copy_parents = (
        [match.parent_match for match in matches if match.plan_node is plan_node]
        if plan_node.is_slot
        else []
    )
    if not copy_parents:
        return plan_node.count.list_values_up_to(UNBOUNDED_COUNT**2)
    subtree = set(iter_plan_nodes([plan_node]))
    match_count = sum(match.plan_node in subtree for match in matches)
    maximum_matches = _MAX_GROWN_MATCHES + 4 * search.candidates.plan.catalog.size
    return plan_node.count.list_values_up_to(
        max(1, maximum_matches / match_count) * len(copy_parents) / len(set(copy_parents))
    )


def grow_evenly(
    plan_nodes: Sequence[PlanNode], search: BacktrackingSearch, extend: ExtendFunction
) -> None:
    """Increase the ranges of `plan_nodes` in `search` until none can grow.

    All sites grow together, by a stride that doubles and then halves; a site that cannot grow
    further drops out. `extend` adds the matches.
    """
    values = {plan_node: list_range_values(plan_node, search) for plan_node in plan_nodes}
    debits = search.candidates.pool_allocator.debits
    sizes: dict[RangeSite, float] = {}
    for match in search.state.matches:
        plan_node = match.plan_node
        if plan_node in values and match.parent_match:
            size = debits[match].amount / plan_node.unit_scale if plan_node.is_pool else match.size
            sizes[plan_node, match.parent_match] = (
                sizes.get((plan_node, match.parent_match), -plan_node.spares) + size
            )
    value_indexes = {
        site: len(site[0].count.list_values_up_to(size + 1e-6)) - 1 for site, size in sizes.items()
    }

    def try_increase(sites: list[RangeSite], stride: int) -> bool:
        goals = []
        for plan_node, parent_match in sites:
            allowed, value_index = values[plan_node], value_indexes[plan_node, parent_match]
            if value_index + stride >= len(allowed):
                return False
            goals.append(
                SearchGoal(
                    plan_node, parent_match, allowed[value_index + stride] - allowed[value_index]
                )
            )
        if not _add_matches(search, goals, extend):
            return False
        value_indexes.update({site: value_indexes[site] + stride for site in sites})
        return True

    growing = list(value_indexes)
    while growing:
        stride = 1
        while try_increase(growing, stride):
            stride *= 2
        while stride := stride // 2:
            try_increase(growing, stride)
        growing = [site for site in growing if try_increase([site], 1)]


def _add_matches(
    search: BacktrackingSearch, goals: list[SearchGoal], extend: ExtendFunction
) -> bool:
    """Satisfy `goals` in addition to the existing matches, or undo and return False."""
    pool_allocator, checkpoint = search.candidates.pool_allocator, search.state.get_checkpoint()
    pool_goals = [goal for goal in goals if goal.plan_node.is_pool]
    resource_goals = [goal for goal in goals if not goal.plan_node.is_pool]
    matches = (
        {(match.plan_node, match.parent_match): match for match in pool_allocator.debits}
        if pool_goals
        else {}
    )

    def increase_debit(goal: SearchGoal) -> bool:
        match = matches[goal.plan_node, goal.parent_match]
        pools, held_amount, _ = pool_allocator.debits[match]
        return pool_allocator.set_debit(
            match,
            pools,
            held_amount + goal.remaining * goal.plan_node.unit_scale,
            goal.parent_match.preferred_mask,
        )

    if all(map(increase_debit, pool_goals)) and (
        not resource_goals or extend(search, resource_goals)
    ):
        return True
    search.state.undo(checkpoint)
    return False
