"""Orders the nodes or switches among which a total is divided, when their number is open."""

from collections.abc import Hashable, Iterable

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.search.candidates import Candidates
from graphmatch.search.capacity_bounds import CapacityBounds
from graphmatch.search.division import Divider
from graphmatch.search.state import Match


def find_open_total(plan_node: PlanNode, parent_match: Match) -> PlanNode | None:
    """Return the outermost plan node whose total decides how many of `plan_node` are matched."""
    if plan_node.total or not plan_node.analysis.share_bounds:
        return None
    is_open, match = plan_node.count.is_range, parent_match
    while match.plan_node.is_slot and not match.anchor and match.parent_match:
        if match.plan_node.total:
            return None
        is_open, match = is_open or match.plan_node.count.is_range, match.parent_match
    return min(plan_node.analysis.share_bounds, key=lambda node: node.key) if is_open else None


def count_total_capacities(
    candidates: Candidates,
    bounds: CapacityBounds,
    demand: tuple[PlanNode, Match, PlanNode],
    anchors: Iterable[Anchor],
) -> dict[Anchor, int]:
    """Return how many matches of a total fit in each of `anchors`.

    `demand` is the plan node that matches `anchors`, its parent match, and the one with the total.
    """
    plan_node, parent_match, counted = demand
    divider, analysis = Divider(candidates, bounds), plan_node.analysis
    view = candidates.phase_views.views[plan_node.phase]
    is_cacheable = analysis.is_self_contained and analysis.is_idle_fit_cacheable
    limit = int(candidates.plan.catalog.size)
    cache: dict[Hashable, int] = {}
    capacities = {}
    for anchor in anchors:
        if not candidates.get_parts(plan_node, parent_match, anchor):
            continue
        is_plain_node = anchor.blueprint.is_node and anchor not in candidates.state.part_usage
        key = (
            (anchor.blueprint, view.get_availability(anchor))
            if is_cacheable and is_plain_node
            else anchor
        )
        if key not in cache:
            matches = bounds.iter_matches(plan_node, parent_match, anchor, 1)
            cache[key] = sum(divider.count_capacity(counted, match, limit) for match, _ in matches)
        capacities[anchor] = cache[key]
    return capacities
