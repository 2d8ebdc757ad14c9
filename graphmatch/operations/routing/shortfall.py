"""Explains the refusal of routes: a stage that fits nowhere, saturated links, or a bound."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING

from graphmatch.model.refusals import Reason, Shortfall
from graphmatch.model.routes import BANDWIDTH_UNIT, Route, format_latency
from graphmatch.operations.routing.binding import RouteBinding
from graphmatch.operations.routing.router import Router
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.conflicts import sort_job_ids
from graphmatch.search.pool_allocator import TOLERANCE
from graphmatch.search.shortfall import compute_shortfall
from graphmatch.search.solver import StepLimitError
from graphmatch.search.views import AvailabilityView
from graphmatch.search.walks import LayeredGraph

if TYPE_CHECKING:
    from graphmatch.operations.routing.solver import RouteSolver

_MAX_LISTED_LINKS = 5


def compute_route_shortfall(
    solver: RouteSolver, view: AvailabilityView, reason: Reason
) -> Shortfall:
    """Explain why the alternative of `solver` was refused in `view` for `reason`."""
    if reason != "undecided":
        with suppress(StepLimitError):
            return _RouteDiagnosis(solver, view, reason).explain()
    return Shortfall("The search reached its limit before it found a route or ruled all out.")


class _RouteDiagnosis:
    def __init__(self, solver: RouteSolver, view: AvailabilityView, reason: Reason) -> None:
        self._solver, self._reason, self._original_view = solver, reason, view
        self._view = replace(view, idle=reason != "busy", status=reason != "impossible")
        self._router: Router[BacktrackingSearch] = solver.create_router(self._view)

    def explain(self) -> Shortfall:
        router = self._router
        if not router.can_match_stages([]):
            others = self._solver.create_bound_solver(RouteBinding({}))
            return compute_shortfall(others, self._original_view, self._reason)
        if router.may_fit_anywhere():
            router.search.run()  # removes the sites at which a stage alone does not fit
        for route, graph in zip(router.routes, router.graphs, strict=True):
            if shortfall := self._explain_stages(route, graph) or self._explain_cut(route, graph):
                return shortfall
        return self._explain_bounds() or self._explain_contention()

    def _explain_stages(self, route: Route, graph: LayeredGraph) -> Shortfall | None:
        alternative = self._solver.alternative
        for stage, sites in zip(route.stages, graph.stage_sites, strict=True):
            if sites:
                continue
            summary = f'The stage "{stage.label}" fits nowhere on the network.'
            request = alternative.resources[stage.request_index]
            alone = replace(alternative, resources=(request,), tasks=(), routes=())
            solver = self._solver.create_plain_solver(alone)
            if solver.solve(self._view, {}):
                cause = "fails its filter" if stage.where else "is not at the end of a link"
                return Shortfall(f"{summary} What would suit it {cause}.", stage.label, 1)
            shortfall = compute_shortfall(solver, self._original_view, self._reason)
            return replace(shortfall, summary=f"{summary} {shortfall.summary}")
        return None

    def _explain_cut(self, route: Route, graph: LayeredGraph) -> Shortfall | None:
        """Name the links that separate what the route can reach from its next stage or its end."""
        network, entries = graph.network, {graph.source}
        cut: dict[int, float] = {}  # the bandwidth that each link lacks for some leg
        for leg, exits in enumerate([*graph.stage_sites, {graph.target}]):
            reached, pending = set(entries), list(entries)
            while pending:
                for link, site in network.outgoing[pending.pop()]:
                    if graph.link_costs[leg][link] < inf and site not in reached:
                        reached.add(site)
                        pending.append(site)
            where, bandwidth = route.legs[leg].where, graph.bandwidths[leg]
            passes = network.match_links(where) if where else None
            cut |= {
                link: bandwidth
                for site in sorted(reached)
                for link, target in network.outgoing[site]
                if target not in reached and (passes is None or passes[link])
            }
            if not (entries := reached & exits):
                goal = (
                    f'the stage "{route.stages[leg].label}"'
                    if leg < len(route.stages)
                    else network.get_site_name(graph.target)
                )
                summary = f"No way with {bandwidth:g} {BANDWIDTH_UNIT} leads to {goal}."
                if not cut:
                    cause = "that pass the filter " if where else ""
                    return Shortfall(f"No network links {cause}lead to {goal}.", goal, bandwidth)
                return self._describe_links(summary, list(cut), bandwidth)
        return None

    def _explain_bounds(self) -> Shortfall | None:
        """Return the lowest latency that can be had, if only the routes' bounds exclude it."""
        alternative = self._solver.alternative
        for keeps_hops in (True, False):
            routes = tuple(
                replace(route, max_latency=None, max_hops=route.max_hops if keeps_hops else None)
                for route in alternative.routes
            )
            unbounded = replace(alternative, routes=routes)
            search = self._solver.create_router(self._view, alternative=unbounded).find_match()
            documents = search.candidates.plan.routes if search else ()
            for route, document in zip(alternative.routes, documents, strict=False):
                latency, hop_count = document["latency"], len(document["hops"])
                ends = f"from {document['from']} to {document['to']}"
                if route.max_hops is not None and hop_count > route.max_hops:
                    summary = f"No way {ends} has at most {route.max_hops} hops."
                    summary += (
                        f" The quickest has {hop_count}, and takes {format_latency(latency)}."
                    )
                    shortfall = Shortfall(summary, "hops", route.max_hops, hop_count)
                elif route.max_latency is not None and latency > route.max_latency:
                    summary = (
                        f"The lowest latency {ends} is {format_latency(latency)}; "
                        f"the route allows {format_latency(route.max_latency)}."
                    )
                    shortfall = Shortfall(summary, "latency", route.max_latency, latency)
                else:
                    continue
                blocked = self._list_blocked_links()
                if not blocked:
                    return shortfall
                links = self._describe_links(summary, blocked, 0)
                return replace(shortfall, summary=links.summary, jobs=links.jobs, down=links.down)
        return None

    def _list_blocked_links(self) -> list[int]:
        """Return the links that lack bandwidth on the way that an idle cluster would give."""
        router = self._router
        idle_view = replace(self._view, idle=True, status=self._reason == "busy")
        search = self._solver.create_router(idle_view).find_match()
        hops = [
            hop
            for route in (search.candidates.plan.routes if search else ())
            for hop in route["hops"]
        ]
        needed = {hop["link"]: hop["bandwidth"] for hop in hops}
        return [
            index
            for index, link in enumerate(router.network.links)
            if router.free_bandwidths[index] + TOLERANCE < needed.get(link.path, 0)
        ]

    def _explain_contention(self) -> Shortfall:
        if links := list(self._router.search.contended_links):
            return self._describe_links("Too many hops must share a link.", links, 0)
        labels = ", ".join(stage.label for route in self._router.routes for stage in route.stages)
        return Shortfall(f"Each stage fits somewhere, but not all together: {labels}.", labels)

    def _describe_links(self, summary: str, links: Sequence[int], bandwidth: float) -> Shortfall:
        network, free = self._router.network, self._router.free_bandwidths
        status_view = AvailabilityView((), self._view.now, idle=True, status=self._view.status)
        down_sites = network.collect_down_sites(self._view)
        links = sorted(links, key=lambda index: -free[index])
        descriptions, jobs, down = [], [], []
        for index in links:
            (anchor, part), path, source, target, _, size, _ = network.links[index]
            down_paths = [network.site_paths[site] for site in {source, target} & down_sites]
            if status_view.get_availability(anchor).closed >> part & 1:
                down_paths.append(path)
            down += down_paths
            holds = self._view.list_overlapping_holds(anchor)
            is_covering = anchor.blueprint.ancestor_masks[part]
            jobs += [hold.job for hold in holds if is_covering >> hold.part & 1]
            state = "is down" if down_paths else f"has {max(0, free[index]):g} of {size:g} free"
            names = network.get_site_name(source), network.get_site_name(target)
            descriptions.append(f"{' → '.join(names)} {state}")
        if (hidden_count := len(descriptions) - _MAX_LISTED_LINKS) > 0:
            descriptions[_MAX_LISTED_LINKS:] = [f"and {hidden_count} more"]
        return Shortfall(
            f"{summary} Links: {'; '.join(descriptions)}.",
            "bandwidth",
            bandwidth,
            max(0, free[links[0]]),
            jobs=sort_job_ids(set(jobs)),
            down=sorted(set(down)),
        )
