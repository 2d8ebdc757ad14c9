"""Bounds on where a stage of a route can run. They may admit too much, but never too little."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from graphmatch.model.anchors import Anchor
from graphmatch.model.filters import Filter, iter_comparisons, matches_filter
from graphmatch.model.plans import PlanNode, iter_plan_nodes, sum_minimum_amounts
from graphmatch.model.resources import NODE_TYPES, is_reserved_property
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.network import Network
from graphmatch.search.pool_allocator import TOLERANCE


class StageBounds:
    """`search` has no matches, and its plan has each stage as a child of the root."""

    def __init__(self, network: Network, search: BacktrackingSearch) -> None:
        self._network, self._search = network, search
        self._catalog = search.candidates.plan.catalog
        self._fitting_nodes: dict[PlanNode, list[Anchor]] = {}
        self._free_amounts: dict[tuple[int, str], float] = {}
        self._demands: dict[PlanNode, Mapping[str, float]] = {}

    def collect_sites(self, stage: PlanNode, where: Filter | None) -> set[int]:
        """Return the sites at which `stage` may fit and pass `where`."""
        network, candidates = self._network, self._search.candidates
        nodes = self._list_fitting_nodes(stage)
        if nodes is None:
            sites = set(range(len(network.sites)))
            for member in stage.members:
                sites &= self._collect_sites_with_type(member)
        else:
            sites = network.collect_sites(nodes)
        if where is None:
            return sites
        properties = {s: candidates.working_set.get_properties(network.sites[s]) for s in sites}
        tested_sites = {
            s for s in sites if is_site_filter(where, properties[s], self.uses_nodes(stage))
        }
        sites -= tested_sites
        if sites and nodes is not None:
            sites &= network.collect_sites(n for n in nodes if candidates.filter_parts(where, n, 1))
        return sites | {site for site in tested_sites if matches_filter(where, properties[site])}

    def is_in_nodes(self, stage: PlanNode) -> bool:
        """Return whether `stage` has only types inside nodes, whose scope no site changes."""
        plan_nodes = (each for each in iter_plan_nodes([stage]) if not each.is_slot)
        return all(self._catalog.get_type_info(each.type).only_in_nodes for each in plan_nodes)

    def uses_nodes(self, stage: PlanNode) -> bool:
        return any(self._catalog.get_type_info(m.type).only_in_nodes for m in stage.members)

    def may_share_site(self, site: int, stages: Iterable[PlanNode]) -> bool:
        """Return whether `site` has as much free inside its nodes as `stages` need together."""
        totals: dict[str, float] = {}
        for stage in stages:
            for resource_type, amount in self._get_demand(stage).items():
                totals[resource_type] = totals.get(resource_type, 0) + amount
        return all(
            amount <= self._get_free_amount(site, resource_type) + TOLERANCE
            for resource_type, amount in totals.items()
        )

    def _list_fitting_nodes(self, stage: PlanNode) -> Sequence[Anchor] | None:
        """Return the nodes with capacity for a copy of `stage`, or None if that is undefined."""
        if stage not in self._fitting_nodes:
            members, search = stage.members, self._search
            is_in_one_node = stage.is_node_scoped and all(
                self._catalog.get_type_info(member.type).only_in_nodes for member in members
            )
            nodes = (member for member in members if member.type in NODE_TYPES)
            plan_node = stage if is_in_one_node else next(nodes, None)
            if plan_node is None or plan_node.analysis.has_link_constraints:
                return None
            anchors = search.candidates.iter_anchors(plan_node, search.root)
            counts = search.bounds.count_matches_by_anchor(plan_node, search.root, anchors, 1)
            self._fitting_nodes[stage] = [anchor for anchor, count in counts.items() if count]
        return self._fitting_nodes[stage]

    def _collect_sites_with_type(self, member: PlanNode) -> set[int]:
        """Return the sites that reach a resource of the type of `member`, or use such a pool."""
        network, reachability = self._network, self._search.candidates.reachability
        sites = network.collect_sites(
            anchor
            for anchor in network.sites_by_anchor
            if member.type in anchor.blueprint.parts_by_type
        )
        for site, resource in enumerate(network.sites if member.is_pool else ()):
            used = reachability.get_used_resources(resource, None)
            if any(anchor.blueprint.parts[part].type == member.type for anchor, part in used):
                sites.add(site)
        return sites

    def _get_demand(self, stage: PlanNode) -> Mapping[str, float]:
        """Return what one copy of `stage` takes of each type that exists only inside nodes."""
        if stage not in self._demands:
            plan = self._search.candidates.plan
            amounts = {} if plan.phases or plan.totals else sum_minimum_amounts(stage)
            self._demands[stage] = {
                resource_type: amount * stage.origins[0].copies
                for resource_type, amount in amounts.items()
                if stage.is_slot
                and len({origin.copies for origin in stage.origins}) == 1
                and self._catalog.get_type_info(resource_type).only_in_nodes
                and not any(resource_type in i.used_types for i in self._catalog.types.values())
            }
        return self._demands[stage]

    def _get_free_amount(self, site: int, resource_type: str) -> float:
        if (site, resource_type) not in self._free_amounts:
            candidates, root = self._search.candidates, self._search.root
            plan_node, members = (
                candidates.plan.counting_nodes[resource_type],
                self._network.members,
            )
            candidates.spend(len(members[site]))
            masks = [(a, candidates.get_parts(plan_node, root, a)) for a in members[site]]
            self._free_amounts[site, resource_type] = (
                candidates.pool_allocator.get_available_amount(
                    plan_node, tuple(entry for entry in masks if entry[1])
                )
                if plan_node.is_pool
                else sum(mask.bit_count() for _, mask in masks)
            )
        return self._free_amounts[site, resource_type]


def is_site_filter(where: Filter, site_properties: Mapping[str, Any], uses_nodes: bool) -> bool:
    """Return whether a stage's `where` tests its site, and not the nodes that it gets below it."""
    return (
        not uses_nodes
        or site_properties["type"] in NODE_TYPES
        or any(
            comparison.key in site_properties and not is_reserved_property(comparison.key)
            for comparison in iter_comparisons(where)
        )
    )
