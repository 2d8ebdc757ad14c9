"""Chooses the routes of one alternative in one view."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from graphmatch.formats.documents import describe_value
from graphmatch.model.errors import InputError, format_suggestion
from graphmatch.model.filters import Filter
from graphmatch.model.plans import PlanNode
from graphmatch.model.request import Alternative, ResourceRequest, iter_resource_requests
from graphmatch.model.resources import list_ancestor_paths
from graphmatch.model.routes import BANDWIDTH_UNIT, HopDocument, Route, RouteDocument, Stage
from graphmatch.model.units import round_amount
from graphmatch.operations.name_resolution import look_up_name
from graphmatch.operations.routing.binding import RouteBinding, sum_debits
from graphmatch.operations.unit_of_work import UnitOfWork
from graphmatch.search.network import COST_PER_NANOSECOND, get_network, to_cost
from graphmatch.search.pool_allocator import TOLERANCE
from graphmatch.search.solver import Solver, StepLimitError
from graphmatch.search.stage_sites import StageBounds
from graphmatch.search.views import AvailabilityView
from graphmatch.search.walk_conflicts import StageChoice, WalkSearch
from graphmatch.search.walks import LayeredGraph, Walk

_LINKS_PER_STEP = 8


class Router[T]:
    """`solver` has the plan of `alternative`, in which the stages are not confined to any site.

    `match_binding` returns the match of the alternative with a binding, or None. Its second
    argument has the documents of all routes, or is None if only feasibility matters. The routes
    in `kept_routes`, by index, and the stages in `kept_stages` remain where they are.
    """

    def __init__(
        self,
        uow: UnitOfWork,
        solver: Solver,
        alternative: Alternative,
        view: AvailabilityView,
        match_binding: Callable[[RouteBinding, Sequence[RouteDocument] | None], T | None],
        kept_routes: Mapping[int, RouteDocument] = frozendict(),
        kept_stages: Mapping[Stage, str] = frozendict(),
        grows_bandwidths: bool = True,
    ) -> None:
        self._uow, self._alternative, self._budget = uow, alternative, solver.budget
        self._solver, self._view, self._match_binding = solver, view, match_binding
        self._kept_routes, self._kept_stages = kept_routes, kept_stages
        self._grows_bandwidths = grows_bandwidths
        self.routes = [r for index, r in enumerate(alternative.routes) if index not in kept_routes]
        self.network = get_network(uow.working_set)
        self._first_step = self._budget.steps
        self._budget.spend(len(self.network.links) // _LINKS_PER_STEP)
        self.free_bandwidths = self.network.compute_free_bandwidths(view)
        if kept_debits := sum_debits(kept_routes.values()):
            for index, link in enumerate(self.network.links):
                self.free_bandwidths[index] -= kept_debits.get(link.path, 0)
        self._bounds = StageBounds(self.network, solver.create_search(view, {}))
        self._plan_nodes = _map_stages(alternative, solver.plan.nodes)
        self._link_costs: dict[tuple[float, Filter | None], list[float]] = {}
        self._verdicts: dict[frozenset[StageChoice], bool] = {}
        self.graphs = list(map(self._build_graph, self.routes))
        self.search = WalkSearch(
            self.graphs, self.free_bandwidths, self, self._spend, self._budget.limit // 2
        )

    def find_match(self) -> T | None:
        """Return the match with the lowest total latency, or None. Raise `StepLimitError`."""
        limit = self._budget.limit
        try:
            return self.search.run() if self.may_fit_anywhere() else None
        finally:
            self._budget.limit = max(0, limit - (self._budget.steps - self._first_step))

    def may_share_site(self, stages: Sequence[StageChoice]) -> bool:
        plan_nodes = (self._plan_nodes[self._get_stage(choice)] for choice in stages)
        return not stages or self._bounds.may_share_site(stages[0].site, plan_nodes)

    def can_match_stages(self, stages: Sequence[StageChoice]) -> bool:
        key = frozenset(stages)
        if key not in self._verdicts:
            self._verdicts[key] = self._match_binding(self._bind_stages(stages), None) is not None
        return self._verdicts[key]

    def match_walks(self, walks: Sequence[Walk]) -> T | None:
        bandwidths = self._grow_bandwidths(walks)
        new_documents = map(self._describe_walk, self.routes, walks, bandwidths, strict=True)
        documents = [
            self._kept_routes.get(index) or next(new_documents)
            for index in range(len(self._alternative.routes))
        ]
        binding = self._bind_stages(
            [
                StageChoice(route, *choice)
                for route, walk in enumerate(walks)
                for choice in enumerate(walk.stage_sites)
            ]
        )
        return self._match_binding(binding._replace(debits=sum_debits(documents)), documents)

    def may_fit_anywhere(self) -> bool:
        """Return False if the stages do not fit together wherever they are.

        The conflict-based search would need every assignment of stages to sites to show that.
        """
        stages = self._plan_nodes.values()
        if len(stages) < 2 or self._kept_stages or not all(map(self._bounds.is_in_nodes, stages)):
            return True
        return Solver.solve(self._solver, self._view, {}) is not None

    def _spend(self, steps: int) -> None:
        self._budget.spend(steps)
        if self._budget.steps - self._first_step > self._budget.limit:
            raise StepLimitError

    def _get_stage(self, choice: StageChoice) -> Stage:
        return self.routes[choice.route].stages[choice.stage]

    def _bind_stages(self, stages: Sequence[StageChoice]) -> RouteBinding:
        paths = {self._get_stage(s): self.network.site_paths[s.site] for s in stages}
        return RouteBinding({**paths, **self._kept_stages})

    def _build_graph(self, route: Route) -> LayeredGraph:
        source, target = (self._resolve_end(route, end) for end in (route.source, route.target))
        if source == target and not route.stages:
            message = "the route ends where it begins, and has no stage."
            raise InputError(message, route.position)
        bandwidths: list[float] = []
        for leg in route.legs:
            own = leg.bandwidth
            bandwidths.append(round_amount(own.count.min * own.scale) if own else bandwidths[-1])
        link_costs = [
            self._get_link_costs(bandwidth, leg.where)
            for bandwidth, leg in zip(bandwidths, route.legs, strict=True)
        ]
        stage_sites = list(map(self._collect_stage_sites, route.stages))
        graph = LayeredGraph(self.network, source, target, bandwidths, link_costs, stage_sites)
        if route.max_latency is not None:
            graph.max_cost = to_cost(route.max_latency) + COST_PER_NANOSECOND - 1
        return replace(graph, max_hops=route.max_hops)

    def _collect_stage_sites(self, stage: Stage) -> set[int]:
        if path := self._kept_stages.get(stage):
            site = self.network.site_indexes.get(path)
            return set() if site is None else {site}
        return self._bounds.collect_sites(self._plan_nodes[stage], stage.where)

    def _get_link_costs(self, bandwidth: float, where: Filter | None) -> list[float]:
        if (bandwidth, where) not in self._link_costs:
            minimum, network = max(bandwidth - TOLERANCE, bandwidth / 2), self.network
            free = self.free_bandwidths
            if where:
                free = [
                    a * passes for a, passes in zip(free, network.match_links(where), strict=True)
                ]
            self._link_costs[bandwidth, where] = [
                cost if amount >= minimum else math.inf
                for cost, amount in zip(network.costs, free, strict=True)
            ]
        return self._link_costs[bandwidth, where]

    def _resolve_end(self, route: Route, name: str) -> int:
        """Return the site that `name` denotes, or the nearest one that contains that resource."""
        network = self.network
        if name not in network.sites_by_end:
            paths = [match.path for match in look_up_name(self._uow, name, None)]
            paths = [path for path in paths if path in network.site_indexes] or paths
            if len(paths) > 1:
                listed = ", ".join(paths[:5])
                message = f"{describe_value(name)} names several resources: {listed}. Give a path."
                raise InputError(message, route.position)
            lineage = [*paths, *list_ancestor_paths(paths[0])] if paths else []
            site_path = next(filter(network.site_indexes.__contains__, lineage), None)
            if site_path is None:
                names = map(network.get_site_name, range(len(network.sites)))
                hint = format_suggestion(name, names)
                message = f"no network link ends at {describe_value(name)}.{hint}"
                raise InputError(message, route.position)
            network.sites_by_end[name] = network.site_indexes[site_path]
        return network.sites_by_end[name]

    def _grow_bandwidths(self, walks: Sequence[Walk]) -> list[list[float]]:
        """Return the bandwidth of each leg. Each range grows as far as fits, in order."""
        bandwidths = [list(graph.bandwidths) for graph in self.graphs]
        free = {link: self.free_bandwidths[link] for walk in walks for _, link in walk.hops}
        for walk, values in zip(walks, bandwidths, strict=True):
            for leg, link in walk.hops:
                free[link] -= values[leg]
        for route, walk, values in zip(self.routes, walks, bandwidths, strict=True):
            starts = [(i, leg.bandwidth) for i, leg in enumerate(route.legs) if leg.bandwidth]
            ends = [*(index for index, _ in starts[1:]), len(values)]
            for (start, bandwidth), end in zip(starts, ends, strict=True):
                uses = Counter(link for leg, link in walk.hops if start <= leg < end)
                if not (uses and bandwidth.count.is_range and self._grows_bandwidths):
                    continue
                limit = values[start] + min(free[link] / count for link, count in uses.items())
                allowed = bandwidth.count.list_values_up_to(round_amount(limit / bandwidth.scale))
                value = round_amount((allowed or [bandwidth.count.min])[-1] * bandwidth.scale)
                for link, count in uses.items():
                    free[link] -= (value - values[start]) * count
                values[start:end] = [value] * (end - start)
        return bandwidths

    def _describe_walk(self, route: Route, walk: Walk, bandwidths: list[float]) -> RouteDocument:
        network = self.network
        visits = [self._resolve_end(route, route.source)]
        hops: list[HopDocument] = []
        previous_leg = 0
        for leg, index in walk.hops:
            link = network.links[index]
            visits.append(link.target)
            hops.append(
                {
                    "from": network.get_site_name(link.source),
                    "to": network.get_site_name(link.target),
                    "link": link.path,
                    "bandwidth": bandwidths[leg],
                    "latency": link.latency,
                    "stages": list(range(previous_leg, leg)),
                }
            )
            previous_leg = leg
        document: RouteDocument = {
            "from": network.get_site_name(visits[0]),
            "to": network.get_site_name(visits[-1]),
            "latency": round_amount(sum(hop["latency"] for hop in hops)),
            "unit": BANDWIDTH_UNIT,
            "visits": [network.site_paths[site] for site in visits],
            "stages": [
                {"label": stage.label, "at": network.site_paths[site]}
                for stage, site in zip(route.stages, walk.stage_sites, strict=True)
            ],
            "hops": hops,
            "final_stages": list(range(previous_leg, len(route.stages))),
        }
        if not self.search.is_in_cost_order:
            document["may_be_longer"] = True
        if route.name:
            document["name"] = route.name
        return document


def list_first_keys(resources: Sequence[ResourceRequest]) -> list[int]:
    """Return the planner's key of each of `resources`, followed by the first key after them."""
    keys = [0]
    for request in resources:
        keys.append(keys[-1] + sum(1 for _ in iter_resource_requests([request])))
    return keys


def _map_stages(alternative: Alternative, plan_nodes: Sequence[PlanNode]) -> dict[Stage, PlanNode]:
    by_key = {origin.key: plan_node for plan_node in plan_nodes for origin in plan_node.origins}
    keys = list_first_keys(alternative.resources)
    return {
        stage: by_key[keys[stage.request_index]]
        for route in alternative.routes
        for stage in route.stages
    }
