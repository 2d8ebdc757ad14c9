"""Conflict-based search for the walks with the lowest total cost that fit together.

A conflict is a set of hops or stages that cannot all be granted. Every solution lacks one of its
members, so the search branches on which, and visits the branches in order of cost. The problem is
NP-hard: once that order takes too long, the search continues depth-first, to find any solution.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple, Protocol

from graphmatch.search.pool_allocator import TOLERANCE
from graphmatch.search.walks import LayeredGraph, Restrictions, Walk


class HopChoice(NamedTuple):
    route: int
    leg: int
    link: int


class StageChoice(NamedTuple):
    route: int
    stage: int
    site: int


class WalkVerifier[T](Protocol):
    """The tests that need the cluster. Leaving a stage out never makes one of them fail."""

    def may_share_site(self, stages: Sequence[StageChoice]) -> bool:
        """Return False if counting shows that `stages`, all at one site, do not fit there."""

    def can_match_stages(self, stages: Sequence[StageChoice]) -> bool:
        """Return whether `stages` fit together with the rest of the request."""

    def match_walks(self, walks: Sequence[Walk]) -> T | None:
        """Return the match of the whole request along `walks`, or None if there is none."""


class WalkSearch[T]:
    def __init__(
        self,
        graphs: Sequence[LayeredGraph],
        free_bandwidths: Sequence[float],
        verifier: WalkVerifier[T],
        spend: Callable[[int], None],
        ordered_steps: int,
    ) -> None:
        """The order of cost is abandoned after `ordered_steps` steps."""
        self._graphs, self._free_bandwidths = graphs, free_bandwidths
        self._verifier, self._spend_budget, self._ordered_steps = verifier, spend, ordered_steps
        self._stage_conflicts: list[frozenset[StageChoice]] = []
        self.contended_links: dict[int, None] = {}  # the links of conflicts, in order of discovery

    @property
    def is_in_cost_order(self) -> bool:
        """Whether no cheaper solution can exist than the one that is being verified."""
        return self._ordered_steps > 0

    def run(self) -> T | None:
        """Return the verifier's match of the cheapest walks that it accepts, or None."""
        no_walks: tuple[Walk | None, ...] = (None,) * len(self._graphs)
        root = (Restrictions(),) * len(self._graphs)
        visited, sequence = {root}, count(0, -1)  # among equal costs, the newest branch is first
        queue = [(0.0, next(sequence), root, no_walks)]
        while queue:
            lower_bound, _, restrictions, known_walks = heapq.heappop(queue)
            walks = self._complete_walks(restrictions, known_walks)
            if walks is None:
                continue
            cost = sum(walk.cost for walk in walks) if self.is_in_cost_order else -math.inf
            if cost > lower_bound:
                heapq.heappush(queue, (cost, next(sequence), restrictions, walks))
                continue
            self._spend(sum(len(walk.hops) + len(walk.stage_sites) for walk in walks))
            conflict = self._find_link_conflict(walks) or self._find_known_conflict(walks)
            if not conflict:
                if (match := self._verifier.match_walks(walks)) is not None:
                    return match
                conflict = self._explain_failure(walks)
            if not conflict:  # the rest of the request does not fit by itself
                return None
            for route, branch in _iter_branches(restrictions, conflict):
                if branch not in visited:
                    visited.add(branch)
                    other_walks = (*walks[:route], None, *walks[route + 1 :])
                    heapq.heappush(queue, (cost, next(sequence), branch, other_walks))
        return None

    def _spend(self, steps: int) -> None:
        self._ordered_steps -= steps
        self._spend_budget(steps)

    def _complete_walks(
        self, restrictions: Sequence[Restrictions], known_walks: Sequence[Walk | None]
    ) -> tuple[Walk, ...] | None:
        walks = []
        for graph, restriction, walk in zip(self._graphs, restrictions, known_walks, strict=True):
            if not (walk := walk or graph.find_walk(restriction, self._spend)):
                return None
            walks.append(walk)
        return tuple(walks)

    def _find_link_conflict(self, walks: Sequence[Walk]) -> Sequence[HopChoice | StageChoice]:
        """Return a minimal set of hops that overdraw one link, if there is one."""
        hops_by_link: dict[int, list[HopChoice]] = {}
        for hop in _list_hops(walks):
            hops_by_link.setdefault(hop.link, []).append(hop)
        for link, hops in hops_by_link.items():
            if len(hops) > 1 and not self._fits_link(hops):
                self.contended_links[link] = None
                return _minimize_conflict(hops, self._fits_link)
        return ()

    def _fits_link(self, hops: Sequence[HopChoice]) -> bool:
        load = sum(self._graphs[route].bandwidths[leg] for route, leg, _ in hops)
        return not hops or load <= self._free_bandwidths[hops[0].link] + TOLERANCE

    def _find_known_conflict(self, walks: Sequence[Walk]) -> Sequence[StageChoice]:
        """Return a conflict of stages that was found earlier, or that counting shows."""
        stages = _list_stages(walks)
        self._spend(len(self._stage_conflicts) // 8)
        for conflict in filter(frozenset(stages).issuperset, self._stage_conflicts):
            return sorted(conflict)
        for group in _group_by_site(stages):
            if len(group) > 1 and not self._verifier.may_share_site(group):
                return _minimize_conflict(group, self._verifier.may_share_site)
        return ()

    def _explain_failure(self, walks: Sequence[Walk]) -> Sequence[HopChoice | StageChoice]:
        """Return a conflict among the choices of `walks`, which the verifier has rejected."""
        stages, can_match = _list_stages(walks), self._verifier.can_match_stages
        for group in (*_group_by_site(stages), stages):
            if not can_match(group):
                conflict = _minimize_conflict(group, can_match)
                self._stage_conflicts.append(frozenset(conflict))
                if len(conflict) == 1:
                    route, stage, site = conflict[0]
                    self._graphs[route].stage_sites[stage].discard(site)
                return conflict
        return [*stages, *_list_hops(walks)]


def _list_hops(walks: Sequence[Walk]) -> list[HopChoice]:
    return [HopChoice(route, *hop) for route, walk in enumerate(walks) for hop in walk.hops]


def _list_stages(walks: Sequence[Walk]) -> list[StageChoice]:
    return [
        StageChoice(route, stage, site)
        for route, walk in enumerate(walks)
        for stage, site in enumerate(walk.stage_sites)
    ]


def _group_by_site(stages: Sequence[StageChoice]) -> list[list[StageChoice]]:
    groups: dict[int, list[StageChoice]] = {}
    for stage in stages:
        groups.setdefault(stage.site, []).append(stage)
    return list(groups.values())


def _minimize_conflict[C](conflict: Sequence[C], fits: Callable[[Sequence[C]], bool]) -> list[C]:
    """Return a subset of `conflict` that does not fit, but does without any one of its members."""
    members = list(conflict)
    for index in reversed(range(len(members))):
        if not fits(others := members[:index] + members[index + 1 :]):
            members = others
    return members


def _iter_branches(
    restrictions: Sequence[Restrictions], conflict: Sequence[HopChoice | StageChoice]
) -> Iterator[tuple[int, tuple[Restrictions, ...]]]:
    """Yield, for each member of `conflict`, its route and `restrictions` that exclude it.

    Each branch also requires the stages that precede its member, so no two have a walk in common.
    """
    current = list(restrictions)
    for choice in conflict:
        route, restriction = choice.route, current[choice.route]
        if isinstance(choice, HopChoice):
            excluded = restriction._replace(excluded_hops=restriction.excluded_hops | {choice[1:]})
        elif choice.stage in restriction.required_sites:
            continue
        else:
            excluded = restriction._replace(
                excluded_sites=restriction.excluded_sites | {choice[1:]}
            )
            required = frozendict({**restriction.required_sites, choice.stage: choice.site})
            current[route] = restriction._replace(required_sites=required)
        yield route, (*current[:route], excluded, *current[route + 1 :])
