"""Groups the candidate nodes into classes whose members are interchangeable for the program."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from graphmatch.model.anchors import Anchor, ResourceRef
from graphmatch.model.blueprints import EdgeFlags
from graphmatch.model.plans import WATTS, PlanNode
from graphmatch.model.resources import NODE_TYPES
from graphmatch.search.backtracking import BacktrackingSearch
from graphmatch.search.counting.comparison_rows import ComparedValue, list_compared_values
from graphmatch.search.counting.contexts import Context, count_most_matches, get_role
from graphmatch.search.counting.items import WHOLE, Item
from graphmatch.search.counting.node_capacities import NodeCapacities, NodeCapacity
from graphmatch.search.counting.patterns import Pattern
from graphmatch.search.fit_keys import has_pools_of_container
from graphmatch.search.pool_allocator import PoolLimit, iter_pools
from graphmatch.search.state import Match

# The ways to supply a debit: for each pool, the limits outside the node that a draw counts against.
type Supply = frozenset[frozenset[PoolLimit]]


class Access(NamedTuple):
    """The conditions on which a node can take matches of `bundle` in `context`."""

    bundle: PlanNode
    context: Context
    supplies: tuple[tuple[PlanNode, Supply], ...]  # by pool that the bundle draws on
    # For each link to a label: the contexts that would satisfy it. One of them must be matched.
    link_targets: tuple[tuple[Context, ...], ...]
    passed_minimums: tuple[int, ...] = ()  # for each of `bundle.at_least`: 1 if the node passes
    compared_values: tuple[ComparedValue, ...] = ()


@dataclass(eq=False)
class NodeClass:
    patterns: Sequence[Pattern]
    accesses: tuple[Access, ...]
    watts: float
    nodes: list[Anchor] = field(default_factory=list)  # in the policy's order
    cost: float = 0  # of using one node: lower for those that come first


@dataclass
class _NodeSurvey:
    """What is known of one node while the bundles are visited."""

    maximums: list[int]
    index: int  # in the policy's order
    accesses: list[Access] = field(default_factory=list)


class NodeClassifier:
    def __init__(
        self, search: BacktrackingSearch, contexts: Sequence[Context], items: Sequence[Item]
    ) -> None:
        self._search, self._candidates = search, search.candidates
        self._contexts, self._items = contexts, items
        self.capacities = NodeCapacities(search.candidates, items)
        self._surveys: dict[Anchor, _NodeSurvey] = {}
        self._cache: dict[Hashable, tuple[int, ...]] = {}

    def list_classes(self) -> list[NodeClass]:
        """Return the classes of the nodes that can take any item."""
        for context in self._contexts:
            for plan_node in context.match.plan_node.children:
                if get_role(plan_node) == "bundle":
                    self._survey_nodes(plan_node, context)
        capacities: dict[Anchor, NodeCapacity] = {
            node: self.capacities.measure_node(node, tuple(survey.maximums))
            for node, survey in self._surveys.items()
        }
        patterns = self.capacities.list_patterns(dict.fromkeys(capacities.values()))
        pattern_ids: dict[Hashable, int] = {}
        ids = {
            key: pattern_ids.setdefault(each, len(pattern_ids)) for key, each in patterns.items()
        }
        plan, classes = self._candidates.plan, dict[Hashable, NodeClass]()
        bundles = [item.bundle for item in self._items if not item.counted]
        bundles = [b for b in bundles if plan.prefer or b.analysis.nodes_with_preferences]
        weights = {w: index for index, w in enumerate(sorted({n.weight for n in capacities}))}
        for node, capacity in capacities.items():
            if not patterns[capacity]:
                continue
            survey = self._surveys[node]
            accesses = tuple(survey.accesses)
            watts = 0 if plan.power is None else self._get_watts(node)
            penalty = sum(not self._search.ordering.is_preferred(b, node) for b in bundles)
            penalty = penalty * len(weights) + weights[node.weight]
            key = (ids[capacity], accesses, watts, penalty)
            if key not in classes:
                classes[key] = NodeClass(patterns[capacity], accesses, watts)
            classes[key].nodes.append(node)
            classes[key].cost += 1 + survey.index / len(capacities) + 8 * penalty
        for node_class in classes.values():
            node_class.cost /= len(node_class.nodes)
        return list(classes.values())

    def _get_watts(self, node: Anchor) -> float:
        watts: float = self._candidates.working_set.get_properties((node, 0))[WATTS]
        return watts

    def _survey_nodes(self, bundle: PlanNode, context: Context) -> None:
        """Record for each candidate node of `bundle` in `context` how many items it may take."""
        candidates = self._candidates
        indexes = [index for index, item in enumerate(self._items) if item.bundle is bundle]
        items = [self._items[index] for index in indexes]
        limit = min(WHOLE, count_most_matches(bundle, context, self._search))
        if bundle.type in NODE_TYPES:
            limit = 1 if bundle.is_exclusive or bundle.distinct else min(limit, context.maximum)
        is_described = all(item.is_described for item in items) and not (
            len(items) > 1 and items[0].container
        )
        counts = (limit, *[WHOLE] * len(items[1:]))
        accesses: dict[Hashable, Access | None] = {}
        is_uniform = not (items[0].outside_pools or bundle.link_constraints)
        for node in candidates.iter_anchors(bundle, context.match, 4096):
            candidates.spend(1)
            if not candidates.get_parts(bundle, context.match, node):
                continue
            key = None if is_uniform else self._get_surroundings(node, items[0])
            if key not in accesses:
                accesses[key] = self._build_access(items[0], context, node)
            access = accesses[key]
            if access and bundle.at_least:
                passed = [candidates.filter_parts(where, node, 1) for _, where in bundle.at_least]
                access = access._replace(passed_minimums=tuple(passed))
            if access and bundle.value_constraints:
                values = list_compared_values(candidates, bundle, node)
                access = access._replace(compared_values=values)
            if not is_described:
                counts = self._count_item_fits(items, context, node, limit)
            if access and counts[0]:
                survey = self._surveys.get(node)
                if survey is None:
                    survey = _NodeSurvey([0] * len(self._items), len(self._surveys))
                    self._surveys[node] = survey
                survey.accesses.append(access)
                for index, count in zip(indexes, counts, strict=True):
                    survey.maximums[index] += count

    def _count_item_fits(
        self, items: Sequence[Item], context: Context, node: Anchor, limit: int
    ) -> tuple[int, ...]:
        """Return upper bounds on how many of each of `items`, of one bundle, fit `node` alone."""
        search, bundle = self._search, items[0].bundle
        is_cacheable = (
            bundle.analysis.is_self_contained
            and bundle.analysis.is_idle_fit_cacheable
            and not (bundle.where or bundle.pinned_path or self._candidates.plan.phases)
        )
        availability = self._candidates.phase_views.views[None].get_availability(node)
        key = (bundle, context, node.blueprint, availability) if is_cacheable else None
        if key is None or key not in self._cache:
            fits = list(search.bounds.iter_matches(bundle, context.match, node, limit))
            counts = [min(limit, sum(count for _, count in fits))]
            for item in items[1:]:
                assert item.counted
                fewest = bundle.analysis.share_bounds[item.counted][0]
                capacities = (
                    count
                    * max(0, search.divider.count_capacity(item.counted, match, WHOLE) - fewest)
                    for match, count in fits
                )
                counts.append(min(WHOLE, sum(capacities) // item.step))
            self._cache[key] = tuple(counts)
        return self._cache[key]

    def _get_surroundings(self, node: Anchor, item: Item) -> Hashable:
        """Return a key that is equal for nodes with the same pools and link targets."""
        if node.blueprint.parts_by_edge_flag[EdgeFlags.USES] or not all(
            has_pools_of_container(node, pool) for pool in item.outside_pools
        ):
            return node
        if not item.bundle.link_constraints:
            return node.container
        groups = self._candidates.working_set.list_edge_targets((node, 0), EdgeFlags.GROUPED)
        return node.container, *groups

    def _build_access(self, item: Item, context: Context, node: Anchor) -> Access | None:
        """Return the access of the bundle of `item` to `node`, or None if a link rules it out."""
        bundle = item.bundle
        if not (bundle.is_slot or bundle.type in NODE_TYPES):
            return Access(bundle, context, (), ())
        match = self._candidates.create_match(bundle, context.match, node, 1)
        supplies = tuple(self._iter_supplies(item, match, node))
        link_targets = tuple(self._iter_link_targets(bundle, (node, 0)))
        is_possible = all(link_targets) and all(supply for _, supply in supplies)
        return Access(bundle, context, supplies, link_targets) if is_possible else None

    def _iter_supplies(
        self, item: Item, parent_match: Match, node: Anchor
    ) -> Iterator[tuple[PlanNode, Supply]]:
        for child in parent_match.plan_node.children:
            if child in item.outside_pools:
                yield child, find_supply(self._search, child, parent_match, node)
            elif child.is_slot:
                yield from self._iter_supplies(item, Match(child, parent_match), node)

    def _iter_link_targets(
        self, bundle: PlanNode, node: ResourceRef
    ) -> Iterator[tuple[Context, ...]]:
        """Yield the job's groups that contain `node`, for each incoming link to such a group."""
        for constraint in bundle.link_constraints:
            kind, incoming, hops = constraint.relation
            targets = self._contexts[0].children.get(constraint.target)
            if targets is not None and incoming and kind in ("contains", "has-a"):
                ancestors = self._candidates.reachability.get_ancestors(node, kind, hops)
                yield tuple(each for each in targets if each.match.parent_resource in ancestors)


def find_supply(
    search: BacktrackingSearch, plan_node: PlanNode, parent_match: Match, node: Anchor | None = None
) -> Supply:
    """Return the ways to supply the pool `plan_node`, without the limits inside `node`."""
    candidates = search.candidates
    return frozenset(
        frozenset(
            limit
            for limit in candidates.pool_allocator.list_limits(plan_node, pool)
            if limit[0] is not node
        )
        for pool in iter_pools(candidates.get_pools(plan_node, parent_match))
    )
