"""Allocates debits from pools.

The split of a debit across pools is not a choice point of the search: when a debit does not fit, a
linear program redistributes the earlier ones exactly.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from graphmatch.model.anchors import Anchor, ResourceRef
from graphmatch.model.blueprints import iter_bits
from graphmatch.model.plans import Plan, PlanNode
from graphmatch.model.units import get_unit_ratio
from graphmatch.search.reachability import Reachability
from graphmatch.search.state import Match, SearchState
from graphmatch.search.views import AvailabilityView, PhaseViews
lazy from graphmatch.search.linear_program import LinearProgram

TOLERANCE = 1e-9
ROUNDING_FACTOR = 1 + 1e-12  # keeps a quotient of amounts from rounding below a whole number
type Pools = tuple[tuple[Anchor, int], ...]  # (anchor, mask of its pools) pairs
type Draws = tuple[tuple[ResourceRef, float], ...]
type PoolLimit = tuple[Anchor, int, AvailabilityView]  # one pool during one time segment of the job


class Debit(NamedTuple):
    """An `amount` in the search's unit, and the `draws` from single pools that add up to it."""

    pools: Pools  # the pools that may supply it
    amount: float
    listed_draws: Draws | None = None  # None if the first pool supplies all

    @property
    def draws(self) -> Draws:
        if self.listed_draws is None:
            return ((_get_first_pool(self.pools), self.amount),)
        return self.listed_draws


class PoolAllocator:
    """The debits of one search. All changes are undone with the `SearchState`."""

    def __init__(
        self,
        plan: Plan,
        phase_views: PhaseViews,
        reachability: Reachability,
        state: SearchState,
        spend: Callable[[int], None],
    ) -> None:
        self._plan, self._phase_views, self._reachability = plan, phase_views, reachability
        self._state, self._spend = state, spend
        self.debits: dict[Match, Debit] = {}
        self.committed: dict[Anchor, dict[tuple[Pools, object], float]] = {}
        self._drawn: dict[PoolLimit, float] = {}  # under the current distribution
        self._required: dict[PoolLimit, float] = {}  # under every possible distribution
        self._capacities: dict[PoolLimit, float] = {}
        self._limits: dict[tuple[PlanNode, ResourceRef], list[PoolLimit]] = {}

    def get_scale(self, anchor: Anchor, part: int) -> float:
        """Return the factor that converts the pool's own unit to the search's unit."""
        _, resource_type, _, unit, *_ = anchor.blueprint.parts[part]
        base_unit = self._plan.units[resource_type]
        return 1 if unit == base_unit else float(get_unit_ratio(unit, base_unit) or 1)

    def get_total_size(self, pools: Pools) -> float:
        """Return the sum of the sizes of `pools`, in the search's unit."""
        return sum(
            (anchor.blueprint.parts[part].size or 0) * self.get_scale(anchor, part)
            for anchor, part in iter_pools(pools)
        )

    def list_limits(self, plan_node: PlanNode, pool: ResourceRef) -> list[PoolLimit]:
        """Return the limits that a draw from `pool` counts against, the pool's own first."""
        segments = self._phase_views.segments[plan_node.phase]
        if not plan_node.analysis.debits_upstream:
            anchor, part = pool
            return [(anchor, part, view) for view in segments]
        if limits := self._limits.get((plan_node, pool)):
            return limits
        pools = [pool, *self._reachability.get_upstream_pools(pool)]
        limits = self._limits[plan_node, pool] = [
            (*each, view) for each in pools for view in segments
        ]
        return limits

    def get_common_limits(self, plan_node: PlanNode, pools: Pools) -> Collection[PoolLimit]:
        """Return the limits that a debit counts against, whichever of `pools` supplies it."""
        if pool := get_sole_pool(pools):
            return self.list_limits(plan_node, pool)
        if not plan_node.analysis.debits_upstream:
            return ()
        return set.intersection(
            *(set(self.list_limits(plan_node, pool)) for pool in iter_pools(pools))
        )

    def get_drawn_amounts(self) -> Mapping[PoolLimit, float]:
        """Return what the debits draw from each limit under the current distribution."""
        return self._drawn

    def get_uncommitted_amount(self, limit: PoolLimit) -> float:
        """Return the capacity of `limit` minus what the debits draw under every distribution."""
        return self._get_capacity(limit) - self._required.get(limit, 0)

    def get_unphased_capacity(self, anchor: Anchor, part: int) -> float:
        """Return the amount of a pool that other jobs leave free for the whole time of the job."""
        segments = self._phase_views.segments[None]
        return min([self._get_capacity((anchor, part, view)) for view in segments])

    def get_available_amount(self, plan_node: PlanNode, pools: Pools) -> float:
        """Return an upper bound on the additional amount that `pools` can supply."""
        if sole_pool := get_sole_pool(pools):
            limits = self.list_limits(plan_node, sole_pool)
            return max(0, min(map(self.get_uncommitted_amount, limits), default=math.inf))
        limited_total = own_capacity = 0.0
        segment_count = len(self._phase_views.segments[plan_node.phase])
        for pool in iter_pools(pools):
            limits = self.list_limits(plan_node, pool)
            limited_total += max(
                0, min(map(self.get_uncommitted_amount, limits), default=float("inf"))
            )
            own_capacity += max(
                map(self._get_capacity, limits[:segment_count]), default=float("inf")
            )
        offered = dict(pools)
        for anchor, _ in pools:
            for (other_pools, phase), amount in self.committed.get(anchor, {}).items():
                is_same_phase = phase == plan_node.phase and other_pools[0][0] is anchor
                if is_same_phase and all(
                    not mask & ~offered.get(other, 0) for other, mask in other_pools
                ):
                    own_capacity -= amount
        common_limits = (
            self.get_common_limits(plan_node, pools)
            if plan_node.analysis.debits_upstream and pools
            else ()
        )
        return min(limited_total, own_capacity, *map(self.get_uncommitted_amount, common_limits))

    def set_debit(self, match: Match, pools: Pools, amount: float, preferred_mask: int = 0) -> bool:
        """Set or replace the debit of `match`, drawing from `preferred_mask` first.

        Return False if `amount` does not fit; the caller must then undo the state.
        """
        plan_node = match.plan_node
        if match in self.debits:
            self.record_debit(match, self.debits[match], -1)
        if not pools:
            return False
        draws = []
        remaining = amount
        pending: dict[PoolLimit, float] = {}
        for pool in iter_preferred_pools_first(pools, preferred_mask):
            limits = self.list_limits(plan_node, pool)
            draw = min(
                [
                    remaining,
                    *(self._get_undrawn_amount(limit) - pending.get(limit, 0) for limit in limits),
                ]
            )
            if draw > TOLERANCE:
                draws.append((pool, draw))
                remaining -= draw
                if remaining <= TOLERANCE:
                    self.record_debit(match, Debit(pools, amount, tuple(draws)))
                    return True
                pending |= {limit: pending.get(limit, 0) + draw for limit in limits}
        if self.get_available_amount(plan_node, pools) < amount - TOLERANCE:
            return False
        self.record_debit(match, Debit(pools, amount, ()))
        return self._redistribute_debits(match)

    def count_undrawn_debits(
        self, plan_node: PlanNode, pools: Pools, amount: float, limit: int
    ) -> int:
        """Return how many debits of `amount`, at most `limit`, fit the one pool of `pools`."""
        for pool_limit in self.list_limits(plan_node, _get_first_pool(pools)):
            count = (self._get_undrawn_amount(pool_limit) + TOLERANCE) / amount
            if count < limit:
                limit = max(0, int(count))
        return limit

    def record_debits(self, pools: Pools, matches: Sequence[Match], amount: float) -> None:
        """Debit `amount` for each of `matches` from the one pool of `pools`, without checking it.

        The matches are new, and belong to one plan node.
        """
        set_value, plan_node = self._state.set_value, matches[0].plan_node
        pool, total = _get_first_pool(pools), amount * len(matches)
        debit = Debit(pools, amount)
        for match in matches:
            set_value(self.debits, match, debit)
        for limit in self.list_limits(plan_node, pool):
            set_value(self._drawn, limit, self._drawn.get(limit, 0) + total)
            set_value(self._required, limit, self._required.get(limit, 0) + total)
        self._commit_amount(plan_node, pools, total)

    def restore_debit(self, match: Match, draws: list[tuple[ResourceRef, float]]) -> None:
        """Record `draws`, which the job already holds, without checking capacity."""
        pools = tuple((anchor, 1 << part) for (anchor, part), _ in draws)
        self.record_debit(match, Debit(pools, sum(amount for _, amount in draws), tuple(draws)))

    def restrict_debit(self, match: Match, is_allowed: Callable[[ResourceRef], bool]) -> bool:
        """Restrict the debit of `match` to pools that pass `is_allowed`; return whether it fits."""
        pools, amount, _ = self.debits[match]
        allowed_pools = filter_pools(pools, is_allowed)
        return allowed_pools == pools or (
            not match.kept and self.set_debit(match, allowed_pools, amount)
        )

    def _get_capacity(self, limit: PoolLimit) -> float:
        capacity = self._capacities.get(limit)
        if capacity is None:
            anchor, part, view = limit
            availability = view.get_availability(anchor)
            remaining = anchor.blueprint.parts[part].size or 0
            for taken_part, amount in availability.taken:
                remaining -= amount if taken_part == part else 0
            capacity = (
                0
                if availability.closed >> part & 1
                else max(0, remaining) * self.get_scale(anchor, part)
            )
            self._capacities[limit] = capacity
        return capacity

    def _get_undrawn_amount(self, limit: PoolLimit) -> float:
        return self._get_capacity(limit) - self._drawn.get(limit, 0)

    def record_debit(self, match: Match, debit: Debit, sign: int = 1) -> None:
        """Add `debit` to the totals, or subtract it if `sign` is -1."""
        set_value, plan_node = self._state.set_value, match.plan_node
        pools, amount, _ = debit
        set_value(self.debits, match, debit)
        for pool, draw in debit.draws:
            for limit in self.list_limits(plan_node, pool):
                set_value(self._drawn, limit, self._drawn.get(limit, 0) + sign * draw)
        for limit in self.get_common_limits(plan_node, pools):
            set_value(self._required, limit, self._required.get(limit, 0) + sign * amount)
        self._commit_amount(plan_node, pools, sign * amount)

    def _commit_amount(self, plan_node: PlanNode, pools: Pools, amount: float) -> None:
        key = (pools, plan_node.phase)
        for anchor, _ in pools:
            committed = self.committed.get(anchor)
            self._state.set_value(
                self.committed,
                anchor,
                committed | {key: committed.get(key, 0) + amount} if committed else {key: amount},
            )

    def _redistribute_debits(self, latest: Match) -> bool:
        """Redistribute all debits that compete, even indirectly, with that of `latest`.

        Return whether all of them fit.
        """
        classes: dict[tuple[Pools, object], list[Match]] = {}
        for match, debit in self.debits.items():
            if match.plan_node.type == latest.plan_node.type and not match.kept:
                classes.setdefault((debit.pools, match.plan_node.phase), []).append(match)
        columns = {
            key: [
                (pool, self.list_limits(matches[0].plan_node, pool)) for pool in iter_pools(key[0])
            ]
            for key, matches in classes.items()
        }
        self._spend(len(self.debits) + sum(map(len, columns.values())))
        users: dict[PoolLimit, list[tuple[Pools, object]]] = {}
        for key, column in columns.items():
            for limit in {limit for _, limits in column for limit in limits}:
                users.setdefault(limit, []).append(key)
        competitors: list[tuple[Pools, object]] = [
            (self.debits[latest].pools, latest.plan_node.phase)
        ]
        visited: set[object] = set(competitors)
        for key in competitors:
            for limit in (limit for _, limits in columns[key] for limit in limits):
                competitors += [user for user in users.get(limit, ()) if user not in visited]
                visited.update(users.pop(limit, ()))

        variables: list[ResourceRef] = []
        rows: dict[PoolLimit, dict[int, float]] = {}
        demands = []
        for key in competitors:
            first_variable = len(variables)
            for pool, limits in columns[key]:
                for limit in limits:
                    rows.setdefault(limit, {})[len(variables)] = 1
                variables.append(pool)
            for match in classes[key]:
                self.record_debit(match, self.debits[match], -1)
            total = sum(self.debits[match].amount for match in classes[key])
            demands.append((dict.fromkeys(range(first_variable, len(variables)), 1.0), total))
        program = LinearProgram(self._spend)
        for index in range(len(variables)):  # the earlier pools of each debit are preferred
            program.add_variable(cost=index, is_integer=False)
        for weights, total in demands:
            program.add_row(weights, total, total)
        for limit, weights in rows.items():
            program.add_row(weights, maximum=max(0, self._get_undrawn_amount(limit)))
        values = program.solve_relaxation()
        if isinstance(values, str):
            return False

        for key, (demand_row, _) in zip(competitors, demands, strict=True):
            shares = [(variables[i], values[i]) for i in demand_row if values[i] > TOLERANCE][::-1]
            for match in classes[key]:
                debit = self.debits[match]
                draws, remaining = _take_shares(shares, debit.amount)
                if remaining > TOLERANCE * max(1, debit.amount):
                    return False
                self.record_debit(match, debit._replace(listed_draws=draws))
        # The solver's own tolerance is wider.
        return all(
            self._get_undrawn_amount(limit) >= -TOLERANCE * max(1, self._get_capacity(limit))
            or not any(values[index] for index in weights)
            for limit, weights in rows.items()
        )


def iter_pools(pools: Pools) -> Iterator[ResourceRef]:
    return ((anchor, part) for anchor, mask in pools for part in iter_bits(mask))


def get_sole_pool(pools: Pools) -> ResourceRef | None:
    """Return the only pool of `pools`, or None if there are several or none."""
    if len(pools) != 1:
        return None
    anchor, mask = pools[0]
    return (anchor, mask.bit_length() - 1) if mask.bit_count() == 1 else None


def _get_first_pool(pools: Pools) -> ResourceRef:
    anchor, mask = pools[0]
    return anchor, (mask & -mask).bit_length() - 1


def filter_pools(pools: Pools, is_allowed: Callable[[ResourceRef], bool]) -> Pools:
    masks = (
        (
            anchor,
            sum(
                1 << part_index
                for part_index in iter_bits(mask)
                if is_allowed((anchor, part_index))
            ),
        )
        for anchor, mask in pools
    )
    return tuple(entry for entry in masks if entry[1])


def iter_preferred_pools_first(pools: Pools, preferred_mask: int) -> Iterator[ResourceRef]:
    if preferred_mask:
        yield from iter_pools(tuple((anchor, mask & preferred_mask) for anchor, mask in pools))
        pools = tuple((anchor, mask & ~preferred_mask) for anchor, mask in pools)
    yield from iter_pools(pools)


def _take_shares(shares: list[tuple[ResourceRef, float]], remaining: float) -> tuple[Draws, float]:
    """Remove `remaining` from the end of `shares`; return the draws and the unmet amount."""
    draws = []
    while remaining > TOLERANCE and shares:
        pool, share = shares.pop()
        draws.append((pool, min(share, remaining)))
        if share > remaining + TOLERANCE:
            shares.append((pool, share - remaining))
        remaining -= min(share, remaining)
    return tuple(draws), remaining
