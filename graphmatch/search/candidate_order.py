"""The order in which candidates are tried, by policy, preferences and locality."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, count, islice, takewhile

from graphmatch.model.anchors import CORE_ORDER, IDLE_ORDER, Anchor
from graphmatch.model.blueprints import EdgeFlags, iter_bits
from graphmatch.model.plans import INSIDE, WATTS, PlanNode
from graphmatch.search.candidates import Candidates
from graphmatch.search.capacity_bounds import CapacityBounds
from graphmatch.search.group_order import GroupSizes, find_node_level_member, iter_groups_by_tier
from graphmatch.search.match_recorder import POWERED_NODE_COUNT
from graphmatch.search.policies import Offer, Policy
from graphmatch.search.pool_allocator import TOLERANCE, Pools, filter_pools
from graphmatch.search.state import Match
from graphmatch.search.total_order import count_total_capacities, find_open_total

# Three times as fast as the generated constructor, which matters at one call for each node.
_make_offer = partial(tuple.__new__, Offer)


class AnchorOptions:
    """The candidate anchors of a plan node below one parent, fetched lazily in a fixed order."""

    def __init__(self, anchors: Iterable[Anchor], quotas: Mapping[Anchor, int]) -> None:
        self._fetched: list[Anchor] = []
        self._unfetched = iter(anchors)
        self.quotas = quotas  # the planned number of matches per anchor, if any

    def iter_from(self, first_index: int) -> Iterator[Anchor]:
        fetched = self._fetched
        for index in count(first_index):
            while index >= len(fetched):
                anchor = next(self._unfetched, None)
                if anchor is None:
                    return
                fetched.append(anchor)
            yield fetched[index]


class CandidateOrder:
    """Orders the anchors, parts and pools for one search. It never changes what is feasible."""

    def __init__(self, candidates: Candidates, bounds: CapacityBounds, policy: Policy) -> None:
        self._candidates, self._bounds, self._policy = candidates, bounds, policy
        self._annotations = candidates.state.annotations
        self._options: dict[object, AnchorOptions] = {}
        self._group_sizes: dict[PlanNode, GroupSizes | None] = {}
        self.quotas: Mapping[PlanNode, Mapping[Anchor, int]] = {}

    def get_options(
        self, plan_node: PlanNode, parent_match: Match, requested_count: float
    ) -> AnchorOptions:
        """Return the cached candidate anchors of `plan_node` below `parent_match`."""
        key = self._get_options_key(plan_node, parent_match)
        if key not in self._options:
            self._options[key] = self._build_options(plan_node, parent_match, requested_count)
        return self._options[key]

    def _get_options_key(self, plan_node: PlanNode, parent_match: Match) -> Hashable:
        key = (plan_node, parent_match.parent_resource, parent_match.scope, parent_match.owners)
        if not plan_node.link_constraints:
            return key
        # Link constraints restrict the anchors by their matched targets, which differ between
        # attempts, so the targets are part of the key.
        return key, *(
            self._candidates.state.get_target_matches(constraint.target, parent_match)
            for constraint in plan_node.link_constraints
            if constraint.is_target_matched_first
        )

    def iter_options(
        self, plan_node: PlanNode, options: AnchorOptions, first_index: int, remaining: float
    ) -> Iterator[tuple[int, Anchor, bool]]:
        """Yield (index, anchor, within_quota) from `first_index` on, those over quota last."""
        over_quota = []
        uncounted_nodes = max(0, remaining - self._annotations.get(POWERED_NODE_COUNT, 0))
        power = self._candidates.plan.power if plan_node.distinct and not plan_node.spares else None
        for index, anchor in enumerate(options.iter_from(first_index), first_index):
            # With a power limit the nodes are sorted by watts, so no later node fits either.
            if (
                power is not None
                and anchor.blueprint.type == plan_node.type
                and self._annotations.get(WATTS, 0) + uncounted_nodes * self._get_watts(anchor)
                > power + TOLERANCE
            ):
                break
            quota = options.quotas.get(anchor, 0) if options.quotas else 0
            if quota > 0 and self._get_remaining_quota(options, anchor) <= 0:
                over_quota.append((index, anchor, False))
            else:
                yield index, anchor, True
        yield from over_quota

    def record_quota_use(self, options: AnchorOptions, anchor: Anchor, match: Match) -> None:
        """Count `match` against the quota of `anchor`."""
        if options.quotas:
            assigned_count = self._annotations.get((options, anchor), 0) + match.mask.bit_count()
            self._candidates.state.set_value(self._annotations, (options, anchor), assigned_count)

    def get_preferred_size(
        self, plan_node: PlanNode, parent_match: Match, anchor: Anchor, maximum: int
    ) -> int:
        """Return how many leaves, at most `maximum`, to take from `anchor` on the first attempt."""
        if not (self._policy.share or self.quotas):
            return maximum
        remaining = self._get_remaining_quota(
            self.get_options(plan_node, parent_match, maximum), anchor
        )
        return min(maximum, remaining) if remaining > 0 else maximum

    def iter_parts(
        self, plan_node: PlanNode, parent_match: Match, anchor: Anchor, mask: int
    ) -> Iterator[int]:
        """Yield the part indexes in `mask`, preferred parts first."""
        masks = self._split_by_preference(plan_node, parent_match, anchor, mask)
        if mask > 1 and (sizes := self._get_group_sizes(plan_node)):
            get_sort_key = partial(sizes.get_sort_key, anchor)
            return chain.from_iterable(sorted(iter_bits(m), key=get_sort_key) for m in masks)
        return chain.from_iterable(map(iter_bits, masks))

    def select_leaves(
        self,
        plan_node: PlanNode,
        parent_match: Match,
        anchor: Anchor,
        mask: int,
        requested_count: int,
    ) -> int:
        """Return the mask of the `requested_count` most preferred parts in `mask`."""
        selected = 0
        if (
            plan_node.type == "core"
            and parent_match.plan_node.children[0] is not plan_node
            and not plan_node.prefer
        ):
            selected = self._select_cores_near_devices(parent_match, anchor, mask, requested_count)
            mask, requested_count = mask & ~selected, requested_count - selected.bit_count()
        for tier in self._split_by_preference(plan_node, parent_match, anchor, mask):
            if tier.bit_count() > requested_count:
                return selected | _select_lowest_bits(tier, requested_count)
            selected, requested_count = selected | tier, requested_count - tier.bit_count()
        return selected

    def sort_pools(self, plan_node: PlanNode, parent_match: Match) -> Pools:
        """Return the pools that may supply `plan_node`, preferred pools first."""
        pools = self._candidates.get_pools(plan_node, parent_match)
        if plan_node.relation.kind in ("uses", "serves") and len(pools) > 1:
            # A pool with a USES edge from this consumer precedes a pool that is open to all.
            linked_pools = filter_pools(
                pools, lambda pool: bool(pool[0].blueprint.parts_by_edge_flag[EdgeFlags.USED])
            )
            pools = tuple(sorted(pools, key=lambda entry: entry not in linked_pools))
        if plan_node.prefer and len(pools) > 1:
            pools = tuple(
                sorted(pools, key=lambda entry: not self.is_preferred(plan_node, entry[0]))
            )
        return pools

    def get_preferred_pools(self, plan_node: PlanNode, parent_match: Match, pools: Pools) -> int:
        """Return the mask of the parts of `pools` to draw from first."""
        if plan_node.prefer and len(pools) == 1:
            return (
                self._candidates.filter_parts(plan_node.prefer, *pools[0])
                or parent_match.preferred_mask
            )
        return parent_match.preferred_mask

    def find_preferred_parts(self, match: Match) -> int:
        """Return the subtree mask of the smallest container that fits all children of `match`.

        The container is a part such as a socket. If none fits all children, return one that fits
        the first, or else 0.
        """
        children = match.plan_node.children
        scope = match.scope or match.parent_resource
        if len(children) == 1 and children[0].is_slot:
            return 0
        if not scope or not children or (len(children) == 1 and children[0].count.max == 1):
            return (
                match.parent_match.preferred_mask
                if match.parent_match and match.plan_node.is_slot
                else 0
            )
        anchor, scope_part = scope
        blueprint = anchor.blueprint
        containers = blueprint.containers & blueprint.subtree_masks[scope_part] & ~(1 << scope_part)
        if not containers or any(
            child.relation is not INSIDE for child in children if not child.is_far_end
        ):
            return 0
        trial = Match(match.plan_node, match.parent_match)
        trial.parent_resource, trial.owners = match.parent_resource, match.owners
        fallback = 0
        get_parts = self._candidates.get_parts
        free_masks = {
            child: -1 if child.is_slot else get_parts(child, match, anchor)
            for child in children
            if not child.is_far_end
        }
        for part in blueprint.sort_by_size(containers):
            subtree = blueprint.subtree_masks[part]
            if not all(
                mask & subtree for mask in islice(free_masks.values(), None if fallback else 1)
            ):
                continue
            trial.scope = (anchor, part)
            for child, mask in free_masks.items():
                if not self._fits_scope(child, trial, mask & subtree & ~(1 << part)):
                    break
                # The first child is the scarcest, so a container that fits it is the fallback.
                fallback = fallback or subtree
            else:
                return subtree
        return fallback

    def _fits_scope(self, plan_node: PlanNode, parent_match: Match, free_mask: int) -> bool:
        """Return whether `plan_node` may fit the scope of `parent_match`, which has `free_mask`."""
        requested_count = self._bounds.get_requested_count(plan_node)
        if plan_node.analysis.is_bulk_matchable:
            return free_mask.bit_count() >= requested_count
        is_local_pool = plan_node.is_pool and not plan_node.analysis.is_uses_target
        if is_local_pool and not (free_mask or plan_node.is_per_thread):
            return False
        return bool(self._bounds.count_fits(plan_node, parent_match, requested_count))

    def _select_cores_near_devices(
        self, parent_match: Match, anchor: Anchor, cores: int, requested_count: int
    ) -> int:
        """Select from `cores` an equal share near each device, if the devices span sockets."""
        blueprint, devices, selected = anchor.blueprint, 0, 0
        for match in takewhile(
            lambda match: match.parent_match is parent_match,
            reversed(self._candidates.state.matches),
        ):
            if (
                match.anchor is anchor
                and match.plan_node.analysis.is_bulk_matchable
                and match.plan_node.type != "core"
            ):
                devices |= match.mask
        for device in iter_bits(devices) if devices & ~parent_match.preferred_mask else ():
            ancestor_cores = (
                blueprint.subtree_masks[part_index] & cores & ~selected
                for part_index in iter_bits(blueprint.ancestor_masks[device])
            )
            nearest = min(filter(None, ancestor_cores), key=int.bit_count, default=0)
            selected |= _select_lowest_bits(nearest, requested_count // devices.bit_count())
        return selected

    def _split_by_preference(
        self, plan_node: PlanNode, parent_match: Match, anchor: Anchor, mask: int
    ) -> list[int]:
        """Partition `mask` into masks in descending order of preference."""
        tiers = [mask]
        scope = parent_match.scope or parent_match.parent_resource
        if parent_match.preferred_mask and scope and scope[0] is anchor:
            tiers = [mask & parent_match.preferred_mask, mask & ~parent_match.preferred_mask]
        if plan_node.prefer and not plan_node.is_slot:
            preferred_mask = self._candidates.filter_parts(plan_node.prefer, anchor, mask)
            tiers = [tier & preferred_mask for tier in tiers] + [
                tier & ~preferred_mask for tier in tiers
            ]
        return tiers

    def _build_options(
        self, plan_node: PlanNode, parent_match: Match, requested_count: float
    ) -> AnchorOptions:
        candidates = self._candidates
        requested_count *= self._count_planned_parents(parent_match)
        anchors = candidates.iter_anchors(plan_node, parent_match, requested_count)
        quotas = self.quotas.get(plan_node, {})
        has_preferences = plan_node.analysis.nodes_with_preferences or candidates.plan.prefer
        if candidates.plan.power is not None:
            return AnchorOptions(sorted(anchors, key=self._get_watts), {})
        is_near = self._policy.smallest_group_first and not (quotas or has_preferences)
        if is_near and (counted := find_open_total(plan_node, parent_match)):
            return AnchorOptions(
                self._sort_for_total(plan_node, parent_match, counted, anchors), {}
            )
        filters = plan_node.analysis.candidate_filters
        if sizes := self._get_group_sizes(plan_node):
            anchors = sizes.sort_anchors(plan_node.type, anchors)
        elif self._policy.packed and filters and (demand := filters[0].contained_nodes):
            anchors = iter_groups_by_tier(plan_node, demand, anchors, candidates)
        # One group is chosen by its own size. Several are shared out as nodes are.
        if self._policy.share and not quotas and not (sizes and requested_count == 1):
            anchors = list(anchors)
            preferred = (
                [a for a in anchors if self.is_preferred(plan_node, a)]
                if has_preferences
                else anchors
            )
            quotas = self._compute_policy_quotas(
                plan_node, parent_match, preferred, int(requested_count)
            )
        elif has_preferences:
            anchors = self._iter_preferred_first(plan_node, anchors)
        return AnchorOptions(
            chain(quotas, (anchor for anchor in anchors if anchor not in quotas))
            if quotas
            else anchors,
            quotas,
        )

    def _count_planned_parents(self, parent_match: Match) -> float:
        """Return how many matches like `parent_match` are planned, whose children share options."""
        plan_node, anchor, outer_match = (
            parent_match.plan_node,
            parent_match.anchor,
            parent_match.parent_match,
        )
        if outer_match is None:
            return 1
        if anchor is None:
            count = self._bounds.get_requested_count(plan_node)
            return count * self._count_planned_parents(outer_match)
        options = self._options.get(self._get_options_key(plan_node, outer_match))
        quota = options.quotas.get(anchor, 1) if options else 1
        part_count = anchor.blueprint.parts_by_type.get(plan_node.type, 1).bit_count()
        return -(-quota // part_count)

    def _sort_for_total(
        self, plan_node: PlanNode, parent_match: Match, counted: PlanNode, anchors: Iterable[Anchor]
    ) -> list[Anchor]:
        """Return `anchors`, first those to which the policy would give the total of `counted`."""
        assert counted.total
        anchors, demand = list(anchors), (plan_node, parent_match, counted)
        capacities = count_total_capacities(self._candidates, self._bounds, demand, anchors)
        total = int(self._bounds.get_count(counted.total))
        shares = self._compute_shares(capacities, total, is_own_group=True)
        return [*shares, *(anchor for anchor in anchors if anchor not in shares)]

    def _get_group_sizes(self, plan_node: PlanNode) -> GroupSizes | None:
        """Return the sizes by which to sort the groups that match `plan_node`, if there are any."""
        if not self._policy.smallest_group_first or plan_node.pinned_path:
            return None
        if plan_node not in self._group_sizes:
            member = find_node_level_member(plan_node, self._candidates)
            sizes = GroupSizes(self._candidates, self._bounds, member) if member else None
            self._group_sizes[plan_node] = sizes
        return self._group_sizes[plan_node]

    def _compute_policy_quotas(
        self, plan_node: PlanNode, parent_match: Match, anchors: list[Anchor], requested_count: int
    ) -> dict[Anchor, int]:
        """Return the number of matches that `Policy.share` assigns to each of `anchors`."""
        per_match_limit = 1 if plan_node.is_exclusive or plan_node.distinct else requested_count
        capacities = self._bounds.count_matches_by_anchor(
            plan_node, parent_match, anchors, per_match_limit
        )
        return self._compute_shares(capacities, requested_count)

    def _compute_shares(
        self, capacities: Mapping[Anchor, int], requested_count: int, is_own_group: bool = False
    ) -> dict[Anchor, int]:
        """Return the result of `Policy.share` for anchors with `capacities`.

        With `is_own_group`, an anchor that is not a node is also the lowest of its own groups.
        """
        assert self._policy.share
        working_set = self._candidates.working_set
        get_levels = working_set.topology.get_levels
        offers = [
            _make_offer(
                (a.path, capacity, a.order % IDLE_ORDER // CORE_ORDER, levels[0], a.weight, levels)
            )
            for a, capacity in capacities.items()
            if capacity and (levels := get_levels((a, 0)))
        ]
        if is_own_group and not any(anchor.blueprint.is_node for anchor in capacities):
            offers = [offer._replace(levels=((offer.path,), *offer.levels)) for offer in offers]
        shares = self._policy.share(offers, requested_count)
        return {
            anchor: count
            for path, count in shares.items()
            if count > 0 and (anchor := working_set.anchors.get(path)) and capacities.get(anchor)
        }

    def _iter_preferred_first(
        self, plan_node: PlanNode, anchors: Iterable[Anchor]
    ) -> Iterator[Anchor]:
        others = []
        for anchor in anchors:
            if self.is_preferred(plan_node, anchor):
                yield anchor
            else:
                others.append(anchor)
        yield from others

    def is_preferred(self, plan_node: PlanNode, anchor: Anchor) -> bool:
        filter_parts, blueprint = self._candidates.filter_parts, anchor.blueprint
        preference = self._candidates.plan.prefer
        if preference and blueprint.is_node and not filter_parts(preference, anchor, 1):
            return False
        return all(
            filter_parts(descendant.prefer, anchor, blueprint.parts_by_type[descendant.type])
            for descendant in plan_node.analysis.nodes_with_preferences
            if descendant.prefer and descendant.type in blueprint.parts_by_type
        )

    def _get_remaining_quota(self, options: AnchorOptions, anchor: Anchor) -> int:
        assigned_count: int = self._annotations.get((options, anchor), 0)
        return options.quotas.get(anchor, 0) - assigned_count

    def _get_watts(self, anchor: Anchor) -> float:
        watts = self._candidates.working_set.get_properties((anchor, 0)).get(WATTS)
        return watts if anchor.blueprint.is_node and isinstance(watts, int | float) else 0


def _select_lowest_bits(mask: int, bit_count: int) -> int:
    """Return the lowest `bit_count` set bits of `mask`."""
    higher_bits = mask
    for _ in range(bit_count):
        higher_bits &= higher_bits - 1
    return mask ^ higher_bits
