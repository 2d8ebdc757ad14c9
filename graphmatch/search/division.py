"""Divides totals among matches, from the top down: a match gets its share before its children."""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, cast

from graphmatch.model.counts import Count
from graphmatch.model.plans import PlanNode, iter_plan_nodes
from graphmatch.search.candidates import Candidates
from graphmatch.search.capacity_bounds import UNBOUNDED_COUNT, CapacityBounds
from graphmatch.search.state import Match, Shares

_STEPS_PER_SEARCH = 64  # the cost of creating one


class TotalProgress(NamedTuple):
    """One total below the plan node of a `Division`."""

    counted: PlanNode
    allowed: Sequence[int]  # the sums that complete it, ascending
    fewest: int  # the bounds of one match's share
    most: float
    assigned: int = 0

    @property
    def missing(self) -> int:
        return max(0, self.allowed[0] - self.assigned)

    @property
    def headroom(self) -> int:
        return self.allowed[-1] - self.assigned


class Division(NamedTuple):
    """The state of dividing `totals` among the matches of one plan node below one parent."""

    counts: Sequence[int]  # the allowed numbers of matches, ascending
    totals: tuple[TotalProgress, ...]
    match_count: int = 0

    def is_complete(self) -> bool:
        return self.match_count in self.counts and all(
            total.assigned in total.allowed for total in self.totals
        )

    def get_remaining_counts(self) -> tuple[int, int] | None:
        """Return the fewest and the most further matches, at least 1, that arithmetic allows."""
        fewest, most = 1, UNBOUNDED_COUNT
        for total in self.totals:
            if not total.allowed:
                return None
            fewest = max(fewest, math.ceil(total.missing / total.most))
            most = min(most, total.headroom // total.fewest)
        counts = clip_values(self.counts, self.match_count + fewest, self.match_count + most)
        return (counts[0] - self.match_count, counts[-1] - self.match_count) if counts else None

    def add_match(self, shares: Shares) -> Division:
        """Return the state after one more match, which takes the smallest of each of `shares`."""
        totals = [
            TotalProgress(counted, allowed, fewest, most, assigned + shares[counted][0])
            for counted, allowed, fewest, most, assigned in self.totals
        ]
        return Division(self.counts, tuple(totals), self.match_count + 1)

    def is_viable(self) -> bool:
        return self.is_complete() or self.get_remaining_counts() is not None


def list_allowed_values(count: Count) -> Sequence[int]:
    """Return the values of `count`, which is whole, with an open range cut at a large number."""
    return cast(Sequence[int], count.list_values_up_to(max(count.min, UNBOUNDED_COUNT)))


def clip_values(values: Sequence[int], low: float, high: float) -> Sequence[int]:
    """Return those of the ascending `values` that lie between `low` and `high`."""
    if isinstance(values, range) and values.step == 1:
        return range(int(max(values.start, low)), int(min(values.stop, high + 1)))
    return values[bisect_left(values, low) : bisect_right(values, high)]


def intersect_values(first: Sequence[int], second: Sequence[int]) -> Sequence[int]:
    """Return the values that are in both ascending sequences."""
    if not (first and second):
        return ()
    first, second = (
        clip_values(first, second[0], second[-1]),
        clip_values(second, first[0], first[-1]),
    )
    shorter, longer = sorted((first, second), key=len)
    if isinstance(shorter, range) and isinstance(longer, range):
        step = math.lcm(shorter.step, longer.step)
        start = next((value for value in shorter[: longer.step] if value in longer), None)
        return () if start is None else range(start, min(shorter.stop, longer.stop), step)
    shorter, longer = (longer, shorter) if isinstance(shorter, range) else (shorter, longer)
    members = longer if isinstance(longer, range) else frozenset(longer)
    return [value for value in shorter if value in members]


def create_division(
    plan_node: PlanNode, shares: Shares, counts: Sequence[int] | None = None
) -> Division:
    """Return the initial state for dividing `shares` among `counts` matches of `plan_node`."""
    if counts is None:
        counts = list_allowed_values(plan_node.count)
        if plan_node.total:
            counts = intersect_values(counts, shares[plan_node])
    totals = (
        TotalProgress(counted, shares[counted], *bounds)
        for counted, bounds in plan_node.analysis.share_bounds.items()
    )
    return Division(counts, tuple(totals))


def get_sole_member(slot: PlanNode) -> PlanNode | None:
    """Return the one resource that takes all the shares of a copy of `slot`, if there is one."""
    member, *others = [child for child in slot.children if child.is_divided]
    is_single = member.count.max == 1 and not (others or member.total or member.is_slot)
    return member if is_single else None


class Divider:
    """Chooses shares of totals for one search, and bounds them."""

    def __init__(self, candidates: Candidates, bounds: CapacityBounds) -> None:
        self._candidates, self._bounds = candidates, bounds

    def list_job_shares(self) -> Shares:
        """Return the allowed values of each total. The value chosen for a range is a minimum."""
        return {
            counted: clip_values(
                list_allowed_values(total.count), self._bounds.get_count(total), math.inf
            )
            for total, counted in self._candidates.plan.totals.items()
        }

    def iter_larger_totals(self, root: Match) -> Iterator[dict[PlanNode, int]]:
        """Yield the other values of the totals on which a node condition or a link may depend.

        A division ends at its total's minimum, but `at_least`, `contiguous` and the links to a
        label can need more matches.
        """
        plan = self._candidates.plan
        values_by_total = {}
        for child in plan.root.children:
            subtree = list(iter_plan_nodes([child]))
            may_need_more = any(
                each in plan.conditional_nodes or each.analysis.is_constraint_target
                for each in subtree
            )
            for counted in subtree if may_need_more else ():
                if counted.total:
                    values = root.shares[counted]
                    capacity = self.count_capacity(counted, root, values[-1])
                    values_by_total[counted.total] = clip_values(values, 0, capacity)
        for sizes in islice(_iter_products(list(values_by_total.values())), 1, None):
            self._candidates.spend(_STEPS_PER_SEARCH)
            yield dict(zip(values_by_total, sizes, strict=True))

    def iter_shares(
        self, match: Match, division: Division, is_greedy: bool, is_forced: bool = False
    ) -> Iterator[Shares]:
        """Yield the shares that `match` may take of `division`; if `is_greedy`, only even ones.

        If `is_forced`, there is no alternative to `match`, so a sole match is not bounded.
        """
        remaining_counts = division.get_remaining_counts()
        if remaining_counts is None:
            return
        totals = division.totals
        if division.counts[-1] == 1 and (is_forced or not match.anchor):
            yield {total.counted: total.allowed for total in totals}
            return
        others = remaining_counts[0] - 1
        capacities = [
            self.count_capacity(
                total.counted,
                match,
                min(total.headroom - others * total.fewest, max(total.missing, total.fewest))
                if is_greedy
                else total.headroom - others * total.fewest,
            )
            for total in totals
        ]
        even_sizes = _compute_even_sizes(division, capacities, *remaining_counts)
        ranges = [
            range(capacity, total.fewest - 1, -1)
            for total, capacity in zip(totals, capacities, strict=True)
        ]
        if even_sizes and (shares := _make_viable_shares(division, even_sizes)):
            yield shares
        for sizes in () if is_greedy else _iter_products(ranges):
            self._candidates.spend(1)
            if sizes != even_sizes and (shares := _make_viable_shares(division, sizes)):
                yield shares

    def may_meet_totals(self, root: Match) -> bool:
        """Return False if arithmetic or capacity rules out a total of the job."""
        return all(
            self.may_fit(child, root, create_division(child, root.shares))
            for child in root.plan_node.children
            if child.is_divided
        )

    def may_fit(self, plan_node: PlanNode, parent_match: Match, division: Division) -> bool:
        """Return False if further matches of `plan_node` cannot complete `division`."""
        remaining_counts = division.get_remaining_counts()
        return remaining_counts is not None and all(
            self._sum_capacities(
                total.counted, plan_node, parent_match, remaining_counts[1], total.missing
            )
            >= total.missing
            for total in division.totals
            if total.missing
        )

    def count_capacity(self, counted: PlanNode, match: Match, limit: int) -> int:
        """Return an upper bound, at most `limit`, on the matches of `counted` below `match`."""
        limit = int(min(limit, match.plan_node.analysis.share_bounds[counted][1]))
        child = next(
            child
            for child in match.plan_node.children
            if child is counted or counted in child.analysis.share_bounds
        )
        if child is not counted:
            most_matches = int(min(limit, child.count.max or limit))
            return self._sum_capacities(counted, child, match, most_matches, limit)
        if child.is_slot or child.threads_per_core or child.is_exclusive or child.distinct:
            return self._bounds.count_fits(child, match, 1, limit)
        anchors = self._candidates.iter_anchors(child, match, limit)
        count_matches = self._bounds.count_anchor_matches
        return min(limit, sum(count_matches(child, match, anchor, 1) for anchor in anchors))

    def _sum_capacities(
        self,
        counted: PlanNode,
        plan_node: PlanNode,
        parent_match: Match,
        most_matches: int,
        limit: int,
    ) -> int:
        """Return the capacity for `counted` of the best `most_matches` matches of `plan_node`."""
        if plan_node.is_slot and not (plan_node.is_node_scoped or plan_node.colocated_types):
            slot_copy = Match(plan_node, parent_match)
            member = get_sole_member(plan_node)
            if member and member is not counted and (member.is_exclusive or member.distinct):
                return self._sum_capacities(counted, member, slot_copy, most_matches, limit)
            capacity = self.count_capacity(counted, slot_copy, limit)
            return min(limit, capacity * most_matches)
        largest: list[int] = []
        total = 0
        for anchor in self._candidates.iter_anchors(plan_node, parent_match, most_matches):
            self._candidates.spend(1)
            for match, copies in self._bounds.iter_matches(
                plan_node, parent_match, anchor, most_matches if plan_node.is_slot else 1
            ):
                capacity = self.count_capacity(counted, match, limit)
                for _ in range(copies):
                    heapq.heappush(largest, capacity)
                    total += capacity - (len(largest) > most_matches and heapq.heappop(largest))
                    if total >= limit:
                        return limit
        return total


def _compute_even_sizes(
    division: Division, capacities: Sequence[int], fewest_matches: int, most_matches: int
) -> tuple[int, ...] | None:
    """Return the same fraction of each total: as much as fits, up to one in `fewest_matches`.

    Return None if `capacities` are below the average of even `most_matches` matches.
    """
    pairs = list(zip(division.totals, capacities, strict=True))
    if any(
        capacity < total.fewest or capacity * most_matches < total.missing
        for total, capacity in pairs
    ):
        return None
    numerator, denominator = 1, fewest_matches
    for total, capacity in pairs:
        if capacity * denominator < numerator * total.missing:
            numerator, denominator = capacity, total.missing
    others = max(fewest_matches - 1, numerator < denominator)
    return tuple(
        max(
            total.fewest,
            min(
                -(-total.missing * numerator // denominator), total.headroom - others * total.fewest
            ),
        )
        for total in division.totals
    )


def _make_viable_shares(division: Division, sizes: Sequence[int]) -> Shares | None:
    shares = {total.counted: (size,) for total, size in zip(division.totals, sizes, strict=True)}
    return shares if division.add_match(shares).is_viable() else None


def _iter_products(ranges: Sequence[Sequence[int]]) -> Iterator[tuple[int, ...]]:
    """Like `itertools.product`, which would first copy each of `ranges` into memory."""
    if not ranges:
        yield ()
        return
    for first in ranges[0]:
        for rest in _iter_products(ranges[1:]):
            yield first, *rest
