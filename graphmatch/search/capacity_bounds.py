"""Upper bounds on how many times a plan node fits, with which the search prunes its branches."""

import math
import weakref
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import tee

from graphmatch.model.anchors import Anchor
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.caches import BoundedCache
from graphmatch.model.plans import NOW, PlanNode
from graphmatch.search.candidates import Candidates
from graphmatch.search.fit_keys import FitKeys
from graphmatch.search.pool_allocator import ROUNDING_FACTOR, PoolLimit, get_sole_pool, iter_pools
from graphmatch.search.state import Match
from graphmatch.search.threads import count_thread_fits
from graphmatch.search.views import IDLE
lazy from graphmatch.search.comparison_bounds import ComparisonBounds

UNBOUNDED_COUNT = 10**9
_MAX_KEPT_COUNTS = 16_384  # per plan node
_kept_counts = BoundedCache[tuple[PlanNode, int], dict[Hashable, int]](16)

# The number of matches that one candidate provides, and the amount that each must draw from each
# pool limit.
type _CandidateSupply = tuple[int, Mapping[PoolLimit, float]]


class CapacityBounds:
    def __init__(self, candidates: Candidates, counts: Mapping[PlanNode, float]) -> None:
        self._candidates, self.plan = candidates, candidates.plan
        self._counts = counts  # the values chosen for ranges; other nodes use their minimum
        self._get_fit_key = FitKeys(candidates).get_key
        self._fit_counts: dict[Hashable, int] = {}

    @cached_property
    def comparisons(self) -> ComparisonBounds:
        # A reference cycle would keep the search's matches alive until the next collection.
        return ComparisonBounds(self._candidates, weakref.proxy(self))

    @property
    def depends_on_tenant(self) -> bool:
        """Whether nodes with equal holds may differ in availability, by owner or by reservation."""
        tenant = self._candidates.phase_views.views[None].tenant
        is_restricted = tenant is not None and tenant.is_restricted
        return is_restricted or self._candidates.working_set.has_owner_exclusive_holds

    def get_count(self, plan_node: PlanNode) -> float:
        """Return the value chosen for the count of `plan_node`, or else its minimum."""
        return self._counts.get(plan_node, plan_node.count.min)

    def get_requested_count(self, plan_node: PlanNode) -> float:
        """Return the count of `plan_node` in the search's unit, including spares."""
        return (
            self._counts.get(plan_node, plan_node.count.min) * plan_node.unit_scale
            + plan_node.spares
        )

    def count_child_fits(self, match: Match, limit: int = 1) -> int:
        """Return how many times the children of `match` fit, at most `limit`."""
        plan_node, anchor = match.plan_node, match.anchor
        if not plan_node.analysis.capacity_checks:
            return limit
        if not (
            anchor and plan_node.analysis.is_self_contained and self._is_cacheable(match, anchor)
        ):
            return self.compute_child_fits(match, limit)
        key = (anchor.blueprint, match.mask)
        if key not in plan_node.cache.idle_fit_counts:
            plan_node.cache.idle_fit_counts[key] = self.compute_child_fits(match, UNBOUNDED_COUNT)
        return min(plan_node.cache.idle_fit_counts[key], limit)

    def count_anchor_matches(
        self, plan_node: PlanNode, parent_match: Match, anchor: Anchor, limit: int
    ) -> int:
        """Return how many matches of `plan_node` fit in `anchor`, at most `limit` per part."""
        if plan_node.analysis.is_bulk_matchable:
            return self._candidates.get_parts(plan_node, parent_match, anchor).bit_count()
        return sum(
            fit_count for _, fit_count in self.iter_matches(plan_node, parent_match, anchor, limit)
        )

    def count_matches_by_anchor(
        self, plan_node: PlanNode, parent_match: Match, anchors: Iterable[Anchor], limit: int
    ) -> dict[Anchor, int]:
        """Return `count_anchor_matches` of each of `anchors`, computed once for each node state."""
        count_matches = partial(self.count_anchor_matches, plan_node, parent_match, limit=limit)
        if not self._depends_only_on_node_state(plan_node, parent_match):
            return {anchor: count_matches(anchor) for anchor in anchors}
        view = self._candidates.phase_views.views[None]
        is_idle, is_starting = view.idle, view.horizon == NOW
        if self.depends_on_tenant:
            is_idle = is_starting = False
        closed_containers: dict[Anchor | None, int] = {None: 0}
        counts_by_state: dict[Hashable, int] = {}
        kept_counts = _get_kept_counts(plan_node, limit) if is_starting else counts_by_state
        part_usage, committed = (
            self._candidates.state.part_usage,
            self._candidates.pool_allocator.committed,
        )
        counts = {}
        for anchor in anchors:
            container = anchor.container
            if container not in closed_containers:
                assert container
                closed_containers[container] = view.get_availability(container).closed
            state: Hashable
            is_used = anchor in part_usage or anchor in committed
            if is_used or closed_containers[container] or not anchor.blueprint.is_node:
                state = anchor
            elif is_idle:
                state = anchor.blueprint, anchor.down
            elif is_starting:
                state = anchor.state or anchor.compute_state()
            else:
                state = anchor.blueprint, view.get_availability(anchor)
            cache = kept_counts if type(state) is tuple else counts_by_state
            count = cache.get(state)
            if count is None:
                count = cache[state] = count_matches(anchor)
            counts[anchor] = count
        return counts

    def count_fits(
        self,
        plan_node: PlanNode,
        parent_match: Match,
        requested_count: float,
        limit: int = 1,
        anchors: Iterable[Anchor] | None = None,
    ) -> int:
        """Return how many times `requested_count` matches fit below `parent_match`.

        Counting stops at `limit`. If `anchors` is given, only those are counted.
        """
        if plan_node.threads_per_core:
            return count_thread_fits(
                self._candidates, plan_node, parent_match, int(requested_count), limit
            )
        if plan_node.is_per_thread:  # its sibling's bound includes it
            return limit
        if plan_node.is_pool:
            return int(min(limit, self._count_pool_fits(plan_node, parent_match, requested_count)))
        if plan_node.is_slot and not (plan_node.is_node_scoped or plan_node.colocated_types):
            return int(
                self.count_child_fits(Match(plan_node, parent_match), int(requested_count) * limit)
                // requested_count
            )
        candidates = self._candidates
        is_single_use = plan_node.is_exclusive or plan_node.distinct
        per_match_limit = (
            int(requested_count) * limit if plan_node.is_slot else 1 if is_single_use else limit
        )
        total = distinct_count = 0
        if not anchors and parent_match.scope and parent_match.scope[0].blueprint.contains_anchors:
            anchors = self._skip_exhausted_anchors(plan_node, parent_match)
        for anchor in anchors or candidates.iter_anchors(plan_node, parent_match, requested_count):
            candidates.spend(1)
            if plan_node.analysis.is_bulk_matchable:
                part_count = candidates.get_parts(plan_node, parent_match, anchor).bit_count()
                total, distinct_count = (
                    total + part_count * per_match_limit,
                    distinct_count + part_count,
                )
            else:
                for _, fit_count in self.iter_matches(
                    plan_node, parent_match, anchor, per_match_limit
                ):
                    total, distinct_count = total + fit_count, distinct_count + 1
            if total >= requested_count * limit:
                return limit
        return (
            int(total // requested_count)
            if plan_node.is_slot or distinct_count >= requested_count
            else 0
        )

    def is_within_pool_limits(
        self, plan_node: PlanNode, parent_match: Match, requested_count: float
    ) -> bool:
        """Return whether `requested_count` matches fit the pools they share, such as rack power."""
        if plan_node.is_pool or plan_node.analysis.is_self_contained:
            return True
        if plan_node.is_slot and not (plan_node.is_node_scoped or plan_node.colocated_types):
            slot_copy = Match(plan_node, parent_match)
            children = plan_node.children
            return all(
                self.is_within_pool_limits(
                    child, slot_copy, requested_count * self.get_requested_count(child)
                )
                for child in children
            )
        per_match_limit = (
            1 if plan_node.is_exclusive or plan_node.distinct else int(requested_count)
        )
        supplies: list[_CandidateSupply] = []
        until_next_check = requested_count
        for anchor in self._candidates.iter_anchors(plan_node, parent_match, requested_count):
            for match, fit_count in self.iter_matches(
                plan_node, parent_match, anchor, per_match_limit
            ):
                supplies.append((fit_count, self._sum_required_draws(match)))
                until_next_check -= fit_count
            if until_next_check <= 0:
                if self._compute_maximum_matches(supplies) >= requested_count:
                    return True
                until_next_check = sum(fit_count for fit_count, _ in supplies)
        return self._compute_maximum_matches(supplies) >= requested_count

    def _skip_exhausted_anchors(self, plan_node: PlanNode, parent_match: Match) -> Iterable[Anchor]:
        """Return the candidates of `plan_node` from the first in which it fits.

        The position is kept, so that the many copies of a slot in one large scope skip each once.
        """
        candidates, state = self._candidates, self._candidates.state
        if plan_node.analysis.has_link_constraints or candidates.plan.value_constraints:
            return candidates.iter_anchors(plan_node, parent_match)
        key = (plan_node, parent_match.scope, parent_match.parent_resource, parent_match.owners)
        cursor = state.annotations.get(key) or candidates.iter_anchors(plan_node, parent_match)
        (cursor,) = tee(cursor, 1)
        for anchor in tee(cursor, 1)[0]:
            if self.count_anchor_matches(plan_node, parent_match, anchor, 1):
                break
            next(cursor)
        state.set_value(state.annotations, key, cursor)
        return tee(cursor, 1)[0]

    def _depends_only_on_node_state(self, plan_node: PlanNode, parent_match: Match) -> bool:
        """Return whether `plan_node` fits unused nodes in the same state equally."""
        candidates, analysis = self._candidates, plan_node.analysis
        plan = candidates.plan
        # Without a parent, the relation of a node-scoped slot's members restricts nothing.
        is_local = analysis.is_self_contained or (
            plan_node.is_node_scoped
            and not analysis.has_link_constraints
            and all(
                child.analysis.is_self_contained
                and not (child.is_far_end or child.pinned_path or child.analysis.is_uses_target)
                for child in plan_node.children
            )
        )
        return (
            is_local
            and analysis.is_idle_fit_cacheable
            and not (plan_node.where or plan_node.pinned_path or plan_node.link_constraints)
            and not plan_node.value_constraints
            and not (plan.constraint or plan.phases or plan.owns_anchor_container)
            and not (parent_match.scope or parent_match.parent_resource)
            and not candidates.phase_views.views[None].parent
        )

    def compute_child_fits(self, match: Match, limit: int, first_index: int = 0) -> int:
        """Like `count_child_fits` without its cache, for the children from `first_index` on."""
        for child in match.plan_node.analysis.capacity_checks[first_index:]:
            key = None if self._counts else self._get_fit_key(child, match)
            if key is None:
                limit = self.count_fits(child, match, self.get_requested_count(child), limit)
            elif (count := self._fit_counts.get((key, limit))) is not None:
                self._candidates.spend(1)
                limit = count
            else:
                count = self.count_fits(child, match, self.get_requested_count(child), limit)
                limit = self._fit_counts[key, limit] = count
            if not limit:
                break
        if limit and match.plan_node.analysis.scoped_constraints:
            return self.comparisons.count_fits(match, limit)
        return limit

    def _is_cacheable(self, match: Match, anchor: Anchor) -> bool:
        """Return whether the fit count of `match` depends only on the blueprint of `anchor`."""
        candidates = self._candidates
        return (
            match.plan_node.analysis.is_idle_fit_cacheable
            and not anchor.blueprint.contains_anchors
            and anchor not in candidates.state.part_usage
            and anchor not in candidates.pool_allocator.committed
            and candidates.phase_views.views[match.plan_node.phase].get_availability(anchor) is IDLE
            and not (
                match.plan_node.is_slot
                and match.parent_resource
                and match.parent_resource[0] is anchor
            )
        )

    def iter_matches(
        self, plan_node: PlanNode, parent_match: Match, anchor: Anchor, limit: int
    ) -> Iterator[tuple[Match, int]]:
        """Yield each possible match in `anchor` whose children fit, with its fit count."""
        for part in iter_bits(self._candidates.get_parts(plan_node, parent_match, anchor)):
            match = self._candidates.create_match(plan_node, parent_match, anchor, 1 << part)
            if fit_count := self.count_child_fits(match, limit):
                yield match, fit_count

    def _count_pool_fits(self, plan_node: PlanNode, parent_match: Match, amount: float) -> float:
        """Return how many debits of `amount` the pools of `plan_node` can supply."""
        get_available_amount, pools = (
            self._candidates.pool_allocator.get_available_amount,
            self._candidates.get_pools(plan_node, parent_match),
        )
        self._candidates.spend(len(pools))
        if plan_node.takes_all and pools:
            amount = self._candidates.pool_allocator.get_total_size(pools)
        groups = (
            [pools]
            if plan_node.split or get_sole_pool(pools)
            else [((anchor, 1 << part),) for anchor, part in iter_pools(pools)]
        )
        total = 0
        for group in groups:
            fit_count = get_available_amount(plan_node, group) * ROUNDING_FACTOR / amount
            total += math.floor(min(UNBOUNDED_COUNT, fit_count)) if fit_count > 0 else 0
        return total

    def _sum_required_draws(self, match: Match) -> Counter[PoolLimit]:
        """Return the amount that `match` must draw from each limit, directly or through slots."""
        candidates = self._candidates
        draws: Counter[PoolLimit] = Counter()
        for child in match.plan_node.children:
            requested_count = self.get_requested_count(child)
            if child.is_per_thread:
                continue
            if child.is_pool and (pools := candidates.get_pools(child, match)):
                draws.update(
                    dict.fromkeys(
                        candidates.pool_allocator.get_common_limits(child, pools), requested_count
                    )
                )
            elif child.is_slot and not (child.is_node_scoped or child.colocated_types):
                slot_draws = self._sum_required_draws(Match(child, match))
                draws.update(
                    {limit: amount * requested_count for limit, amount in slot_draws.items()}
                )
        return draws

    def _compute_maximum_matches(self, supplies: list[_CandidateSupply]) -> int:
        """Return an upper bound on the number of matches that `supplies` provide together.

        Candidates are grouped by their most widely shared limit, recursively.
        """
        self._candidates.spend(len(supplies))
        user_counts = Counter(limit for _, draws in supplies for limit in draws)
        groups: dict[PoolLimit, list[_CandidateSupply]] = {}
        total = 0
        for fit_count, draws in supplies:
            if draws:
                groups.setdefault(max(draws, key=user_counts.__getitem__), []).append(
                    (fit_count, draws)
                )
            else:
                total += fit_count
        for limit, group in groups.items():
            minimum_draw = min(draws[limit] for _, draws in group)
            allowed = int(
                self._candidates.pool_allocator.get_uncommitted_amount(limit)
                * ROUNDING_FACTOR
                / minimum_draw
            )
            other_draws = [
                (match_count, {key: draws[key] for key in draws if key != limit})
                for match_count, draws in group
            ]
            total += min(allowed, self._compute_maximum_matches(list(other_draws)))
        return total


def _get_kept_counts(plan_node: PlanNode, limit: int) -> dict[Hashable, int]:
    """Return the match counts by `Anchor.state` that earlier searches for a start now found."""
    counts = _kept_counts.get((plan_node, limit))
    if counts is None or len(counts) > _MAX_KEPT_COUNTS:
        counts = _kept_counts.put((plan_node, limit), {})
    return counts
