"""The same plan on the idle cluster, with statuses, and with other jobs: one search for each."""

from collections.abc import Sequence
from dataclasses import replace

from graphmatch.model.anchors import Anchor
from graphmatch.model.plans import PlanNode
from graphmatch.model.refusals import Reason
from graphmatch.model.units import round_amount
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.capacity_bounds import UNBOUNDED_COUNT
from graphmatch.search.pool_allocator import iter_pools
from graphmatch.search.solver import Solver
from graphmatch.search.state import Match
from graphmatch.search.views import AvailabilityView


class Stage:
    """A search that is never run, with a cache of the capacities that it has counted."""

    def __init__(self, solver: Solver, view: AvailabilityView, root: Match | None = None) -> None:
        """Stages with the same `root` can be given the same parent matches."""
        self.view = view
        self.search: BacktrackingSearch = solver.create_search(view, {})
        self.candidates, self.bounds = self.search.candidates, self.search.bounds
        self._capacities: dict[object, dict[Anchor, int]] = {}
        self.root = root or self.search.root
        self.fixed_nodes = [node for node in self.root.plan_node.children if self._fix_target(node)]

    def _fix_target(self, plan_node: PlanNode) -> bool:
        """Match `plan_node` if it is a named link target, so that bounds see the links to it."""
        is_plain = not (plan_node.is_pool or plan_node.children or plan_node.count.min > 1)
        if not (is_plain and plan_node.pinned_path and plan_node.analysis.is_constraint_target):
            return False
        for anchor in self.candidates.iter_anchors(plan_node, self.root):
            if mask := self.candidates.get_parts(plan_node, self.root, anchor):
                self.search.state.add(Match(plan_node, self.root, anchor, mask), False)
                return True
        return False

    def count_matches(self, plan_node: PlanNode, parent_match: Match) -> dict[Anchor, int]:
        """Return how many matches of `plan_node`, which is no pool, fit in each candidate."""
        key = (plan_node, parent_match.parent_resource, parent_match.scope)
        if key in self._capacities:
            return self._capacities[key]
        if members := self._find_members(plan_node, parent_match):
            counts = self.count_matches(plan_node, self.root)
            self._capacities[key] = {member: counts.get(member, 0) for member in members}
        else:
            anchors = self.candidates.iter_anchors(plan_node, parent_match, UNBOUNDED_COUNT)
            limit = UNBOUNDED_COUNT if plan_node.is_slot else 1
            self._capacities[key] = self.bounds.count_matches_by_anchor(
                plan_node, parent_match, anchors, limit
            )
        return self._capacities[key]

    def count_available(self, plan_node: PlanNode, parent_match: Match) -> float:
        """Return how many matches, or how much of a pool, `plan_node` can have."""
        if not plan_node.is_pool:
            return min(UNBOUNDED_COUNT, sum(self.count_matches(plan_node, parent_match).values()))
        pools = self.candidates.get_pools(plan_node, parent_match)
        groups = (
            [pools]
            if plan_node.split
            else [((anchor, 1 << part),) for anchor, part in iter_pools(pools)]
        )
        get_amount = self.candidates.pool_allocator.get_available_amount
        return round_amount(max((get_amount(plan_node, group) for group in groups), default=0))

    def fits(self, plan_node: PlanNode, parent_match: Match, multiplier: float = 1) -> bool:
        """Return whether the bounds allow `plan_node` below `multiplier` times `parent_match`."""
        if plan_node in self.fixed_nodes:
            return True
        count, times = self.bounds.get_requested_count(plan_node), int(multiplier)
        is_counted = plan_node.is_node_scoped or (
            not plan_node.is_slot
            and not (plan_node.is_pool or plan_node.threads_per_core)
            and (plan_node.is_exclusive or plan_node.distinct)
        )
        if is_counted:  # the same bound, from capacities that are needed again
            return self.count_available(plan_node, parent_match) >= count * times
        if is_unscoped_slot(plan_node) and not plan_node.analysis.scoped_constraints:
            slot_copy, checks = Match(plan_node, parent_match), plan_node.analysis.capacity_checks
            return all(self.fits(check, slot_copy, count * times) for check in checks)
        return self.bounds.count_fits(plan_node, parent_match, count, times) >= times

    def _find_members(self, plan_node: PlanNode, parent_match: Match) -> set[Anchor] | None:
        """Return the anchors of a small group, if `plan_node` may use all of each node in it.

        Their capacities are those in the whole cluster, which are computed once for each state.
        """
        group, relation = parent_match.parent_resource, plan_node.relation
        is_in_nodes = plan_node.is_node_scoped or plan_node.analysis.is_only_in_nodes
        if not (group and is_in_nodes and relation.downward) or relation.hops or parent_match.scope:
            return None
        if group[0].blueprint.is_node or group[1]:
            return None
        return self.candidates.reachability.find_neighbor_anchors(group, relation)


def build_stages(solver: Solver, view: AvailabilityView, reason: Reason) -> Sequence[Stage]:
    """Return the stages up to the one in which a refusal for `reason` occurs."""
    stages = [Stage(solver, replace(view, idle=True, status=False))]
    root = stages[0].root
    if reason != "impossible":
        is_any_down = any(anchor.down for anchor in solver.working_set.anchors.values())
        stages.append(Stage(solver, replace(view, idle=True), root) if is_any_down else stages[0])
    if reason not in ("impossible", "down"):
        stages.append(Stage(solver, view, root))
    return stages


def is_unscoped_slot(plan_node: PlanNode) -> bool:
    return plan_node.is_slot and not (plan_node.is_node_scoped or plan_node.colocated_types)
