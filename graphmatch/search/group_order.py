"""The order in which the groups that a request names, such as switches and racks, are tried."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from graphmatch.model.anchors import Anchor, get_path
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.plans import NOW, CandidateFilter, PlanNode
from graphmatch.model.resources import list_ancestor_paths
from graphmatch.search.candidates import Candidates
from graphmatch.search.capacity_bounds import UNBOUNDED_COUNT, CapacityBounds
from graphmatch.search.policies import compute_heights
from graphmatch.search.state import Match
from graphmatch.search.topology import Levels


class GroupSizes:
    """The height of each group, and its capacity for the node-level plan node `member`."""

    def __init__(self, candidates: Candidates, bounds: CapacityBounds, member: PlanNode) -> None:
        root = Match(candidates.plan.root, None)
        anchors = candidates.iter_anchors(member, root, math.inf)
        limit = UNBOUNDED_COUNT if member.is_slot else 1
        get_levels = candidates.working_set.topology.get_levels
        class_capacities: Counter[tuple[Levels, Anchor | None]] = Counter()
        for anchor, capacity in bounds.count_matches_by_anchor(
            member, root, anchors, limit
        ).items():
            if capacity:
                class_capacities[get_levels((anchor, 0)), anchor.container] += capacity
        self._heights = compute_heights(levels for levels, _ in class_capacities)
        self._capacities: Counter[str] = Counter()
        for (levels, container), capacity in class_capacities.items():
            containers = [container.path, *list_ancestor_paths(container.path)] if container else []
            self._capacities.update(dict.fromkeys(set(containers).union(*levels), capacity))

    def get_sort_key(self, anchor: Anchor, part: int) -> tuple[float, int]:
        """Return the key by which the lowest group goes first, and of those the smallest."""
        path = get_path((anchor, part))
        if path not in self._capacities:
            return math.inf, 0
        return self._heights.get(path, 0), self._capacities[path]

    def sort_anchors(self, group_type: str, anchors: Iterable[Anchor]) -> list[Anchor]:
        """Return `anchors`, sorted by the best of their resources of `group_type`."""

        def get_best_key(anchor: Anchor) -> tuple[float, int]:
            parts = iter_bits(anchor.blueprint.parts_by_type.get(group_type, 0))
            return min((self.get_sort_key(anchor, part) for part in parts), default=(math.inf, 0))

        return sorted(anchors, key=get_best_key)


def find_node_level_member(plan_node: PlanNode, candidates: Candidates) -> PlanNode | None:
    """Return the topmost plan node in compute nodes below the group `plan_node`, or else None."""
    get_type_info = candidates.plan.catalog.get_type_info
    if plan_node.is_slot or get_type_info(plan_node.type).in_nodes:
        return None
    pending = list(plan_node.children)
    for child in pending:
        if child.is_far_end or child.is_pool:
            continue
        if child.is_node_scoped or get_type_info(child.type).in_nodes:
            return child
        pending += child.children
    return None


def iter_groups_by_tier(
    plan_node: PlanNode,
    demand: tuple[int, CandidateFilter],
    anchors: Iterable[Anchor],
    candidates: Candidates,
) -> Iterator[Anchor]:
    """Yield `anchors` by the worst node tier that each needs in order to supply `plan_node`.

    `demand` is the count and the filter of its nodes. The best groups are yielded lazily.
    """
    node_tiers, (node_count, node_filter) = candidates.plan.catalog.node_tiers, demand
    tier_indexes = {
        index
        for index, tier in enumerate(node_tiers.tiers)
        if tier.may_supply(node_filter.minimum_free)
    }
    if len(tier_indexes) < 2:
        yield from anchors
        return
    is_now = candidates.phase_views.views[plan_node.phase].horizon == NOW
    minimum_order = node_filter.minimum_order if is_now else 0
    best_index = min(tier_indexes)
    deferred: dict[Anchor, float] = {}
    for anchor in anchors:
        member_indexes = sorted(
            index
            for member in candidates.working_set.get_members(anchor)
            if member.blueprint.is_node
            and member.order >= minimum_order
            and (index := node_tiers.get_index(member)) in tier_indexes
        )
        worst_index = next(iter(member_indexes[node_count - 1 :]), math.inf)
        if worst_index == best_index:
            yield anchor
        else:
            deferred[anchor] = worst_index
    yield from sorted(deferred, key=deferred.__getitem__)
