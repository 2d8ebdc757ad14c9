"""The graph of a cluster's network links. A site is a resource at which a link ends."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import rustworkx

from graphmatch.model.anchors import Anchor, ResourceRef, get_path
from graphmatch.model.blueprints import EdgeFlags, iter_bits
from graphmatch.model.filters import Filter, matches_filter
from graphmatch.model.resources import get_base_name
from graphmatch.model.routes import BANDWIDTH_UNIT, LATENCY, NETWORK_LINK
from graphmatch.model.units import get_unit_ratio
from graphmatch.search.views import IDLE, AvailabilityView
from graphmatch.search.working_set import WorkingSet

# A link costs its latency in nanoseconds times this, plus 1: equal latencies compare by hops.
COST_PER_NANOSECOND = 4096


class NetworkLink(NamedTuple):
    """One direction of a link. `source` and `target` are site indexes."""

    resource: ResourceRef
    path: str
    source: int
    target: int
    latency: float  # seconds
    size: float  # in `BANDWIDTH_UNIT`
    scale: float  # converts the pool's own unit to `BANDWIDTH_UNIT`


class Network:
    """It depends only on the loaded cluster, so a snapshot keeps it. See `get_network`."""

    def __init__(self, working_set: WorkingSet) -> None:
        self._working_set = working_set
        self._site_indexes: dict[ResourceRef, int] = {}
        self.links = list(self._iter_links())
        self.sites = list(self._site_indexes)
        self.site_paths = list(map(get_path, self.sites))
        self.site_indexes = {path: index for index, path in enumerate(self.site_paths)}
        # The sites by unambiguous name or path. It also caches other names that routes have given.
        names = list(map(self.get_site_name, range(len(self.sites))))
        name_counts = Counter(names)
        self.sites_by_end = {n: site for site, n in enumerate(names) if name_counts[n] == 1}
        self.sites_by_end |= self.site_indexes
        self.costs = [to_cost(link.latency) + 1 for link in self.links]
        self.outgoing: list[list[tuple[int, int]]] = [[] for _ in self.sites]  # (link, its target)
        for index, link in enumerate(self.links):
            self.outgoing[link.source].append((index, link.target))
        # Each site's members are the anchors in which a stage at that site may be matched.
        self.members = [working_set.get_members(anchor, True) for anchor, _ in self.sites]
        self.sites_by_anchor: dict[Anchor, list[int]] = {}
        for site, anchors in enumerate(self.members):
            for anchor in anchors:
                self.sites_by_anchor.setdefault(anchor, []).append(site)
        # The links reversed, and an edge from one extra vertex to each site. Payloads are indexes.
        edges = [(link.target, link.source) for link in self.links]
        edges += [(len(self.sites), site) for site in range(len(self.sites))]
        self._reversed_graph: rustworkx.PyDiGraph[None, int] = rustworkx.PyDiGraph()
        self._reversed_graph.add_nodes_from([None] * (len(self.sites) + 1))
        self._reversed_graph.add_edges_from([(*edge, index) for index, edge in enumerate(edges)])

    def get_site_name(self, site: int) -> str:
        return get_base_name(self.site_paths[site])

    def collect_sites(self, anchors: Iterable[Anchor]) -> set[int]:
        """Return the sites that have one of `anchors` as a member."""
        return {site for anchor in anchors for site in self.sites_by_anchor.get(anchor, ())}

    def compute_free_bandwidths(self, view: AvailabilityView) -> list[float]:
        """Return what each link has free throughout `view`: 0 if it or one of its ends is down."""
        free = []
        for (anchor, part), _, _, _, _, size, scale in self.links:
            availability = view.get_availability(anchor)
            if availability is not IDLE:
                for pool, amount in availability.taken:
                    size -= amount * scale * (pool == part)
                size *= not availability.closed >> part & 1
            free.append(size)
        if down_sites := self.collect_down_sites(view):
            for index, link in enumerate(self.links):
                free[index] *= link.source not in down_sites and link.target not in down_sites
        return free

    def collect_down_sites(self, view: AvailabilityView) -> set[int]:
        """Return the sites that are down or drained. Traffic passes a site that a job owns."""
        status_view = AvailabilityView((), view.now, idle=True, status=view.status)
        return {
            site
            for site, (anchor, part) in enumerate(self.sites)
            if status_view.get_availability(anchor).closed >> part & 1
        }

    def match_links(self, condition: Filter) -> list[bool]:
        get_properties = self._working_set.get_properties
        return [matches_filter(condition, get_properties(link.resource)) for link in self.links]

    def compute_distances(self, costs: list[float], final_costs: list[float]) -> Sequence[float]:
        """Return each site's lowest cost of a walk to any site, plus that one's `final_costs`."""
        distances = [math.inf] * len(self.sites)
        lengths = rustworkx.digraph_dijkstra_shortest_path_lengths(
            self._reversed_graph, len(self.sites), (costs + final_costs).__getitem__
        )
        for site, distance in lengths.items():
            distances[site] = distance
        return distances

    def _iter_links(self) -> Iterable[NetworkLink]:
        working_set = self._working_set
        assert working_set.index
        for anchor in working_set.index.anchors:
            for part in iter_bits(anchor.blueprint.parts_by_type.get(NETWORK_LINK, 0)):
                resource, pool = (anchor, part), anchor.blueprint.parts[part]
                sources = working_set.list_edge_targets(resource, EdgeFlags.USED)
                targets = working_set.list_edge_targets(resource, EdgeFlags.HAS)
                ratio = get_unit_ratio(pool.unit, BANDWIDTH_UNIT)
                latency = working_set.get_properties(resource).get(LATENCY, 0)
                is_timed = isinstance(latency, int | float) and latency >= 0
                # A pool that was not written as `network` writes it is no part of the graph.
                if len(sources) == len(targets) == 1 and ratio and pool.size and is_timed:
                    source, target = (
                        self._site_indexes.setdefault(end, len(self._site_indexes))
                        for end in (*sources, *targets)
                    )
                    size, scale = float(pool.size * ratio), float(ratio)
                    yield NetworkLink(
                        resource, get_path(resource), source, target, latency, size, scale
                    )


def get_network(working_set: WorkingSet) -> Network:
    """Return the network of `working_set`, which must be complete."""
    if working_set.network is None:
        working_set.network = Network(working_set)
    return working_set.network


def to_cost(latency: float) -> float:
    return float(round(latency * 1e9) * COST_PER_NANOSECOND)
