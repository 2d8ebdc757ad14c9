"""Adds a match to the search state, and enforces its link, power and pool constraints."""

from graphmatch.model.anchors import ResourceRef, list_containers
from graphmatch.model.plans import WATTS, LinkConstraint
from graphmatch.search.candidates import Candidates
from graphmatch.search.pool_allocator import TOLERANCE, Pools
from graphmatch.search.state import Match

# Annotation key: the number of nodes whose power is already counted and that can still be matched.
POWERED_NODE_COUNT = "paid"


class MatchRecorder:
    """Each method returns whether it succeeded. On False, the caller must undo the state."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        self._plan, self._state = candidates.plan, candidates.state
        self._pool_allocator = candidates.pool_allocator
        self.is_revision = False  # some matches were restored from records without checks

    def add_match(self, match: Match) -> bool:
        plan_node, anchor = match.plan_node, match.anchor
        self._state.add(match, self._plan.owns_anchor_container)
        if anchor is None:
            return True
        if self._plan.power is not None and not self._add_power_draw(match):
            return False
        if match.kept:
            return True
        if plan_node.value_constraints and not self._candidates.comparisons.enforce(match):
            return False
        if (
            plan_node.is_exclusive
            and self._pool_allocator.committed
            and not self._evict_debits(match)
        ):
            return False
        return not plan_node.link_constraints or all(
            self._enforce_link(match, constraint)
            for constraint in plan_node.link_constraints
            if constraint.is_target_matched_first and constraint.target.is_pool
        )

    def add_debit(self, match: Match, pools: Pools, amount: float, preferred_mask: int = 0) -> bool:
        self._state.add(match, False)
        return self._pool_allocator.set_debit(match, pools, amount, preferred_mask)

    def enforce_deferred_links(self, all_links: bool = False) -> bool:
        """Enforce the link constraints whose target was unmatched when their source was added."""
        if not self._plan.root.analysis.has_link_constraints:
            return True
        return all(
            self._enforce_link(match, constraint)
            for match in self._state.matches
            for constraint in match.plan_node.link_constraints
            if all_links or self.is_revision or not constraint.is_target_matched_first
        )

    def _enforce_link(self, match: Match, constraint: LinkConstraint) -> bool:
        """Return whether `match` satisfies `constraint`, restricting debits to linked pools."""
        is_related, relation = self._candidates.reachability.is_related, constraint.relation
        if constraint.target.is_pool:
            sources = match.list_resources()
            return all(
                self._pool_allocator.restrict_debit(
                    debit,
                    lambda pool: all(is_related(source, relation, pool) for source in sources),
                )
                for debit in self._state.get_target_matches(constraint.target, match)
            )
        targets = self._candidates.list_link_targets(constraint, match)

        def is_linked(resource: ResourceRef) -> bool:
            return any(is_related(resource, relation, target) for target in targets)

        if match.plan_node.is_pool:
            return self._pool_allocator.restrict_debit(match, is_linked)
        return all(map(is_linked, match.list_resources()))

    def _evict_debits(self, match: Match) -> bool:
        """Move the job's other debits out of the resources that `match` holds exclusively."""
        anchor, pool_allocator = match.anchor, self._pool_allocator
        assert anchor
        subtree = anchor.blueprint.include_descendants(match.mask)
        committed = pool_allocator.committed.get(anchor, ())
        if not (
            anchor.blueprint.contains_anchors
            or any(dict(pools)[anchor] & subtree for pools, _ in committed)
        ):
            return True
        owned = set(match.list_resources())
        self._candidates.spend(len(pool_allocator.debits))
        return all(
            pool_allocator.restrict_debit(
                debit, lambda pool: owned.isdisjoint(list_containers(pool))
            )
            for debit in list(pool_allocator.debits)
        )

    def _add_power_draw(self, match: Match) -> bool:
        """Add the watts of the new nodes in `match`; return whether the power limit holds."""
        anchor, annotations = match.anchor, self._state.annotations
        assert anchor and self._plan.power is not None
        working_set = self._candidates.working_set
        total = annotations.get(WATTS, 0)
        for node in [
            anchor,
            *(working_set.list_descendants(anchor) if match.plan_node.is_job_exclusive else ()),
        ]:
            if node.blueprint.is_node and (WATTS, node) not in annotations:
                total += working_set.get_properties((node, 0)).get(WATTS, 0)
                self._state.set_value(annotations, (WATTS, node), True)
                if not (match.plan_node.distinct and match.parent_resource == (node, 0)):
                    self._state.set_value(
                        annotations, POWERED_NODE_COUNT, annotations.get(POWERED_NODE_COUNT, 0) + 1
                    )
        self._state.set_value(annotations, WATTS, total)
        return bool(total <= self._plan.power + TOLERANCE)
