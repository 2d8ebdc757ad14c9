"""The cheapest walk of one route, if its hops and stages did not compete for resources.

The graph has one copy of the network for each leg, and a stage joins two copies at each site
where it fits. Dijkstra's algorithm gives the exact distances to the target; with them as its
heuristic, A* finds a walk under further restrictions in a few steps.
"""

import heapq
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from graphmatch.search.network import Network


class Walk(NamedTuple):
    cost: float
    hops: tuple[tuple[int, int], ...]  # (leg, link)
    stage_sites: tuple[int, ...]


class Restrictions(NamedTuple):
    excluded_hops: frozenset[tuple[int, int]] = frozenset()  # (leg, link)
    excluded_sites: frozenset[tuple[int, int]] = frozenset()  # (stage, site)
    required_sites: Mapping[int, int] = frozendict()  # by stage


# The last step of a partial walk: its leg, its link or None for a stage, its site, its predecessor.
type _Step = tuple[int, int | None, int, _Step] | None


@dataclass
class LayeredGraph:
    """`link_costs` has, for each leg, the cost of each link, or infinity if it cannot be used."""

    network: Network
    source: int
    target: int
    bandwidths: Sequence[float]  # the minimum of each leg
    link_costs: Sequence[list[float]]
    stage_sites: Sequence[set[int]]  # sites may be removed later
    max_cost: float = math.inf
    max_hops: int | None = None

    @cached_property
    def distances(self) -> list[Sequence[float]]:
        """For each leg, a lower bound on the remaining cost from each site."""
        site_count = len(self.network.sites)
        distances: list[Sequence[float]] = []
        exits: Collection[int] = [self.target]
        for leg in reversed(range(len(self.link_costs))):
            final_costs = [math.inf] * site_count
            for site in exits:
                final_costs[site] = distances[0][site] if distances else 0.0
            distances.insert(0, self.network.compute_distances(self.link_costs[leg], final_costs))
            exits = self.stage_sites[leg - 1] if leg else ()
        return distances

    def find_walk(self, restrictions: Restrictions, spend: Callable[[int], None]) -> Walk | None:
        """Return the cheapest walk within the bounds and `restrictions`, or None."""
        distances, outgoing, last_leg = self.distances, self.network.outgoing, len(self.stage_sites)
        excluded_hops, excluded_sites, required_sites = restrictions
        hop_increment = self.max_hops is not None
        max_hops, max_cost = self.max_hops or 0, min(self.max_cost, 1e300)
        fewest_hops: dict[tuple[int, int], int] = {}
        # Among equal estimates, the walk that has passed more stages and more links comes first.
        queue: list[tuple[float, int, float, int, int, int, _Step]] = []
        entry_count = 0

        def enqueue(leg: int, cost: float, site: int, hop_count: int, step: _Step) -> None:
            nonlocal entry_count
            estimate = cost + distances[leg][site]
            if estimate <= max_cost and hop_count < fewest_hops.get((leg, site), max_hops + 1):
                entry_count += 1
                heapq.heappush(queue, (estimate, -leg, -cost, entry_count, site, hop_count, step))

        enqueue(0, 0, self.source, 0, None)
        walk = None
        while queue:
            _, leg, cost, _, site, hop_count, step = heapq.heappop(queue)
            leg, cost = -leg, -cost
            if hop_count >= fewest_hops.get((leg, site), max_hops + 1):
                continue
            fewest_hops[leg, site] = hop_count
            if leg == last_leg:
                if site == self.target:
                    walk = _build_walk(cost, step)
                    break
            elif (
                site in self.stage_sites[leg]
                and (leg, site) not in excluded_sites
                and required_sites.get(leg, site) == site
            ):
                enqueue(leg + 1, cost, site, hop_count, (leg, None, site, step))
            link_costs, next_hop_count = self.link_costs[leg], hop_count + hop_increment
            for link, target in outgoing[site]:
                if (leg, link) not in excluded_hops:
                    next_step = (leg, link, target, step)
                    enqueue(leg, cost + link_costs[link], target, next_hop_count, next_step)
        spend(entry_count)
        return walk


def _build_walk(cost: float, step: _Step) -> Walk:
    hops, stage_sites = [], []
    while step:
        leg, link, site, step = step
        if link is None:
            stage_sites.append(site)
        else:
            hops.append((leg, link))
    return Walk(cost, tuple(reversed(hops)), tuple(reversed(stage_sites)))
